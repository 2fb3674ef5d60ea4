// The weights that a job starts from: the encoder's as they are stored, and a head that is kept or
// new.
#include <cmath>

#include "base/hash.h"
#include "job/export_record.h"
#include "job/job.h"
#include "job/new_rows.h"
#include "models/model.h"
#include "models/module_head.h"
#include "models/stored_weights.h"
#include "tasks/head.h"
#include "tasks/head_metadata.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

// The job's task as the stored head has it, if that head can go on learning it.
std::optional<TaskSpec> keep_head(const Job& job, const HeadMetadata& earlier,
                                  StoredWeights& stored, const Events& events) {
  const TaskSpec& task = job.corpus.task->spec();
  const bool is_version_1 = job.settings.is_version_1();
  if (job.model.config.head.module) {
    const bool has_labels =
        earlier.task && (earlier.is_ours || same_labels(task.labels, earlier.task->labels));
    return (has_labels ? continue_head(task, earlier, !job.settings.positive_label.empty(), events)
                       : std::nullopt)
        .value_or(task);
  }
  if (job.model.config.head.is_pretrained()) return task;
  if (!earlier.task || earlier.pooling != job.model.pooling) return std::nullopt;
  // As a reranker has it.
  const bool has_one_logit = !earlier.is_ours && earlier.task->info->is_of_whole_texts() &&
                             !job.model.config.head.custom && stored.stored_outputs() == 1;
  if (has_one_logit && task.is_binary() && !is_version_1) {
    stored.widen_head(task.positive);
    return task;
  }
  if (earlier.custom_head != job.model.custom_head || !stored.has_head() ||
      (is_version_1 && differ_in_case_alone(task.labels, earlier.task->labels))) {
    return std::nullopt;
  }
  return continue_head(task, earlier, !job.settings.positive_label.empty(), events);
}

// Whether numbers of that deviation and mean can be learnt in the `other` ones' standard scores.
bool is_near(const Rescaling& own, const Rescaling& other) {
  for (size_t i = 0; i < own.scales.size(); ++i) {
    const double unit = other ? other.scales[i] : 1, origin = other ? other.offsets[i] : 0;
    if (std::abs(own.offsets[i] - origin) >= 4 * unit || own.scales[i] <= unit / 4 ||
        own.scales[i] >= 4 * unit) {
      return false;
    }
  }
  return true;
}

// Of the encoder and of the head. Reading them finds a damaged tensor now. A frozen weight counts
// as the encoder's, since a resume takes it from here.
std::pair<std::string, std::string> hash_weights(const StoredWeights& weights,
                                                 const ModelSpec& model) {
  Hash encoder, head;
  for (const WeightSpec& spec : weight_specs(model.config)) {
    const bool is_frozen = model.parameters[spec.name].rule.is_frozen;
    Hash& hash = is_frozen || spec.level <= std::ssize(model.config.layers) ? encoder : head;
    weights(spec.name, [&](const Array& piece) { hash.add(piece.bytes()); });
  }
  return {encoder.hex(), head.hex()};
}

struct HeadStart {
  Rescaling standard;  // The task's `rescaling`.
  Rescaling folded;    // Into the head's last layer.
};

// Numbers are learnt with a mean of 0 and a deviation of 1, and a new head starts at the prior.
// `earlier` tells of a head that is kept. Its standard scores go on as those of the new targets,
// if they are known; otherwise it is taken to give the new targets' units already.
HeadStart start_head(const Job& job, const Corpus& corpus, const HeadMetadata* earlier) {
  if (job.settings.is_version_1() || job.model.config.head.module) return {};
  const bool is_custom = job.model.config.head.custom != nullptr;  // Nothing can be folded into it.
  const auto [outputs, loss, deviations] = corpus.prior();
  if (!corpus.task->spec().info->has_numbers || job.has_own_loss()) {
    if (is_custom || earlier != nullptr) return {};
    return {.folded = {std::vector(outputs.size(), 1.0), outputs}};
  }
  Rescaling standard{deviations, outputs};
  if (earlier == nullptr) return {standard};
  if (is_custom) return {earlier->standard};
  if (is_near(standard, earlier->standard)) standard = earlier->standard;
  return {standard, (earlier->standard ? earlier->standard : standard).inverse()};
}

// How PEFT is to find the model that an adapter is for. A module's encoder is its user's to find.
std::string adapted_model(const ModelSpec& model) {
  if (model.config.head.module) return "";
  const ModelFiles files = model.base->files.base().value_or(model.base->files);
  return files.is_local() ? fs::canonical(files.folder()).string() : files.name();
}

}  // namespace

LoadedJob load_weights(const Job& job, const Events& events) {
  const Pretrained& base = *job.model.base;
  const ModelConfig& config = job.model.config;
  HeadMetadata earlier = HeadMetadata::read_base(base);
  StoredWeights stored(base.files.weights(), as_stored(job.model));
  if (!job.settings.is_version_1()) earlier.fit_to(stored.stored_outputs());
  events.begin(Phase::kLoadingWeights);
  const std::optional<TaskSpec> kept = keep_head(job, earlier, stored, events);
  const Names fresh = stored.renew_head(kept.has_value(), job.settings.seed);
  stored.renew_layers(job.settings.reinit_layers, job.settings.seed);
  if (config.adapters) stored.start_adapters(job.settings.seed);
  const auto [encoder_hash, head_hash] = hash_weights(stored, job.model);

  TaskSpec task = kept.value_or(job.corpus.task->spec());
  if (config.head.module && config.head.module->outputs() < task.outputs() &&
      task.positive != config.head.positive) {
    throw InputError("the module's one output is for the class {0}\npass --positive-label {0}",
                     quote(task.labels[task.positive]));
  }
  Corpus corpus = job.corpus.for_task(task, events);
  const HeadStart start = start_head(job, corpus, kept ? &earlier : nullptr);
  task.rescaling = start.standard;
  corpus.task = make_task(task);

  if (const auto change = change_since_export(base)) events.note(*change);
  events.emit(
      event::Model{.name = config.head.module ? config.head.module->name() : job.settings.model,
                   .family = std::string(config.family->model_type),
                   .layers = std::ssize(config.layers),
                   .width = config.width,
                   .classes = task.info->labels_a_row != LabelsARow::kNone ? task.labels : Names(),
                   .positive = task.positive_label(),
                   .new_weights = fresh});
  remark_on_new_tokens(job, events);
  if (!config.has_standard_head()) events.note(foreign_head_warning(config));
  for (const std::string& note : config.head.module ? config.head.module->notes() : Names()) {
    events.note(note);
  }
  return {{job.settings, corpus, job.model, job.schedule},
          folded_into(with_new_rows(stored, job.model), config, start.folded),
          encoder_hash,
          head_hash,
          config.adapters ? adapted_model(job.model) : "",
          config.adapters ? stored.base_fingerprint() : "",
          stored.unused_parts()};
}

}  // namespace octavo
