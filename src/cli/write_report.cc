#include <algorithm>

#include "cli/commands.h"
#include "report/pages.h"

namespace octavo {

void write_report(const std::vector<fs::path>& folders, fs::path out) {
  std::vector<History> runs;
  for (const fs::path& folder : folders) runs.push_back(History::read(folder));
  // Folders of one name are told apart by their paths.
  const auto has_twin = [&](const History& run) {
    return std::ranges::count(runs, run.name, &History::name) > 1;
  };
  if (std::ranges::any_of(runs, has_twin)) {
    for (size_t i = 0; i < runs.size(); ++i) runs[i].name = folders[i];
  }
  if (out.empty()) out = runs.size() == 1 ? folders[0] / "report.html" : "comparison.html";
  if (out.extension() != ".html") {
    throw InputError("--out {} is not a page\nend its name in .html", out.string());
  }
  write_file(out, runs.size() == 1 ? run_page(runs[0], /*is_live=*/false) : comparison_page(runs));
  print_result(out.string());
}

}  // namespace octavo
