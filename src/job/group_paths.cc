#include "job/group_paths.h"

#include "tasks/subsets.h"

namespace octavo {

fs::path fold_folder(const fs::path& whole, int fold) {
  return whole / fmt::format("fold-{}", fold + 1);
}

std::vector<fs::path> fold_folders(const fs::path& whole) {
  std::vector<fs::path> folders;
  for (int fold = 0; fold < Folds::kMost; ++fold) {
    if (fs::exists(fold_folder(whole, fold) / "run.json")) {
      folders.push_back(fold_folder(whole, fold));
    }
  }
  return folders;
}

fs::path trial_folder(const fs::path& whole, int trial) {
  return whole / fmt::format("trial-{}", trial + 1);
}

std::optional<Sweep> read_sweep(const fs::path& folder) {
  if (member<Json>(read_json_or_null(folder / "run.json"), "format") != Json(kSweepFormat)) {
    return {};
  }
  try {
    const Json summary = read_json_or_null(folder / "summary.json");
    if (summary.contains("trials")) return summary.get<Sweep>();
  } catch (const Json::exception&) {  // As if there were none.
  }
  throw InputError(
      "the summary.json of the sweep in {} is missing or damaged\nrun its command again, which "
      "writes another",
      folder.string());
}

}  // namespace octavo
