#include "report/words.h"

#include <cmath>

#include "base/system.h"
#include "tasks/task_spec.h"

namespace octavo {
namespace {

constexpr size_t kMostRows = 30;
constexpr size_t kMostColumns = 8;

std::string cell(double score) { return std::isnan(score) ? "-" : fmt::format("{:.3f}", score); }

// A name comes last in its line, since its width on the screen is not known.
Names class_lines(const ClassTable& table) {
  if (table.rows.empty()) return {};
  const bool has_matrix = table.has_confusion() && table.rows.size() <= kMostColumns;
  Names lines{"     count  precision  recall     f1"};
  for (size_t i = 0; i < std::min(table.rows.size(), kMostRows); ++i) {
    const ClassTable::Row& row = table.rows[i];
    std::string line = fmt::format("{:>10}{:>11}{:>8}{:>7}", with_commas(row.count),
                                   cell(row.precision), cell(row.recall), cell(row.f1));
    if (has_matrix) {
      lines[0] += fmt::format("{:>8}", fmt::format("as #{}", i + 1));
      for (const int64_t count : table.confusion->at(i)) line += fmt::format(" {:>7}", count);
      line += fmt::format("  #{}", i + 1);
    }
    lines.push_back(line + "  " + quote(row.label));
  }
  return lines;
}

// The lines of the per-class table, with the confusion matrix beside it where that fits, and a line
// for each group of --metrics-by.
Names score_tables(const Scores& scores) {
  Names lines = class_lines(scores.classes);
  const auto tell_of_rest = [&](size_t all) {
    if (all > kMostRows) {
      lines.push_back(fmt::format("  and {} more, in the JSON", all - kMostRows));
    }
  };
  tell_of_rest(scores.classes.rows.size());
  for (const Named<Metrics>* table : {&scores.targets, &scores.groups}) {
    for (size_t shown = 0; const auto& [name, metrics] : *table) {
      if (++shown > kMostRows) break;
      lines.push_back(fmt::format("  {}: {}", quote(name), scores_in_words(metrics)));
    }
    tell_of_rest(table->size());
  }
  return lines;
}

}  // namespace

std::string devices_in_words(const event::Devices& devices) {
  const std::string count = counted(devices.devices, devices.platform + " device");
  const int hosts = devices.hosts;
  if (devices.platform != "cpu") {
    return fmt::format("{} ({}){} in {}{}", count, devices.kind,
                       hosts > 1 ? " on " + counted(hosts, "host") : "", devices.precision,
                       devices.kernels ? ", with Octavo's kernels" : "");
  }
  const std::string cores = counted(devices.cores.value_or(core_count()), "core");
  return fmt::format("{} on {}{}, {} Octavo's kernels", count,
                     hosts > 1 ? fmt::format("{} hosts ({} here)", hosts, cores) : cores,
                     devices.precision == "fp32" ? "" : " in " + devices.precision,
                     devices.kernels ? "with" : "without");
}

std::string value_in_words(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return value;
  if (!value.is_array()) return to_line(value);
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(value_in_words(item));
  return fmt::to_string(fmt::join(items, ", "));
}

std::string resuming_in_words(const std::string& checkpoint) {
  return "the same command, without --overwrite, resumes from " + checkpoint;
}

std::string packing_in_words(const LayoutFacts& layout) {
  const int64_t parts = layout.micro_batches;
  return fmt::format("{} x {} tokens a device{}, {:.0f}% full", layout.rows, layout.row_length,
                     parts > 1 ? fmt::format(", in up to {} micro-batches", parts) : "",
                     100 * layout.token_fill);
}

std::string layers_in_words(const LayoutFacts& layout) {
  return fmt::format("{}{}", layout.layers == "loop" ? "a loop" : "unrolled",
                     layout.recompute ? ", and recomputed for the gradient" : "");
}

std::string scores_in_words(const Metrics& metrics) {
  const TaskInfo* task = find_task(metrics);
  Names shown;
  for (const MetricInfo& metric : task != nullptr ? task->metrics : std::vector<MetricInfo>()) {
    if (!metric.is_minor) shown.emplace_back(metric.name);
  }
  const bool has_questions = task != nullptr && task->form == Form::kQuestion;
  std::string line = counted(metrics.count, has_questions ? "question" : "example");
  for (const std::string& name : task != nullptr ? shown : metrics.values.names()) {
    if (!std::isnan(metrics[name])) line += fmt::format("  {} {:.4f}", name, metrics[name]);
  }
  return line;
}

Names titled_scores(std::string_view title, const std::optional<Scores>& scores) {
  if (!scores) return {};
  return concat({{fmt::format("{}: {}", title, scores_in_words(*scores))}, score_tables(*scores)});
}

}  // namespace octavo
