#include "tasks/head_metadata.h"

#include <set>

#include "base/privacy.h"
#include "base/strings.h"
#include "models/config_reader.h"
#include "models/sentence_modules.h"
#include "tasks/describe.h"
#include "tasks/table.h"
#include "tasks/task.h"

namespace octavo {
namespace {

Names read_labels(const ConfigReader& read) {
  const auto names = read.get("id2label", std::map<std::string, Json>());
  // transformers leaves id2label out when it is the default.
  Names labels(names.empty() ? read.size("num_labels", 2, 1 << 20) : names.size());
  std::set<std::string> seen;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto name = names.find(std::to_string(i));
    if (name == names.end() && !names.empty()) read.damaged("id2label does not count from 0");
    const Json label = names.empty() ? Json(fmt::format("LABEL_{}", i)) : name->second;
    labels[i] = label.is_string() ? label.get<std::string>() : to_line(label);
    while (!seen.insert(labels[i]).second) labels[i] += fmt::format(" ({})", i);
  }
  return labels;
}

// The task that transformers' own members tell of.
const TaskInfo* implied_task(const ConfigReader& read) {
  const std::string classes = to_line(read.get("architectures", Json()));
  const auto is_for = [&](std::string_view name) { return classes.find(name) != classes.npos; };
  for (const TaskInfo* task : task_table()) {
    if (task == &kMlm || task == &kEmbed) continue;  // Their classes are those of any base model.
    if (task->architecture != kClassify.architecture && is_for(task->architecture)) return task;
  }
  const auto problem = read.get<std::string>("problem_type", "");
  if (problem == kMultilabel.problem_type) return &kMultilabel;
  return problem == kRegress.problem_type || read_labels(read).size() == 1 ? &kRegress : &kClassify;
}

TaskSpec read_task(const ConfigReader& read) {
  const TaskInfo* named = parse_task(read.within("octavo").get<std::string>("task", "auto"));
  TaskSpec task{named != nullptr ? named : implied_task(read)};
  if (task.info->labels_a_row != LabelsARow::kNone) task.labels = read_labels(read);
  // Without id2label, transformers' default of two outputs may just be left over.
  if (task.info->has_numbers && read.get("id2label", Json()).size() > 1) {
    task.labels = read_labels(read);
  }
  task.positive = positive_class(task, "");
  return task;
}

void write_task(const TaskSpec& task, Json& json) {
  if (!task.info->problem_type.empty()) json["problem_type"] = task.info->problem_type;
  if (task.labels.empty() && task.outputs() > 1) return;
  const Names labels = task.labels.empty() ? Names{"LABEL_0"} : task.labels;
  for (size_t i = 0; i < labels.size(); ++i) {
    append_member(json["id2label"], std::to_string(i), labels[i]);
    append_member(json["label2id"], labels[i], i);
  }
}

// But for the text's.
void write_columns(const ColumnNames& columns, Json& ours) {
  if (!columns.text_pair.empty()) ours["text_pair"] = columns.text_pair;
  ours["label"] = columns.label.size() == 1 ? Json(columns.label[0]) : Json(columns.label);
  if (!columns.negative.empty()) ours["negative"] = columns.negative;
  if (!columns.choices.empty()) ours["choices"] = columns.choices;
}

// What turns the head's outputs into a prediction.
void write_decoding(const TaskSpec& task, Json& ours) {
  if (task.is_binary()) ours["positive"] = task.positive;
  if (!task.thresholds.empty()) ours["thresholds"] = task.thresholds;
  if (task.grades) ours["grades"] = *task.grades;
  if (!task.first_choice.empty()) ours["first_choice"] = task.first_choice;
  if (task.rescaling) ours["rescaling"] = task.rescaling.to_json();
}

}  // namespace

HeadMetadata HeadMetadata::read(const Pretrained& model) {
  const ConfigReader read(model.config_json, model.files.name());
  const ConfigReader ours = read.within("octavo");
  HeadMetadata trained{.task = read_task(read),
                       .pooling = model.config.head.pooling,
                       .is_ours = model.config_json.contains("octavo")};
  if (!trained.is_ours) {
    trained.task->thresholds = trained.task->info->published_thresholds;
    return trained;
  }

  if (trained.task->info != &kEmbed) {  // Its pooling is no part of a head for another task.
    trained.pooling = parse_pooling(ours.get("pooling", std::string(to_string(trained.pooling))));
  }
  trained.custom_head = ours.get<std::string>("head", "");
  trained.max_length = ours.size("max_length", model.config.longest());
  if (const auto stride = ours.get<int64_t>("stride", -1); stride >= 0) trained.stride = stride;
  if (const auto cut = ours.get<std::string>("truncate", ""); !cut.empty()) {
    trained.cut = parse_cut(cut);
  }
  if (ours.get<std::string>("long_texts", "") == "windows") {
    trained.most_windows = ours.size("max_windows", 64);
  }
  trained.columns = {.text = ours.get<std::string>("text", ""),
                     .text_pair = ours.get<std::string>("text_pair", "")};
  trained.columns.label = ours.get("label", Json()).is_string()
                              ? Names{ours.get<std::string>("label", "")}
                              : ours.get("label", Names());
  trained.columns.negative = ours.get<std::string>("negative", "");
  trained.columns.choices = ours.get("choices", Names());
  TaskSpec& task = *trained.task;
  task.first_choice = ours.get<std::string>("first_choice", "");
  task.thresholds = ours.get("thresholds", task.thresholds);
  task.positive = ours.get("positive", task.positive);
  task.max_answer_length = ours.size("max_answer_length", task.max_answer_length);
  if (const ConfigReader grades = ours.within("grades"); !ours.get("grades", Json()).is_null()) {
    task.grades = {grades.get<int64_t>("lowest", 0), grades.get<int64_t>("highest", 0)};
    if (!task.grades->is_sound()) read.damaged("its grades are no range");
  }
  const auto read_rescaling = [&](const char* key) {
    Rescaling own{ours.within(key).get("scales", std::vector<double>()),
                  ours.within(key).get("offsets", std::vector<double>())};
    if ((own && std::ssize(own.scales) != task.outputs()) ||
        own.offsets.size() != own.scales.size() || std::ranges::count(own.scales, 0) > 0) {
      read.damaged(fmt::format("its {} does not fit its outputs", key));
    }
    return own;
  };
  task.rescaling = read_rescaling("rescaling");
  trained.standard = read_rescaling("standard");
  if ((!task.thresholds.empty() && task.thresholds.size() != make_task(task)->threshold_count()) ||
      task.positive > 1) {
    read.damaged("the member \"octavo\" does not fit its labels");
  }
  return trained;
}

HeadMetadata HeadMetadata::read_base(const Pretrained& model) try {
  return read(model);
} catch (const InputError&) {
  if (model.config_json.contains("octavo")) throw;
  return {.pooling = model.config.head.pooling};
}

HeadMetadata HeadMetadata::read_for(const Pretrained& model, const TaskInfo& task) {
  HeadMetadata trained = read_base(model);
  if (&task != &kEmbed) return trained;
  const SentenceModules modules = SentenceModules::read(model);
  if (trained.task && trained.task->info != &kEmbed) trained = {};
  trained.task = {&kEmbed};
  trained.pooling = modules.pooling;
  trained.normalises = modules.normalises;
  trained.max_length = modules.max_length;
  return trained;
}

HeadMetadata HeadMetadata::read_to_use(const Pretrained& model, const TaskInfo* wanted,
                                       int64_t stored_outputs) {
  HeadMetadata trained = read(model);
  trained.fit_to(stored_outputs);
  const bool is_bare = !trained.is_ours && trained.task->info == &kClassify && stored_outputs == 0;
  if (wanted == nullptr) {
    wanted = is_bare && model.files.find(kSentenceModulesFile) ? &kEmbed : trained.task->info;
  }
  return wanted == &kEmbed ? read_for(model, kEmbed) : trained;
}

void HeadMetadata::fit_to(int64_t stored_outputs) {
  if (is_ours || !task || (task->labels.empty() && !task->info->has_numbers) ||
      stored_outputs == 0 || stored_outputs == task->outputs()) {
    return;
  }
  task = TaskSpec{task->info == &kClassify && stored_outputs == 1 ? &kRegress : task->info};
  for (int64_t i = 0; (task->info != &kRegress || stored_outputs > 1) && i < stored_outputs; ++i) {
    task->labels.push_back(fmt::format("LABEL_{}", i));
  }
}

bool HeadMetadata::serves(const TaskInfo& wanted) const {
  if (!is_ours && &wanted == &kMlm) return true;
  return task->info == &wanted || (!is_ours && task->info == &kClassify && &wanted == &kMultilabel);
}

Json HeadMetadata::write(const Pretrained& base, const ModelConfig& config) const {
  Json json = without_private_members(base.config_json);
  for (const char* stale : {"num_labels", "_num_labels", "torch_dtype", "finetuning_task",
                            "problem_type", "id2label", "label2id"}) {
    json.erase(stale);
  }
  const TaskInfo& info = *task->info;
  // With these two, transformers would look for another masked-LM head than the usual.
  for (const char* key : {"legacy", "decoder_bias"}) {
    if (info.head == HeadKind::kMaskedWords) json.erase(key);
  }
  const std::string head =
      info.architecture.empty() ? "Model" : fmt::format("For{}", info.architecture);
  json["model_type"] = config.family->model_type;
  json["architectures"] = {
      fmt::format("{}{}", config.family->class_name, config.has_standard_head() ? head : "Model")};
  json["dtype"] = "float32";
  if (config.can_pool_mean && config.has_standard_head() && info.is_of_whole_texts()) {
    json["classifier_pooling"] = to_string(pooling);
  }
  write_task(*task, json);

  Json& ours = json["octavo"] = {{"max_length", *max_length}, {"text", columns.text}};
  write_columns(columns, ours);
  if (implied_task({json, base.files.name()}) != &info) ours["task"] = info.name;
  if (has_window_examples(info.form) || most_windows) ours["stride"] = *stride;
  if (!has_window_examples(info.form) && cut && cut != Cut::kEnd) {
    ours["truncate"] = to_string(*cut);
  }
  if (most_windows) ours.update({{"long_texts", "windows"}, {"max_windows", *most_windows}});
  if (info.takes("--max-answer-length")) ours["max_answer_length"] = task->max_answer_length;
  if (!custom_head.empty()) {
    ours["head"] = custom_head;
  } else if (info.is_of_whole_texts() && !config.head.module) {
    ours["pooling"] = to_string(pooling);
  }
  write_decoding(*task, ours);
  if (standard) ours["standard"] = standard.to_json();
  return json;
}

void HeadMetadata::write_beside(const fs::path& folder, const ModelConfig& config) const {
  if (task->info != &kEmbed) return;
  SentenceModules{pooling, config.head.normalises, max_length}.write(folder, config.width);
}

std::optional<TaskSpec> continue_head(TaskSpec task, const HeadMetadata& earlier,
                                      bool is_positive_given, const Events& events) {
  const TaskSpec& head = *earlier.task;
  const auto order =
      earlier.serves(*task.info) ? match_head(task.labels, head.labels) : std::nullopt;
  if (!order) return std::nullopt;
  if (same_labels(task.labels, head.labels)) {
    if (task.is_binary()) {
      task.positive =
          is_positive_given ? *LabelIndex(*order).find(task.labels[task.positive]) : head.positive;
    }
    task.labels = *order;
    return task;
  }

  // One side only numbers its labels. Of two classes, the positive ones go together.
  if (task.is_binary()) {
    // A published head's names are in the order of its data's numbers, whatever they say.
    const bool goes_by_order = !earlier.is_ours && !LabelIndex(head.labels).find("0");
    const size_t positive = goes_by_order ? 1 : head.positive;
    if (task.positive != positive) std::swap(task.labels[0], task.labels[1]);
    task.positive = positive;
  } else if (earlier.is_ours) {
    // Octavo orders words alphabetically, which says nothing of anyone's numbers.
    return std::nullopt;
  }
  events.note(fmt::format("the head's outputs {} go on as {}", quote_some(head.labels),
                          quote_some(task.labels)));
  return task;
}

}  // namespace octavo
