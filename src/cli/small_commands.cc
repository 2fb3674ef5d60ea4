// `cache`, `devices` and `report`.
#include <algorithm>
#include "base/spool_cache.h"
#include "base/strings.h"
#include "base/system.h"
#include "cli/commands.h"
#include "job/export_record.h"
#include "report/pages.h"
#include "report/words.h"
#include "runtime/devices.h"
#include "runtime/discovery.h"
#include "runtime/launcher.h"
#include "step/session.h"

namespace octavo {
namespace {

Json list_entries(const CacheFolder& folder, bool has_facts) {
  Json entries = Json::array();
  int64_t total = 0;
  for (const CacheFolder::Entry& entry : folder.entries()) {
    Json& listed =
        entries.emplace_back(Json{{"path", entry.path.string()}, {"bytes", entry.bytes}});
    total += entry.bytes;
    if (!has_facts) continue;
    const Json facts = SpoolCache::facts_of(entry.path);
    for (const char* key : {"name", "rows"}) {
      listed[key] = member<Json>(facts, key).value_or(Json());
    }
  }
  return {{"folder", folder.path().string()},
          {"bytes", total},
          {"limit", folder.limit()},
          {"entries", entries}};
}

std::string cache_in_words(std::string_view name, const Json& cache) {
  std::string words = fmt::format(
      "{}: {} of {} in {}, {}", name, in_bytes(cache.at("bytes")), in_bytes(cache.at("limit")),
      counted(std::ssize(cache.at("entries")), "file"), cache.at("folder").get<std::string>());
  for (const Json& entry : cache.at("entries")) {
    if (!member<Json>(entry, "name")) continue;
    words +=
        fmt::format("\n  {:>8}  {:>16}  {}", in_bytes(entry.at("bytes")),
                    entry.at("rows").is_number() ? counted(entry.at("rows"), "row") : "converted",
                    to_line(entry.at("name")));
  }
  return words;
}

}  // namespace

void manage_cache(bool clears, bool as_json) {
  const CacheFolder tokens = CacheFolder::of_tokens(), programs = CacheFolder::of_programs();
  if (clears) {
    for (const CacheFolder& folder : {tokens, programs}) {
      folder.shrink_to(0);
      if (!folder.entries().empty()) {
        throw Error("cannot clear {}\ncheck its permissions", folder.path().string());
      }
    }
  }
  const Json listing = {{"tokens", list_entries(tokens, true)},
                        {"programs", list_entries(programs, false)}};
  print_result(as_json ? to_line(listing)
                       : cache_in_words("tokens", listing["tokens"]) + "\n" +
                             cache_in_words("programs", listing["programs"]));
}

namespace {

Json finding_as_json(const Finding& finding) {
  return {{"count", finding.count}, {"description", finding.words}};
}

Json describe_choice(const Devices& devices) {
  const Hardware& hardware = devices.hardware();
  Json choice = describe(hardware);
  choice["hosts"] = hardware.hosts;
  choice["cores"] = core_count();
  choice["memory_bytes"] = or_null(hardware.memory);
  choice["peak_flops"] = or_null(hardware.peak_flops);
  choice["available"] = devices.available();
  choice["plugin"] = devices.plugin_path().string();
  choice["reason"] = devices.reason();
  return choice;
}

void print_row(std::string_view heading, std::string_view text) {
  print_result(fmt::format("{:11}{}", heading, text));
}

void print_choice(const Json& choice) {
  print_row("would use", devices_in_words(choice));
  print_row("precision", choice.at("precision").get<std::string>());
  if (const auto bytes = member<double>(choice, "memory_bytes")) {
    print_row("memory", fmt::format("{:.1f} GiB a device", *bytes / 0x1p30));
  }
  if (const auto flops = member<double>(choice, "peak_flops")) {
    print_row("peak", fmt::format("{:.3g} TFLOP/s a device, as {}", *flops / 1e12,
                                  choice.at("platform") == "cpu" ? "measured" : "published"));
  }
  print_row("available", fmt::format("up to {} with --devices", choice.at("available").get<int>()));
  print_row("plugin", choice.at("plugin").get<std::string>());
  print_row("why", choice.at("reason").get<std::string>());
}

}  // namespace

void print_devices(const DeviceOptions& options, bool as_json) {
  const Finding tpus = find_tpus();
  const Finding gpus = find_gpus();
  if (!as_json) {
    print_row("found", tpus.words + "; " + gpus.words);
    print_choice(describe_choice(Devices(options, Reach::kAllHosts)));
    return leave_launcher();
  }

  const Json found = {{"tpu", finding_as_json(tpus)}, {"cuda", finding_as_json(gpus)}};
  Json choice;
  try {
    choice = describe_choice(Devices(options, Reach::kAllHosts));
  } catch (const Error& error) {
    print_result(to_line({{"error", error.what()}, {"found", found}}));
    throw;
  }
  choice["found"] = found;
  print_result(to_line(choice));
  leave_launcher();
}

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
