#include "job/identity.h"

#include "base/hash.h"
#include "base/strings.h"
#include "job/criterion.h"
#include "models/module_head.h"

namespace octavo {
namespace {

constexpr size_t kHashDigits = 16;
constexpr size_t kHashedBlock = size_t{8} << 20;

std::string with_hash(std::string_view what, const std::string& hash) {
  return fmt::format("{} with the hash {}", what, hash.substr(0, kHashDigits));
}

// The examples as the model gets them, so the file's name and format do not matter.
std::string split_identity(const Split& split) {
  const Dataset& data = split.data;
  Hash hash;
  std::string block;  // Short pieces are slow to hash.
  const auto add = [&](auto values) {
    block.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
    if (block.size() < kHashedBlock) return;
    hash.add(block);
    block.clear();
    data.release();
  };
  for (int64_t example = 0; example < data.tokens.size(); ++example) {
    const int32_t sizes[] = {data.tokens.lengths()[example], data.tokens.second_type(example)};
    add(std::span(sizes));
    add(data.tokens[example]);
    for (auto [i, last] = split.targets_of(example); data.is_labelled() && i < last; ++i) {
      add(split.targets[i]);
    }
  }
  add(data.weights.values());
  for (const TextColumn* column : {&data.ids, &data.groups}) {
    for (int64_t row = 0; row < column->size(); ++row) {
      add((*column)[row]);
      block += '\n';
    }
  }
  hash.add(block);
  return with_hash(counted(data.rows(), "row"), hash.hex());
}

// Rounded, since they are floats.
Json dropout_rates(const DropoutRates& rates) {
  Json list;
  for (const std::optional<float>& rate :
       {rates.embeddings, rates.attention, rates.attended, rates.inner, rates.output,
        rates.text_head, rates.span_head}) {
    list.push_back(*parse_number(fmt::to_string(rate.value_or(0))));
  }
  return list;
}

std::string teacher_identity(const Corpus& corpus) {
  const Teacher::Chosen chosen = corpus.teachers();
  Hash hash;
  for (const Teacher::Member* member : chosen.members) hash.add(member->hash);
  return fmt::format("{}, for {} with no label",
                     with_hash(counted(std::ssize(chosen.members), "model"), hash.hex()),
                     counted(corpus.train->unlabelled_rows, "row"));
}

// The options with every choice made.
TrainOptions resolved(const Job& job) {
  const Corpus& corpus = job.corpus;
  const TaskSpec& task = corpus.task->spec();
  TrainOptions all = static_cast<const TrainOptions&>(job.settings);
  all.task = task.info->name;
  all.columns = corpus.train->data.columns;
  all.columns.group = job.settings.columns.group;
  all.max_length = corpus.truncation.max_length;
  const Truncation& truncation = corpus.truncation;
  if (has_window_examples(task.info->form) || truncation.has_windows()) {
    all.stride = truncation.stride;
  }
  // These two stay empty where texts are cut as the tokenizer says.
  const bool is_usual_cut = has_window_examples(task.info->form) ||
                            truncation.cut == job.model.base->tokenizer.parts().cut;
  all.truncate = is_usual_cut ? "" : to_string(truncation.cut);
  all.long_texts = truncation.has_windows() ? "windows" : "";
  if (truncation.has_windows()) all.max_windows = truncation.most_windows;
  if (task.info->takes("--max-answer-length")) all.max_answer_length = task.max_answer_length;
  if (task.info->takes("--pooling") && !job.model.config.head.is_users()) {
    all.pooling = to_string(job.model.pooling);
  }
  if (all.loss == "focal") all.focal_gamma = criterion_of(all).focus;
  if (corpus.teacher) {
    all.teacher_weight = all.teacher_weight.value_or(RecipeOptions::kTeacherWeight);
    if (task.info->takes("--teacher-temperature")) {
      all.teacher_temperature = temperature_of(all, *task.info);
    }
  }
  all.learning_rate = job.schedule.peak;
  all.eval_every = corpus.valid ? job.settings.evaluations.text() : "";
  all.save_every = job.settings.saves.text();
  all.best_by = job.best_by().name;
  all.calibrate = job.calibrates();
  if (const auto& module = job.model.config.head.module) all.model = module->name();
  return all;
}

Json settings_with(const Job& job, std::initializer_list<Record> records) {
  Json json;
  for (const auto& [setting, value, is_default] : values_of(resolved(job))) {
    if (std::ranges::count(records, setting.record) == 0) continue;
    json[setting.key()] = is_default && setting.record == Record::kUnlessDefault ? Json() : value;
  }
  json.update({{"steps", job.schedule.steps}, {"custom", or_null(job.settings.custom.name)}});
  return json;
}

}  // namespace

Json recorded_settings(const Job& job) {
  Json settings =
      settings_with(job, {Record::kUnlessDefault, Record::kAlways, Record::kUncompared});
  settings["warmup_steps"] = job.schedule.warmup_steps;
  return settings;
}

Json identity_of(const LoadedJob& job) {
  const ModelConfig& config = job.model.config;
  const TaskSpec& task = job.corpus.task->spec();
  Json identity = settings_with(job, {Record::kUnlessDefault, Record::kAlways});
  identity.update(
      {{"model", with_hash(fmt::format("{}, {} of width {} and {},", config.family->model_type,
                                       counted(std::ssize(config.layers), "layer"), config.width,
                                       counted(config.heads, "head")),
                           job.encoder_hash)},
       {"train", split_identity(*job.corpus.train)},
       {"valid", job.corpus.valid ? Json(split_identity(*job.corpus.valid)) : Json()},
       {"test", job.corpus.test ? Json(split_identity(*job.corpus.test)) : Json()},
       {"classes", task.labels},
       {"positive", or_null(task.positive_label())},
       {"dropout_rates", dropout_rates(config.dropout)}});
  // Each is null for what version 1 did.
  identity.update({{"calibrate", or_null(job.calibrates() && job.corpus.valid)},
                   {"best_by_default", or_null(job.settings.best_by.empty() && job.corpus.valid)},
                   {"standardised", task.rescaling.to_json()}});
  if (const auto& module = config.head.module) {
    identity["module"] = with_hash("a graph", module->hash());
  }
  if (const auto& loss = job.model.loss) {
    identity["loss"] = with_hash("a graph", Hash().add(to_line(loss->graph.nodes())).hex());
  }
  if (job.corpus.teacher) identity["teacher"] = teacher_identity(job.corpus);
  if (task.max_answer_length != kUsualAnswerLength) {
    identity["max_answer_length"] = task.max_answer_length;
  }
  return Json::parse(to_line(identity));  // As it will be read back.
}

Json course_of(const LoadedJob& job) {
  Json course = identity_of(job);
  course["head"] = with_hash("weights", job.head_hash);
  course.update(settings_with(job, {Record::kSameOnHosts}));
  return course;
}

}  // namespace octavo
