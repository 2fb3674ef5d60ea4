#include "table/dialect.h"

#include <map>

namespace octavo {
namespace {

// Or a list that begins with one.
bool is_number(std::string_view field) {
  return parse_number(trim(field).substr(0, trim(field).find(','))).has_value();
}

bool is_sentence(std::string_view field) {
  field = trim(field);
  const auto spaces = std::ranges::count(field, ' ');
  // These are the first bytes of kana and of Chinese characters, which take no spaces.
  const auto ideographs =
      std::ranges::count_if(field, [](unsigned char c) { return c >= 0xe3 && c <= 0xe9; });
  return spaces > 2 || ideographs > 7 || (spaces > 0 && field.ends_with('!'));
}

// How often a column has each value, but for those that are empty.
class Tally {
 public:
  Tally(std::span<const Fields> rows, size_t column) {
    for (const Fields& row : rows) {
      if (trim(row[column]).empty()) continue;
      ++counts_[folded(row[column])];
      ++total_;
    }
  }

  bool has(const std::string& field) const { return counts_.contains(folded(field)); }
  bool has_few_values() const { return total_ > 0 && 2 * counts_.size() <= total_; }

  bool has_only_numbers() const {
    return total_ > 0 && std::ranges::all_of(counts_, [](auto& it) { return is_number(it.first); });
  }

  // Whether one more row would all but surely have a value that is there already.
  bool is_complete() const {
    constexpr size_t kEnoughRows = 30;
    return total_ >= kEnoughRows &&
           std::ranges::all_of(counts_, [](auto& it) { return it.second > 1; });
  }

 private:
  std::map<std::string, size_t> counts_;
  size_t total_ = 0;
};

// What the fields of a first row show.
struct Clues {
  Clues(const Fields& first, std::span<const Fields> below, const Names& expected) {
    for (size_t i = 0; i < first.size(); ++i) {
      const std::string& field = first[i];
      if (trim(field).empty()) continue;
      const Tally column(below, i);
      if (column.has(field)) {
        ++recurring;
      } else if (count_known_names({field}, expected) > 0) {
        ++names;
        if (column.has_only_numbers()) ++words_over_numbers;
      } else if (is_number(field) || marks_missing(trim(field))) {
        ++numbers;
      } else if (column.has_only_numbers()) {
        ++words_over_numbers;
      } else if (column.is_complete()) {
        ++strangers;
      } else if (is_sentence(field) && !column.has_few_values()) {
        ++sentences;
      }
    }
  }

  int recurring = 0, names = 0, numbers = 0, words_over_numbers = 0, strangers = 0, sentences = 0;
};

// pandas numbers the columns that have no names, and gives its index none.
bool is_numbering(const Fields& first) {
  int next = 0;
  return std::all_of(first.begin() + (first.size() > 1 && first[0].empty() ? 1 : 0), first.end(),
                     [&](const std::string& name) { return name == std::to_string(next++); });
}

// Such as "tweet_text" or "Review Text".
bool could_be_name(const std::string& field) {
  const Names words = split_at(field, " ");
  const bool is_plain = std::ranges::all_of(
      field, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ' '; });
  return is_plain && !is_number(field) &&
         (words.size() < 2 || (words.size() == 2 && count_known_names(words, {}) > 0));
}

// A list often has no header, and a short text is much like a name.
FirstRow judge_first_line(const Fields& first, std::span<const Fields> below,
                          const Names& expected) {
  if (count_known_names(first, expected) > 0) return FirstRow::kHeader;
  const auto is_name = [](const Fields& row) { return could_be_name(row[0]); };
  return is_name(first) && !std::ranges::all_of(below, is_name) ? FirstRow::kLikelyHeader
                                                                : FirstRow::kExample;
}

}  // namespace

FirstRow judge_first_row(const Fields& first, std::span<const Fields> below,
                         const Names& expected) {
  if (is_numbering(first) || count_known_names(first, expected) > 1) return FirstRow::kHeader;
  // Alone, these names may well be labels.
  const auto has = [&](const Names& names) { return count_expected_names(first, names) > 0; };
  if ((has(kPromptNames) && has(kRightChoiceNames)) || (has(kAnchorNames) && has({"positive"}))) {
    return FirstRow::kHeader;
  }
  if (first.size() == 1) return judge_first_line(first, below, expected);
  const Clues clues(first, below, expected);
  if (clues.names > 0 && clues.sentences == 0) return FirstRow::kHeader;
  if (clues.recurring > 0) return FirstRow::kExample;
  if (clues.words_over_numbers > 0) return FirstRow::kHeader;
  if (clues.strangers > 0) return clues.sentences > 0 ? FirstRow::kUnclear : FirstRow::kHeader;
  if (clues.names > 0 && count_expected_names(first, expected) > 0) return FirstRow::kHeader;
  return clues.sentences + clues.numbers > 0 ? FirstRow::kExample : FirstRow::kLikelyHeader;
}

bool looks_like_value(const std::string& field) { return is_sentence(field) || is_number(field); }

bool recurs(const Fields& row, std::span<const Fields> below) {
  return std::ranges::any_of(below, [&](const Fields& other) {
    for (size_t i = 0; i < std::min(row.size(), other.size()); ++i) {
      if (!trim(row[i]).empty() && row[i] == other[i]) return true;
    }
    return false;
  });
}

bool has_column_of_labels(std::span<const Fields> rows) {
  for (size_t i = 0; !rows.empty() && i < rows[0].size(); ++i) {
    const Tally column(rows, i);
    if (column.has_few_values() || column.has_only_numbers()) return true;
  }
  return false;
}

}  // namespace octavo
