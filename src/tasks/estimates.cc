#include "tasks/estimates.h"

#include <algorithm>
#include <tuple>

#include "base/json.h"

namespace octavo {

void add_to_mean(Estimates& mean, int64_t count, const Estimates& more) {
  if (count == 0) {
    mean = more;
    return;
  }
  const double share = 1 / static_cast<double>(count + 1);
  const auto add = [&](std::span<double> olds, std::span<const double> nexts) {
    std::ranges::transform(olds, nexts, olds.begin(),
                           [&](double old, double next) { return old + (next - old) * share; });
  };
  for (int64_t row = 0; row < mean.values.rows(); ++row) add(mean.values[row], more.values[row]);
  for (size_t row = 0; row < mean.lists.size(); ++row) add(mean.lists[row], more.lists[row]);
  for (size_t row = 0; row < mean.spans.size(); ++row) {
    std::vector<Span>& spans = mean.spans[row];
    for (Span& span : spans) span.probability *= 1 - share;
    for (const Span& next : more.spans[row]) {
      find_or_add(spans, {next.begin, next.end}).probability += next.probability * share;
    }
    rank(spans);
  }
}

void place_rows(const Estimates& part, Rows places, int64_t rows, Estimates& all) {
  if (all.values.rows() == 0) all.values = {rows, part.values.columns()};
  if (!part.spans.empty()) all.spans.resize(rows);
  if (!part.lists.empty()) all.lists.resize(rows);
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    std::copy_n(part.values[i].begin(), std::min(part.values.columns(), all.values.columns()),
                all.values[places[i]].begin());
    if (!part.spans.empty()) all.spans[places[i]] = part.spans[i];
    if (!part.lists.empty()) all.lists[places[i]] = part.lists[i];
  }
}

// A line for each row: its values, and then its list or its spans.
void write_estimates(const fs::path& path, const Estimates& estimates) {
  AtomicFile file(path);
  for (int64_t row = 0; row < estimates.values.rows(); ++row) {
    Json line = {{"values", estimates.values[row]}};
    if (!estimates.lists.empty()) line["list"] = estimates.lists[row];
    if (!estimates.spans.empty()) {
      Json& spans = line["spans"] = Json::array();
      for (const Span& span : estimates.spans[row]) {
        spans.push_back({span.begin, span.end, span.probability});
      }
    }
    file.write(to_line(line) + "\n");
  }
  file.commit();
}

std::optional<Estimates> read_estimates(const fs::path& path, int64_t rows) try {
  if (!fs::exists(path)) return std::nullopt;
  const MappedFile file(path);
  std::string_view rest = file.bytes();
  Estimates estimates;
  for (int64_t row = 0; row < rows; ++row) {
    const size_t end = rest.find('\n');
    if (end == rest.npos) return std::nullopt;
    const Json line = parse_json(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    const std::vector<double> values = line.at("values");
    if (row == 0) estimates.values = {rows, std::ssize(values)};
    if (std::ssize(values) != estimates.values.columns()) return std::nullopt;
    std::ranges::copy(values, estimates.values[row].begin());
    if (line.contains("list")) {
      estimates.lists.resize(rows);
      line["list"].get_to(estimates.lists[row]);
    }
    if (!line.contains("spans")) continue;
    estimates.spans.resize(rows);
    for (const Json& span : line["spans"]) {
      estimates.spans[row].push_back({span.at(0), span.at(1), span.at(2)});
    }
  }
  return rest.empty() ? std::optional(std::move(estimates)) : std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

Span& find_or_add(std::vector<Span>& spans, const Span& span) {
  const auto same = std::ranges::find_if(
      spans, [&](const Span& other) { return other.begin == span.begin && other.end == span.end; });
  return same != spans.end() ? *same : spans.emplace_back(span);
}

void rank(std::vector<Span>& spans) {
  std::ranges::sort(spans, {}, [](const Span& span) {
    return std::tuple(-span.probability, span.begin, span.end);
  });
}

}  // namespace octavo
