// Scores the model as it trains, exports the best ones, and tests the very best.
#pragma once

#include "run/model_store.h"
#include "run/run_state.h"
#include "run/worker.h"
#include "tasks/mistakes.h"

namespace octavo {

class BestModels {
 public:
  // The arguments must outlive this object, which adds to `timing` what it spends on evaluating and
  // saving.
  BestModels(Worker& worker, Timing& timing);

  const ModelStore& store() const { return store_; }

  // Takes out of `state` the models that are not whole on the disk, with a note.
  void forget_missing(RunState& state) const;

  // Whether a stop at the time limit has kept the model of this very step, which no checkpoint
  // knows of.
  bool has_unranked_model(const RunState& state) const;
  // Copies the best model to where no later one replaces it, if it is of that step.
  void set_aside(int64_t step) const;

  // Exports once in vain, to be timed.
  void rehearse_export();

  // Ranks the model at state.step, and exports it if it is kept. Emits `evaluation`, `mistakes`,
  // `appraisal` and `saved`. May throw Interrupted, and then changes nothing.
  void consider(RunState& state);
  // Removes the models that neither `state` nor a checkpoint needs.
  void sweep(const RunState& state) const;

  // Puts the best model in place, and returns its results on any test data. It reads the
  // export back, so training should have ended. May throw Interrupted.
  KeptModel test(const RunState& state);

 private:
  void emit_appraisal(const Task& task, const Estimates& estimates, const KeptModel& model,
                      std::string_view ranked_by) const;
  void save(const KeptModel& model);

  Worker& worker_;
  const Events& events_;
  const LoadedJob& job_;
  Timing& timing_;
  ModelStore store_;
  std::optional<MistakeFinder> mistakes_;
};

}  // namespace octavo
