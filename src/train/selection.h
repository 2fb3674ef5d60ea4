// Scores the model as it trains, exports the best ones, and tests the very best.
#pragma once

#include "tasks/mistakes.h"
#include "train/advice.h"
#include "train/model_store.h"
#include "train/predictor.h"
#include "train/trainer.h"

namespace octavo {

class Selection {
 public:
  // Starts to compile in the background. The arguments but `strategy` must outlive this object,
  // which adds to `timing` what it spends on evaluating and saving.
  Selection(Engine& engine, const Job& job, const Strategy& strategy, Timing& timing);

  const ModelStore& store() const { return store_; }

  // Takes out of `state` the models that are not whole on the disk, with a note.
  void forget_missing(RunState& state) const;

  // So that ending the run holds no wait of unknown length: finishes compiling, and exports once in
  // vain, to be timed.
  void wait_for_programs();
  void rehearse_export(const Trainer& trainer);

  // Ranks the model at state.step, and exports it if it is kept. Emits `evaluation`, `mistakes`
  // and `saved`. May throw Interrupted, and then changes nothing.
  void consider(const Trainer& trainer, RunState& state);
  // Removes the models that neither `state` nor a checkpoint needs.
  void sweep(const RunState& state) const;

  // Puts the best model in place, and returns its scores on the test data, or null. It reads the
  // export back, so the Trainer should have given up its memory. May throw Interrupted.
  Json test(const RunState& state);

 private:
  void save(const Trainer& trainer, const KeptModel& model, const fs::path& folder);

  const Events& events_;
  const Job& job_;
  Timing& timing_;
  ModelStore store_;
  std::optional<Predictor> validator_, tester_;
  std::optional<MistakeFinder> mistakes_;
};

}  // namespace octavo
