#include "job/export_record.h"

#include "base/folder.h"
#include "base/hash.h"
#include "base/strings.h"
#include "models/module_head.h"

namespace octavo {
namespace {

const Json::json_pointer kListedFiles("/octavo/files");

std::string checksum_of_config(Json config) {
  if (config.contains(kListedFiles) && config[kListedFiles].is_object()) {
    config[kListedFiles].erase(kConfigFile);
  }
  return Hash().add(to_line(config)).hex();
}

// Of a file, or of a folder with all that is in it.
std::string checksum_of(const fs::path& path) {
  if (!fs::is_directory(fs::symlink_status(path))) {
    return fs::is_regular_file(path) ? Hash().add_file(path).hex() : "";
  }
  Names parts;
  for (const fs::path& entry : entries_of(path)) {
    parts.push_back(entry.filename().string() + "/" + checksum_of(entry));
  }
  std::ranges::sort(parts);
  return Hash().add(to_line(parts)).hex();
}

// Of the tokenizer's files, only those of plain lines still load when they are cut short.
bool lacks_words(const Pretrained& model) {
  const TokenizerFiles& files = model.tokenizer_files;
  if (files.contains("tokenizer.json") || !files.contains("vocab.txt")) return false;
  const int64_t lines = std::ranges::count(MappedFile(files.at("vocab.txt")).bytes(), '\n');
  return lines + std::ssize(model.tokenizer.parts().added) < model.config.vocabulary;
}

}  // namespace

void seal_export(const fs::path& folder, Json config) {
  config["octavo"]["checksum"] = Hash().add_file(folder / kWeightsFile).hex();
  for (const fs::path& file : entries_of(folder)) {
    const std::string name = file.filename();
    if (name != kWeightsFile) config[kListedFiles][name] = checksum_of(file);
  }
  const std::string own = checksum_of_config(config);
  config[kListedFiles][kConfigFile] = own;
  write_json(folder / kConfigFile, config);
}

void record_adapter(Json& config, const fs::path& adapter) {
  config["octavo"]["adapter"] = checksum_of(adapter);
}

ExportRecord::ExportRecord(const fs::path& folder)
    : ours_(member<Json>(read_json_or_null(folder / kConfigFile), "octavo").value_or(Json())) {}

int64_t ExportRecord::step() const {
  const Json step = member<Json>(ours_, "step").value_or(Json());
  return step.is_number_integer() ? step.get<int64_t>() : 0;
}

bool ExportRecord::lists(const std::string& name) const {
  return covers_all() && ours_.at("files").contains(name);
}

bool ExportRecord::vouches_for(const fs::path& file, const std::string& name) const {
  const auto noted =
      name == kWeightsFile
          ? member<Json>(ours_, "checksum")
          : member<Json>(member<Json>(ours_, "files").value_or(Json()), name.c_str());
  if (!noted || !fs::exists(file)) return false;
  return *noted ==
         (name == kConfigFile ? checksum_of_config(read_json_or_null(file)) : checksum_of(file));
}

bool ExportRecord::is_its_adapter(const fs::path& folder) const {
  return has_adapter() && ours_.at("adapter") == checksum_of(folder);
}

std::optional<std::string> change_since_export(const Pretrained& model) {
  const ExportRecord record(model.files.folder());
  if (record.step() == 0 && !record.covers_all()) return std::nullopt;
  Names changed;
  if (!record.vouches_for(model.files.weights().tensors[0], kWeightsFile)) {
    changed.emplace_back("its weights do not match their checksum");
  }
  for (const std::string name : kTokenizerFileNames) {
    if (!model.tokenizer_files.contains(name)) {
      if (record.lists(name)) changed.push_back(fmt::format("its tokenizer's {} is missing", name));
    } else if (record.covers_all() && !record.vouches_for(model.tokenizer_files.at(name), name)) {
      changed.push_back(fmt::format("its tokenizer's {} does not match its checksum", name));
    }
  }
  if (model.config.head.module && !record.vouches_for(model.files.find(kModuleFile).value_or(""))) {
    changed.push_back(fmt::format("its {} does not match its checksum", kModuleFile));
  }
  if (lacks_words(model) && (!record.covers_all() || !changed.empty())) {
    changed.emplace_back("its vocabulary is shorter than its table of embeddings");
  }
  if (changed.empty()) return std::nullopt;
  return fmt::format("the model {} may be damaged: {}; unless that is on purpose, copy it again",
                     model.files.name(), fmt::join(changed, ", and "));
}

}  // namespace octavo
