// A run's exported models on the disk. Each is in one of three places:
//
//   model/                       the best
//   best/step-N/                 a runner-up
//   checkpoints/models/step-N/   new, or out of the ranking but still needed to resume
//
// Beside the last is step-N.csv, its predictions for the validation data. Models move by renaming
// and are found by looking, so `arrange` completes whatever a kill has left.
//
// With LoRA, step-N.adapter/ is there too, and adapter/ is a copy of the best model's.
//
// While the file model.outdated exists, model/ is that of a run which this one has overwritten.
#pragma once

#include <map>
#include <set>

#include "base/events.h"

namespace octavo {

// The endings of the two kinds of predictions. Only a fold writes the second, for its
// cross-validation to read.
constexpr const char* kPredictions = ".csv";
constexpr const char* kEstimates = ".estimates.jsonl";

class ModelStore {
 public:
  explicit ModelStore(fs::path run) : run_(std::move(run)) {}

  fs::path best() const { return run_ / "model"; }
  // Leaves the model in best() there until this run has one of its own, and no longer counts it.
  void outdate() const;
  bool is_outdated() const { return fs::exists(mark()); }
  // That of this run's model in best(), or 0.
  int64_t best_step() const;
  // Whether that model is in any of the places, with the weights that were written.
  bool has_whole(int64_t step) const;

  // Where a new model, its predictions and its adapter are written.
  fs::path new_model(int64_t step) const;
  fs::path new_predictions(int64_t step, const char* kind = kPredictions) const;
  fs::path new_adapter(int64_t step) const;
  // The best model's, for "valid" or "test".
  fs::path predictions(std::string_view split, const char* kind = kPredictions) const;

  // Moves every model to its place. `ranked` is the kept models' steps, the best first.
  void arrange(const std::vector<int64_t>& ranked, const Events& events) const;
  // Takes a copy of another run's best model, if that has one.
  void copy_best(const ModelStore& other, const Events& events) const;
  // Empties checkpoints/models/, but for the steps that are `needed`.
  void sweep(const std::set<int64_t>& needed) const;

 private:
  fs::path spares() const { return run_ / "checkpoints" / "models"; }
  fs::path adapter() const { return run_ / "adapter"; }
  fs::path mark() const { return run_ / "model.outdated"; }
  std::map<int64_t, fs::path> found() const;
  void replace_best(const std::function<void()>& replace, const Events& events) const;
  void publish_adapter(const Events& events) const;
  void publish_predictions(int64_t step) const;

  fs::path run_;
};

}  // namespace octavo
