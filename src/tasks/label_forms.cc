#include "tasks/label_forms.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/strings.h"
#include "data/worded_text.h"
#include "table/literal.h"
#include "table/usual_names.h"

namespace octavo {
namespace {

[[noreturn]] void refuse_tags(const Dataset& data, std::string_view what) {
  throw UnclearTask(
      "{} holds {}\npass --task tag, or to classify whole texts choose a column of their labels "
      "with --label",
      label_column(data), what);
}

// Beside just 0 and 1 it may be a sentiment, so there it must be rarer still.
void drop_rare_minus_one(Spellings& numbers) {
  std::map<double, int64_t> counts;
  int64_t total = 0;
  for (const auto& [label, rows] : numbers) {
    if (is_fraction(label)) return;
    counts[*parse_score(label)] += rows;
    total += rows;
  }
  if (counts.size() < 3 || counts.begin()->first != -1 || !counts.contains(0)) return;
  const int64_t own = counts.extract(-1).mapped();
  const int64_t most =
      counts.size() > 2
          ? total / 10
          : std::min({std::max<int64_t>(3, total / 50), total / 20, counts[0] / 4, counts[1] / 4});
  if (own > most) return;
  std::erase_if(numbers, [](const auto& entry) { return parse_score(entry.first) == -1; });
}

}  // namespace

bool is_fraction(const std::string& label) {
  const auto value = parse_score(label);
  return value && *value != std::floor(*value);
}

bool is_soft(const Names& distinct) {
  return std::ranges::any_of(distinct, is_fraction) && std::ranges::all_of(distinct, is_share);
}

std::optional<std::vector<double>> shares_of_classes(const Dataset& data, int64_t row) {
  std::vector<double> shares;
  double sum = 0;
  for (size_t c = 0; c < data.columns.label.size(); ++c) {
    sum += shares.emplace_back(parse_share(data.label(row, c)).value_or(NAN));
  }
  // Each may have been rounded to two digits.
  const double slack = std::min(0.1, 0.005 * static_cast<double>(shares.size() + 1));
  if (!(std::abs(sum - 1) <= slack)) return std::nullopt;
  for (double& share : shares) share /= sum;
  return shares;
}

bool is_list(std::string_view label) { return parse_list(label).size() > 1 || is_bracketed(label); }

bool is_bracketed(std::string_view label) {
  return (label.starts_with('[') && label.ends_with(']')) || structured_list(label);
}

void refuse_other_structures(const Dataset& data) {
  if (has_window_examples(data.form) || is_grouped(data.form) || data.columns.label.size() != 1) {
    return;
  }
  TagClues clues;
  for (const auto& [label, rows] : spellings_in(data.labels)) {
    const Json value = parse_literal(label);
    if (value.is_null() || structured_list(label)) {
      clues.add(value.is_object() ? "" : label);
    } else if (has_span(value)) {
      refuse_tags(data, "spans such as " + quote(label));
    } else {
      throw UnclearTask(
          "{} holds structured values such as {}\nname the member that is the label, as in "
          "--label {}.NAME",
          label_column(data), quote(label), data.columns.label[0]);
    }
  }
  if (clues.are_enough()) refuse_tags(data, "a tag for each word");
}

Hashes role_of_hashes(const Spellings& spellings) {
  Spellings uses;
  for (const auto& [label, rows] : spellings) {
    if (is_list(label)) return Hashes::kInNames;
    for (const std::string& part : split_at_hashes(label)) ++uses[part];
  }
  Hashes role = Hashes::kInNames;
  for (const auto& [label, rows] : spellings) {
    const Names parts = split_at_hashes(label);
    const auto stands_alone = [&](const std::string& part) { return spellings.contains(part); };
    if (parts.size() < 2 || std::ranges::none_of(parts, stands_alone)) continue;
    if (std::ranges::all_of(parts, [&](auto& part) { return uses[part] > 1; })) {
      return Hashes::kJoin;
    }
    role = Hashes::kUnclear;
  }
  return role;
}

Spellings with_sole_items(const Spellings& spellings) {
  Spellings items;
  for (const auto& [label, rows] : spellings) items[sole_item(label)] += rows;
  return items;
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
  if ((numbers.size() > 1 && has_only_marks) || are_scores) {
    drop_rare_minus_one(numbers);
    return numbers;
  }
  Spellings words = spellings;
  std::erase_if(words, [](const auto& entry) { return says_no_label(entry.first); });
  return words.size() > 1 && !words.contains("+") ? words : spellings;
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
