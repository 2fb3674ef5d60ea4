#include "job/teacher.h"

#include <set>

#include "base/hash.h"
#include "models/module_head.h"

namespace octavo {
namespace {

std::string hash_of_files(const Pretrained& model) {
  Hash hash;
  const WeightFiles weights = model.files.weights();
  for (const fs::path& file : concat({{model.files.config()}, weights.tensors})) {
    hash.add_file(file);
  }
  if (!weights.adapter.empty()) hash.add_file(weights.adapter / kAdapterConfigFile);
  for (const auto& [name, file] : model.tokenizer_files) hash.add(name).add_file(file);
  if (model.config.head.module) hash.add(model.config.head.module->hash());
  return hash.hex();
}

}  // namespace

Teacher::Member::Member(const ModelSource& source, const InferenceOptions& options,
                        const Events& events)
    : model(source, options, events), fold(source.fold), hash(hash_of_files(model.base)) {}

Teacher::Teacher(const TrainOptions& options, const Events& events) : name_(options.teacher) {
  if (const TaskInfo* task = parse_task(options.task);
      task != nullptr && !task->takes("--teacher")) {
    throw InputError("--teacher does not apply to the task {}\nleave it out", task->name);
  }
  InferenceOptions use;
  use.task = options.task;
  use.custom = options.custom;
  std::vector<ModelSource> sources;
  try {
    sources = sources_of(name_, events);
    for (const ModelSource& source : sources) members_.emplace_back(source, use, events);
  } catch (const InputError& error) {
    throw InputError("--teacher: {}", error.what());
  }
  if (!first().task.info->takes("--teacher")) {
    throw InputError(
        "the teacher {} is for the task {}, which cannot be taught\ngive --teacher a model that is "
        "fine-tuned on labels",
        name_, first().task.info->name);
  }
  if (sources[0].fold) read_folds_of(fs::path(sources[0].name).parent_path().parent_path());
}

// From the rows that run/out_of_fold.cc keeps.
void Teacher::read_folds_of(const fs::path& run) {
  const fs::path path = run / "predictions/oof.rows.jsonl";
  if (!fs::exists(path)) return;
  try {
    const MappedFile file(path);
    for (const std::string& text : split_at(file.bytes(), "\n")) {
      const Json line = parse_json(text);
      if (line.is_object() && !line.contains("hash")) continue;  // The header, or a gap.
      const int fold = line.at("fold");
      int& known = folds_.emplace(line.at("hash").get<uint64_t>(), fold).first->second;
      if (known != fold) known = kSeenByAll;
    }
  } catch (const Json::exception&) {
    throw InputError("{} is damaged\nrun the teacher's command again, which writes it anew",
                     path.string());
  }
}

std::optional<Folds> Teacher::folds_of(const Dataset& data, int64_t count) const {
  if (count != std::ssize(members_)) return std::nullopt;
  Folds folds{static_cast<int>(count)};
  std::set<int> filled;
  for (const uint64_t text : data.text_hashes.values()) {
    const auto found = folds_.find(text);
    if (found == folds_.end() || found->second < 0 || found->second >= count) return std::nullopt;
    folds.of_row.push_back(static_cast<uint8_t>(found->second));
    filled.insert(found->second);
  }
  std::unordered_map<std::string_view, int> of_group;
  for (int64_t row = 0; row < data.folds.size(); ++row) {
    const int own = folds.of_row[row];
    if (!data.folds[row].empty() && of_group.emplace(data.folds[row], own).first->second != own) {
      return std::nullopt;
    }
  }
  return std::ssize(filled) == count ? std::optional(folds) : std::nullopt;
}

Teacher::Chosen Teacher::chosen_for(const Dataset* valid,
                                    const std::function<bool(uint64_t text)>& is_shared) const {
  Chosen chosen;
  std::set<int> folds;  // Of the validation rows.
  for (int64_t row = 0; valid != nullptr && row < valid->rows(); ++row) {
    const auto found = folds_.find(valid->text_hashes[row]);
    if (found == folds_.end() || is_shared(found->first)) continue;
    folds.insert(found->second);
    ++chosen.seen_rows;
  }
  for (const Member& own : members_) {
    if (own.fold && folds == std::set{*own.fold}) return {{&own}};
    chosen.members.push_back(&own);
  }
  return chosen;
}

}  // namespace octavo
