#include "run/export.h"

#include "base/folder.h"
#include "hub/safetensors.h"
#include "job/export_record.h"
#include "job/identity.h"
#include "models/adapters.h"
#include "models/model.h"
#include "models/module_head.h"
#include "models/peft.h"
#include "run/validation.h"
#include "tasks/head.h"
#include "tasks/head_metadata.h"

namespace octavo {
namespace {

// A card is often published, so it names files but not the folders that they were in. Users' text
// appears only as JSON in indented blocks, where Markdown gives no character a meaning.
std::string make_card(const Job& job, const std::optional<Scores>& scores) {
  const auto block = [](std::string_view title, const Json& object) {
    std::string text = fmt::format("\n## {}\n\n", title);
    for (const auto& item : object.items()) {
      if (item.value().is_null() || item.value().is_object() || item.key() == "confusion") continue;
      text += fmt::format("    {}: {}\n", item.key(), to_line(item.value()));
    }
    return text;
  };
  Json settings = recorded_settings(job);
  for (const char* split : {"train", "valid", "test"}) {
    for (Json& path : settings[split]) {
      path = fs::path(path).filename().string();  // One, or a list.
    }
  }
  if (job.model.base->files.is_local() && !job.model.config.head.module) {
    settings["model"] = "a local folder";
  }
  if (job.corpus.teacher && job.corpus.teacher->first().base.files.is_local()) {
    settings["teacher"] = "a local folder";
  }
  const TaskSpec& task = job.corpus.task->spec();
  if (!task.labels.empty()) settings["classes"] = task.labels;

  std::string card = fmt::format("---\nlibrary_name: {}\npipeline_tag: {}\n", task.info->library,
                                 task.info->pipeline);
  if (!job.model.base->files.is_local()) {
    card += fmt::format("base_model: {}\n", to_line(job.settings.model));
  }
  card +=
      fmt::format("---\n\n# {} for the task `{}`\n\nFine-tuned with Octavo " OCTAVO_VERSION ".\n",
                  job.model.config.family->class_name, task.info->name);
  if (!job.model.config.has_standard_head()) {
    card += fmt::format("\n**Note:** {}.\n", foreign_head_warning(job.model.config));
  }
  if (const Truncation& long_texts = job.corpus.truncation;
      long_texts.has_windows() || long_texts.cut == Cut::kMiddle) {
    card += fmt::format(
        "\n**Note:** in training, a text of over {} tokens {}. `octavo predict` does the same, and "
        "transformers does not.\n",
        long_texts.max_length,
        long_texts.has_windows() ? "was read in windows, whose logits were averaged"
                                 : "lost its middle");
  }
  if (scores) card += block("Validation", *scores);
  return card + block("Training", settings);
}

}  // namespace

void export_model(const fs::path& folder, const LoadedJob& job, const KeptModel& model,
                  const WeightValues& weights, const fs::path& adapter) {
  const Truncation& truncation = job.corpus.truncation;
  const HeadMetadata trained{.task = task_with(job, model),
                             .pooling = job.model.pooling,
                             .max_length = truncation.max_length,
                             .stride = truncation.stride,
                             .cut = truncation.cut,
                             .most_windows = truncation.has_windows()
                                                 ? std::optional(truncation.most_windows)
                                                 : std::nullopt,
                             .columns = job.corpus.labelled->data.columns,
                             .custom_head = job.model.custom_head,
                             .standard = job.corpus.task->spec().rescaling};
  Json config = trained.write(*job.model.base, job.model.config);
  config["octavo"]["step"] = model.step;
  std::vector<NamedDims> tensors;
  for (const WeightSpec& spec : weight_specs(without_adapters(job.model.config))) {
    tensors.push_back({spec.name, spec.stored_dims()});
  }
  Named<Array> others = job.carried;
  // transformers would give a head that it lacks random weights, and go on. It stops at a tensor of
  // the wrong size.
  if (!job.model.config.has_standard_head()) {
    others.add(fmt::format("{}.weight", job.model.config.family->heads.text.output),
               Array::zeros({DType::kF32, {1, 1}}));
  }
  for (const auto& [name, array] : others) tensors.push_back({name, array.shape().dims});
  const WeightValues values = job.model.config.head.is_users()
                                  ? weights
                                  : folded_into(weights, job.model.config, model.rescaling);
  const WeightValues whole = merged(values, job.model.config);
  const auto write_all_but_weights = [&](const fs::path& place) {
    if (const auto& module = job.model.config.head.module) {
      write_file(place / kModuleFile, to_line(module->file()) + "\n");
    }
    save_tokenizer(job.model.base->tokenizer, job.model.base->tokenizer_files,
                   truncation.max_length, truncation.cut, place, job.model.config.token_types > 1);
    trained.write_beside(place, job.model.config);
  };
  if (job.model.config.adapters && !adapter.empty()) {
    write_folder(adapter, [&](const fs::path& draft) {
      write_peft(draft, job.base_name, job.model.config, values);
      write_all_but_weights(draft);
      Json own = config;
      own["octavo"][kBaseFingerprint] = job.base_fingerprint;
      write_json(draft / kAdaptedConfigFile, own);
    });
    record_adapter(config, adapter);
  }
  write_folder(folder, [&](const fs::path& draft) {
    write_safetensors(draft / kWeightsFile, tensors, [&](size_t index, const PieceWriter& write) {
      const std::string& name = tensors[index].name;
      others.contains(name) ? write(others[name]) : whole(name, write);
    });
    write_all_but_weights(draft);
    write_file(draft / kCardFile, make_card(job, model.scores));
    seal_export(draft, config);
  });
}

}  // namespace octavo
