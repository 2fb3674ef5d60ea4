#include "tasks/label_forms.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/strings.h"
#include "table/usual_names.h"

namespace octavo {

bool is_fraction(const std::string& label) {
  const auto value = parse_score(label);
  return value && *value != std::floor(*value);
}

bool is_soft(const Names& distinct) {
  return std::ranges::any_of(distinct, is_fraction) && std::ranges::all_of(distinct, is_share);
}

bool is_list(std::string_view label) {
  return parse_list(label).size() > 1 || (label.starts_with('[') && label.ends_with(']'));
}

std::string label_column(const Dataset& data) {
  return fmt::format("the column {} of {}", quote(data.columns.label[0]), data.name);
}

Spellings without_missing(Spellings spellings) {
  Spellings numbers = spellings;
  std::erase_if(numbers, [](const auto& entry) { return !parse_score(entry.first); });
  const bool has_only_marks = std::ranges::all_of(spellings, [&](const auto& entry) {
    return numbers.contains(entry.first) || marks_missing(entry.first);
  });
  const auto fractions = std::ranges::count_if(numbers, [](const auto& entry) {
    return entry.first.find(',') == std::string::npos && is_fraction(entry.first);
  });
  constexpr int64_t kScoresForEachWord = 10;
  const bool are_scores =
      fractions > kScoresForEachWord * (std::ssize(spellings) - std::ssize(numbers));
  return (numbers.size() > 1 && has_only_marks) || are_scores ? numbers : spellings;
}

// "2,5" may be two labels. But a list never has one twice, nor pads its numbers with zeros, nor has
// far larger ones in its second place, nor always a 0 or a 5 there.
bool has_decimal_commas(const Spellings& spellings) {
  std::set<double> wholes, fractions;
  bool is_no_list = false;
  for (const auto& [label, rows] : spellings) {
    if (!parse_score(label)) return false;
    const size_t comma = label.find(',');
    const std::string whole = label.substr(0, comma);
    wholes.insert(parse_number(whole).value_or(0));
    if (comma == label.npos) continue;
    const std::string fraction = label.substr(comma + 1);
    fractions.insert(parse_number(fraction).value_or(0));
    is_no_list |= whole == fraction || (fraction.size() > 1 && fraction[0] == '0');
  }
  if (fractions.empty()) return false;
  const size_t strangers =
      std::ranges::count_if(fractions, [&](double x) { return x > *wholes.rbegin(); });
  // The numbers of classes leave few gaps.
  const bool are_sparse = *fractions.rbegin() > 3 * static_cast<double>(wholes.size() + strangers);
  const bool are_far_larger = are_sparse && strangers > 2 && 2 * strangers > fractions.size();
  const bool are_halves =
      wholes.size() > 3 && (fractions == std::set{5.0} || fractions == std::set{0.0});
  return is_no_list || are_far_larger || are_halves;
}

}  // namespace octavo
