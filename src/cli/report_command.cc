// `octavo report`.
#include <algorithm>

#include "cli/commands.h"
#include "job/group_paths.h"
#include "report/pages.h"

namespace octavo {
namespace {

// Those of its folds or trials, or else itself.
Paths runs_within(const fs::path& folder) {
  Paths runs;
  const std::optional<Sweep> sweep = read_sweep(folder);
  for (int trial = 0; sweep && trial < std::ssize(sweep->trials); ++trial) {
    runs = concat({runs, runs_within(trial_folder(folder, trial))});
  }
  if (!sweep) runs = fold_folders(folder);
  std::erase_if(runs, [](const fs::path& run) { return !fs::exists(run / "events.jsonl"); });
  return runs.empty() ? Paths{folder} : runs;
}

std::string page_of(const Paths& given) {
  if (const auto sweep = given.size() == 1 ? read_sweep(given[0]) : std::nullopt) {
    return sweep_page(*sweep, given[0]);
  }
  Paths folders;
  for (const fs::path& folder : given) folders = concat({folders, runs_within(folder)});
  std::vector<History> runs;
  for (const fs::path& folder : folders) runs.push_back(History::read(folder));
  // Folders of one name are told apart by their paths.
  const auto has_twin = [&](const History& run) {
    return std::ranges::count(runs, run.name, &History::name) > 1;
  };
  if (std::ranges::any_of(runs, has_twin)) {
    for (size_t i = 0; i < runs.size(); ++i) runs[i].name = folders[i];
  }
  if (const Json summary = read_json_or_null(given[0] / "summary.json");
      given.size() == 1 && summary.contains("folds")) {
    return folds_page(summary, runs);
  }
  return runs.size() == 1 ? run_page(runs[0], /*is_live=*/false) : comparison_page(runs);
}

}  // namespace

void write_report(const std::vector<fs::path>& given, fs::path out) {
  if (out.empty()) out = given.size() == 1 ? given[0] / "report.html" : "comparison.html";
  if (out.extension() != ".html") {
    throw InputError("--out {} is not a page\nend its name in .html", out.string());
  }
  write_file(out, page_of(given));
  print_result(out.string());
}

}  // namespace octavo
