// The devices of one command, with the events that tell of their use.
#pragma once

#include "data/used_rows.h"
#include "models/config.h"
#include "models/weights.h"
#include "runtime/devices.h"
#include "train/compilation.h"
#include "train/options.h"

namespace octavo {

class Engine {
 public:
  // Emits `devices`. `events` must outlive this object.
  Engine(const CommonOptions& options, const Events& events);

  const Devices& devices() const { return *devices_; }
  const Hardware& hardware() const { return devices_->hardware(); }
  const Events& events() const { return events_; }

  Compilation<Executable> start(const Program& program) const {
    return {devices_, program, events_};
  }
  Executable finish(Compilation<Executable>& compilation);
  // The programs that were not in the cache, and the time spent waiting for them.
  int compiles() const { return compiles_; }
  double compile_wait_seconds() const { return compile_wait_seconds_; }

  // One of a model's weights as its products read it, whole on every device. The word table is cut
  // down to `rows`.
  Buffer upload_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                       const WeightValues& values) const;
  Buffers upload_weights(const ModelConfig& config, const UsedRows& rows,
                         const WeightValues& values) const;

 private:
  std::shared_ptr<const Devices> devices_;  // A compile may outlive this object.
  const Events& events_;
  int compiles_ = 0;
  double compile_wait_seconds_ = 0;
};

// The weight at `index` in one piece, and the word table cut down to `rows`.
Array read_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                  const WeightValues& values);

// The members `platform`, `devices`, `kind`, `kernels` and `precision`.
Json describe(const Hardware& hardware);

}  // namespace octavo
