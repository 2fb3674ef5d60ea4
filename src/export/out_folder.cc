#include "export/out_folder.h"

#include <fcntl.h>

#include <algorithm>

#include "base/folder.h"
#include "export/model_graph.h"
#include "job/export_record.h"

namespace octavo {
namespace {

const Json::json_pointer kExportedFiles("/octavo/onnx/files");

}  // namespace

std::optional<Names> exported_files(const Json& config) {
  if (!config.contains(kExportedFiles)) return std::nullopt;
  Names names;
  for (const Json& name : config[kExportedFiles]) {
    if (name.is_string()) names.push_back(name);
  }
  return names;
}

OutFolder::OutFolder(fs::path folder, bool overwrites)
    : folder_(std::move(folder)), is_new_(!fs::exists(folder_)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) {
    throw InputError("--out {} cannot be a folder: {}\nchoose another", folder_.string(),
                     error.message());
  }
  if (!lock_.emplace(folder_, O_RDONLY).try_lock()) {
    throw InputError("another command is writing {}\nwait for it, or choose another --out",
                     folder_.string());
  }
  std::vector<fs::path> entries = entries_of(folder_);
  std::erase(entries, draft());
  const auto earlier = exported_files(read_json_or_null(folder_ / kConfigFile));
  if (earlier && !overwrites) {
    throw InputError("{} holds an export already\npass --overwrite, or choose another --out",
                     folder_.string());
  }
  if (!earlier && !entries.empty()) {
    throw InputError("{} has files of its own, such as {}\nchoose a new or empty folder as --out",
                     folder_.string(), quote(entries[0].filename().string()));
  }
  earlier_ = earlier.value_or(Names());
  fs::remove_all(draft());  // A command that was killed has left it.
  if (fs::create_directory(draft(), error); error) {
    throw InputError("cannot write in {}: {}\nchoose another --out", folder_.string(),
                     error.message());
  }
}

OutFolder::~OutFolder() {
  std::error_code ignored;
  fs::remove_all(draft(), ignored);
  if (is_new_) fs::remove(folder_, ignored);  // Only if it is empty.
}

void OutFolder::commit(Json config) {
  Names names{kConfigFile};  // With that in place, the folder counts as an export.
  for (const fs::path& entry : entries_of(draft())) {
    if (entry.filename() != kGraphFile) names.push_back(entry.filename());
  }
  names.emplace_back(kGraphFile);
  config[kExportedFiles] = names;
  write_json(draft() / kConfigFile, config);

  fs::remove(folder_ / kGraphFile);
  for (const fs::path& entry : entries_of(folder_)) {
    const std::string name = entry.filename();
    if (name != kConfigFile && std::ranges::count(earlier_, name) > 0) remove_whole(entry);
  }
  for (const std::string& name : names) move_whole(draft() / name, folder_ / name);
}

}  // namespace octavo
