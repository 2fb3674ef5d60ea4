#include "data/column_finder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "base/strings.h"
#include "table/json_records.h"
#include "table/usual_names.h"

namespace octavo {

Column ColumnFinder::find(std::string_view flag, const std::string& given,
                          const std::string& preferred, const Names& usual) const {
  if (!given.empty()) {
    if (const Column column = named(given, flag)) return column;
    const double number = parse_number(given).value_or(0);
    if (number >= 1 && number <= static_cast<double>(header_.size()) &&
        number == std::floor(number)) {
      return static_cast<size_t>(number) - 1;
    }
    fail("has no column " + quote(given), flag);
  }
  for (const std::string& name : concat({{preferred}, usual})) {
    if (const Column column = named(name, flag)) return column;
  }
  return std::nullopt;
}

std::vector<Column> ColumnFinder::all(const Names& names, std::string_view flag) const {
  std::vector<Column> columns;
  for (const std::string& name : names) columns.push_back(named(name, flag));
  if (std::ranges::count(columns, Column()) > 0) columns.clear();
  return columns;
}

std::vector<Column> ColumnFinder::usual_pair() const {
  for (const Names& names : kPairNames) {
    if (std::vector<Column> pair = all(names, "--text-pair"); !pair.empty()) return pair;
  }
  return {};
}

std::vector<Column> ColumnFinder::listed(const std::string& list, std::string_view flag) const {
  if (const Column column = named(list, flag)) return {column};
  std::vector<Column> columns;
  for (const std::string& name : split_at(list, ",")) columns.push_back(find(flag, name));
  return columns;
}

// Without an index, to which pandas gives no name, or "Unnamed: 0" once it has read it back.
std::vector<size_t> ColumnFinder::without_role(const std::vector<Column>& taken) const {
  std::vector<size_t> others;
  for (size_t i = 0; i < header_.size(); ++i) {
    const bool is_index = trim(header_[i]).empty() || header_[i].starts_with("Unnamed: ");
    if (!is_index && std::ranges::count(taken, Column(i)) == 0) others.push_back(i);
  }
  if (std::ranges::count(header_, "annotation_id") + std::ranges::count(header_, "lead_time") > 0) {
    std::erase_if(others,
                  [&](size_t i) { return std::ranges::count(kBookkeepingNames, header_[i]) > 0; });
  }
  return others;
}

std::vector<Column> ColumnFinder::annotations() const {
  std::vector<Column> columns;
  for (size_t i = 0; i < header_.size(); ++i) {
    if (header_[i].starts_with(kAnnotationPrefix)) columns.emplace_back(i);
  }
  return columns;
}

Column ColumnFinder::only_other(const std::vector<Column>& taken) const {
  const std::vector<size_t> others = without_role(taken);
  return others.size() == 1 ? Column(others[0]) : std::nullopt;
}

std::vector<size_t> ColumnFinder::of_marks() const {
  if (table_.sample().empty()) return {};
  std::vector<size_t> columns = without_role({});
  std::erase_if(columns, [&](size_t column) {
    return !std::ranges::all_of(table_.sample(), [&](const Fields& row) {
      const auto value = parse_score(trim(row[column]));
      return value >= 0 && value <= 1;
    });
  });
  return columns;
}

std::vector<size_t> ColumnFinder::sampled_bytes() const {
  std::vector<size_t> bytes(header_.size());
  for (const Fields& row : table_.sample()) {
    for (size_t i = 0; i < row.size(); ++i) bytes[i] += row[i].size();
  }
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = holds_ids(i) ? 0 : bytes[i];
  return bytes;
}

size_t ColumnFinder::wordiest() const {
  const std::vector<size_t> bytes = sampled_bytes();
  return std::ranges::max_element(bytes) - bytes.begin();
}

bool ColumnFinder::holds_ids(size_t column) const {
  constexpr size_t kLeastRows = 3, kLongest = 64;
  const auto is_id = [](std::string_view value) {
    const auto fits = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '+';
    };
    return value.size() <= kLongest && std::ranges::all_of(value, fits) &&
           value.find_first_of("0123456789") != value.npos;
  };
  std::set<std::string_view> ids;
  size_t rows = 0;
  for (const Fields& row : table_.sample()) {
    if (!is_id(trim(row[column]))) continue;
    ids.insert(row[column]);
    ++rows;
  }
  return ids.size() >= kLeastRows && 10 * rows >= 9 * table_.sample().size() &&
         2 * ids.size() > rows;
}

bool ColumnFinder::has_few_values(size_t column) const {
  std::set<std::string_view> values;
  for (const Fields& row : table_.sample()) values.insert(row[column]);
  return 10 * values.size() <= table_.sample().size();
}

Column ColumnFinder::only_prose() const {
  constexpr size_t kShortSentence = 15;
  const std::vector<size_t> bytes = sampled_bytes();
  const size_t column = wordiest();
  const auto is_rival = [&](size_t other) { return 5 * other > 2 * bytes[column]; };
  const auto has_words = [&](const Fields& row) {
    return std::ranges::any_of(trim(row[column]),
                               [](unsigned char c) { return c == ' ' || c > 127; });
  };
  const bool is_prose = bytes[column] > kShortSentence * table_.sample().size() &&
                        std::ranges::any_of(table_.sample(), has_words);
  return is_prose && std::ranges::count_if(bytes, is_rival) == 1 ? Column(column) : std::nullopt;
}

Column ColumnFinder::only_label(const std::vector<Column>& taken) const {
  std::vector<size_t> columns = without_role(taken);
  std::erase_if(columns, [&](size_t column) {
    std::set<std::string_view> values;
    bool has_fractions = false;
    for (const Fields& row : table_.sample()) {
      values.insert(trim(row[column]));
      const double number = parse_score(trim(row[column])).value_or(0);
      has_fractions |= number != std::floor(number);
    }
    return values.size() < 2 || (!has_fractions && 2 * values.size() > table_.sample().size());
  });
  return columns.size() == 1 ? Column(columns[0]) : std::nullopt;
}

void ColumnFinder::fail(std::string_view cause, std::string_view flag) const {
  throw UnclearColumns(
      "{} {}\nits columns are {}\nchoose one with {} NAME, or by its number from 1",
      table_.path().string(), cause, quote_some(header_), flag);
}

// The column spelled exactly so, or else so but for case and outer spaces. One without a name has
// its number for it.
Column ColumnFinder::named(std::string_view name, std::string_view flag) const {
  if (name.empty()) return std::nullopt;
  for (const bool exactly : {true, false}) {
    const auto matches = [&](std::string_view other) {
      return exactly ? other == name : folded(other) == folded(name);
    };
    const auto count = std::ranges::count_if(header_, matches);
    if (count > 1) fail(fmt::format("has {} columns named {}", count, quote(name)), flag);
    if (count == 1) return std::ranges::find_if(header_, matches) - header_.begin();
  }
  for (size_t i = 0; i < header_.size(); ++i) {
    if (header_[i].empty() && name == std::to_string(i + 1)) return i;
    // Label Studio's columns go by their own names too.
    const std::string_view prefix = flag == "--label" ? kAnnotationPrefix : kDataPrefix;
    if (header_[i].starts_with(prefix) &&
        folded(header_[i].substr(prefix.size())) == folded(name)) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace octavo
