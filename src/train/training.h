// Training one step at a time, for a loop of your own. It has `train`'s data, packing, devices and
// compiled step, but no run's folder: no checkpoints, and no choice of the best model.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

class Training {
  struct Parts;
  struct Started;

 public:
  // A step that may still be running. Reading a value waits for it, so a loop that reads them only
  // now and then keeps the devices busy.
  class Result {
   public:
    float loss() const;
    float grad_norm() const;  // Before clipping.

   private:
    friend class Training;
    Result(std::weak_ptr<Parts> parts, std::shared_ptr<Started> started)
        : parts_(std::move(parts)), started_(std::move(started)) {}

    std::weak_ptr<Parts> parts_;
    std::shared_ptr<Started> started_;
  };

  // Reads the data, opens the devices and compiles. `listener` gets the events of that.
  explicit Training(const TrainOptions& options, const Listener& listener = {});
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;
  ~Training();

  // The most that can be taken, which the options' epochs or max_steps decide.
  int64_t steps() const;
  int64_t steps_per_epoch() const;
  int64_t steps_taken() const;
  // The peak rate, as given or chosen.
  double learning_rate() const;

  // Starts the next step, by default at the rate of the options' schedule. If a step's loss or
  // gradient is not finite, this or a later call throws.
  Result step(std::optional<double> learning_rate = {});

  // The metrics over all of the validation data.
  Json evaluate();

  // Writes the model as `train` does. `folder` must be new, empty, or such a model.
  void save(const fs::path& folder);

 private:
  std::shared_ptr<Parts> parts_;
};

}  // namespace octavo
