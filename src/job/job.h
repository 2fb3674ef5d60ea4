// All that a run is to do, worked out without touching a device. Each part is made once, from those
// before it:
//
//   options -> Settings -> Corpus -> ModelSpec -> Schedule
#pragma once

#include "batch/planner.h"
#include "job/callers_parts.h"
#include "job/schedule.h"

namespace octavo {

// The model that a run trains, but for its weights' values.
struct ModelSpec {
  std::shared_ptr<const Pretrained> base;
  Pooling pooling = Pooling::kFirst;  // Of a text.
  std::string custom_head;            // Its name, if it is one.
  ModelConfig config;                 // The base's, with this run's head, adapters and dropout.
  Parameters parameters;
  std::shared_ptr<const StepLoss> loss;  // The caller's, if it has one.
};

// It is enough to plan and to compile. Copies are cheap.
struct Job {
  const Settings settings;
  const Corpus corpus;
  const ModelSpec model;
  const Schedule schedule;

  StepOrder order() const;
  // That order and the schedule's steps. With folds, those of each, so that all get one shape.
  std::vector<Course> courses() const;
  // The metric that ranks the models. The first that the caller's gives has its name in `scores`,
  // which must outlive the result.
  MetricInfo best_by(const std::optional<Scores>& scores = {}) const;
  // A module must predict in PyTorch what it does here, so its outputs stay as they are.
  bool calibrates() const { return settings.calibrate && !model.config.head.module; }
  bool has_own_loss() const { return settings.custom.loss || model.loss; }
};

// The config and the tokenizer of --model.
std::shared_ptr<const Pretrained> open_base(const Settings& settings, const Events& events);

Job make_job(const Settings& settings, const DataFiles& files, const Events& events);
// With a model and a corpus that have been read already.
Job make_job(const Settings& settings, const std::shared_ptr<const Pretrained>& base,
             const Corpus& corpus, const Events& events);

// A job with the weights that it starts from. They are slow to fetch, so the step compiles
// meanwhile. A head that is kept may reorder the corpus's labels, and it settles how numbers are
// standardised. That changes the targets, but no program.
struct LoadedJob : Job {
  const WeightValues initial;
  const std::string encoder_hash, head_hash;      // Of their values, whatever files they came from.
  const std::string base_name, base_fingerprint;  // Of the model that any adapters are for.
  const Named<Array> carried;                     // From the base into the export, as they are.
};

// Fetches and checks them, and emits `model`.
LoadedJob load_weights(const Job& job, const Events& events);

}  // namespace octavo
