#include "report/words.h"

#include <fmt/format.h>

#include "base/strings.h"

namespace octavo {
namespace {

constexpr size_t kListedLabels = 30, kListedRows = 5;

std::string format_in_words(const Json& format) {
  std::string words = format.at("name");
  if (const auto encoding = member<std::string>(format, "encoding")) words += " in " + *encoding;
  if (const auto packed = member<std::string>(format, "compression")) {
    words += ", packed with " + *packed;
  }
  if (!format.contains("header")) return words;
  const auto separator = member<std::string>(format, "separator");
  return fmt::format("{}, {}, {}, {}", words,
                     separator ? "separated by " + quote(*separator) : "one text a line",
                     format.at("quoting") ? "with quoting" : "with quotes as text",
                     format.at("header") ? "with a header" : "without a header");
}

std::string label_in_words(const Json& label) {
  if (label.is_array() && std::ranges::all_of(label, &Json::is_string)) {
    return "[" + quote_some(label.get<std::vector<std::string>>()) + "]";
  }
  return label.is_string() ? quote(label.get<std::string>()) : to_line(label);
}

std::string lengths_in_words(const Json& lengths) {
  const auto of = [&](const char* key) { return lengths.at(key).get<double>(); };
  const bool has_windows = !lengths.at("max_windows").is_null();
  return fmt::format("{}mean {:.1f}, median {}, 95% up to {}, longest {}; {:.2f}% are cut to {}",
                     has_windows ? fmt::format("of {} windows: ", of("examples")) : "", of("mean"),
                     of("median"), of("p95"), of("max"), 100 * of("truncated_share"),
                     has_windows ? fmt::format("{} windows", of("max_windows"))
                                 : fmt::to_string(of("max_length")));
}

std::vector<std::string> counts_in_words(const Json& labels, double rows) {
  std::vector<std::string> lines;
  for (const auto& entry : labels.items()) {
    if (lines.size() == kListedLabels) {
      lines.push_back(fmt::format(
          "and {} more", with_commas(static_cast<int64_t>(labels.size() - kListedLabels))));
      break;
    }
    lines.push_back(fmt::format("{:>10} {:5.1f}%  {}", with_commas(entry.value()),
                                100 * entry.value().get<double>() / rows, quote(entry.key())));
  }
  return lines;
}

std::vector<std::string> sample_in_words(const Json& report) {
  std::vector<std::string> lines;
  for (const Json& example : report.at("sample")) {
    std::string& line = lines.emplace_back(quote(example.at("text").get<std::string>()));
    if (const auto second = member<std::string>(example, "text_pair")) {
      line += " and " + quote(*second);
    }
    if (const auto choices = member<Names>(example, "choices")) {
      line += " with " + quote_some(*choices);
    }
    if (const auto others = member<Names>(example, "negatives")) {
      line += " but not " + quote_some(*others);
    }
    if (!example.at("label").is_null()) line += " -> " + label_in_words(example.at("label"));
  }
  if (lines.empty()) {
    for (const std::vector<std::string> fields : report.at("first_rows")) {
      lines.push_back(quote_some(fields));
    }
  }
  lines.resize(std::min(lines.size(), kListedRows));
  return lines;
}

}  // namespace

std::string inspection_in_words(const Json& report) {
  std::vector<std::string> table;
  const auto row = [&](std::string_view name, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      table.push_back(fmt::format("{:<10}{}", std::exchange(name, ""), line));
    }
  };
  for (const Json& format : report.at("formats")) row("format", {format_in_words(format)});
  row("rows", {with_commas(report.at("rows"))});
  row("columns", {quote_some(report.at("columns").get<std::vector<std::string>>())});
  for (const char* role : {"text", "text_pair", "label"}) {
    if (const auto column = member<std::string>(report, role)) row(role, {quote(*column)});
  }
  if (const auto task = member<std::string>(report, "task")) {
    row("task", {*task + ": " + report.at("reason").get<std::string>()});
  }
  row("labels", counts_in_words(report.at("labels"), report.at("rows")));
  if (!report.at("lengths").is_null()) row("tokens", {lengths_in_words(report.at("lengths"))});
  row("sample", sample_in_words(report));
  for (const std::string warning : report.at("warnings")) row("warning", {warning});
  return fmt::to_string(fmt::join(table, "\n"));
}

}  // namespace octavo
