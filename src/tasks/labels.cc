#include "tasks/labels.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "table/literal.h"
#include "table/usual_names.h"

namespace octavo {
namespace {

// The one spelling of a label: a whole number loses a fraction of zeros, as in 1.0 or 1,0. Other
// digits stay as they are, since codes such as 007 or 1.10 need not be numbers at all.
std::string canonical(std::string_view label) {
  const size_t point = label.find_first_of(".,");
  if (point == label.npos || point == 0 || !parse_score(label)) return std::string(label);
  const bool sets_off_thousands = label.substr(point) == ",000";
  const bool is_whole = label.find_first_not_of('0', point + 1) == label.npos;
  return std::string(is_whole && !sets_off_thousands ? label.substr(0, point) : label);
}

// What spellings have in common that differ in case, in spaces, in a plus sign, or in how Unicode
// composes them.
std::string loosely(std::string_view label) {
  const std::string text(label.substr(label.starts_with('+') && parse_score(label) ? 1 : 0));
  const std::unique_ptr<uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(text.c_str())), std::free);
  const std::string_view plain = folded ? reinterpret_cast<const char*>(folded.get()) : label;
  return canonical(fmt::to_string(fmt::join(split_at(plain, " \t\r\n"), " ")));
}

// What a label and a model's class have in common when they mean the same.
std::string key_of(std::string_view name) {
  if (const std::string word = ascii_lower(name); word == "true" || word == "false") {
    return word == "true" ? "1" : "0";
  }
  constexpr std::string_view kDefault = "LABEL_";
  const bool is_default = name.starts_with(kDefault) && parse_number(name.substr(kDefault.size()));
  return canonical(is_default ? name.substr(kDefault.size()) : name);
}

std::string without_fasttext_prefix(std::string_view name) {
  return canonical(name.substr(name.starts_with(kFasttextPrefix) ? kFasttextPrefix.size() : 0));
}

bool have_same_keys(const Names& a, const Names& b) {
  return std::ranges::is_permutation(a, b, {}, key_of, key_of);
}

bool are_loosely_same(const Names& a, const Names& b) {
  return !look_alikes(a) && std::ranges::is_permutation(a, b, {}, loosely, loosely);
}

bool is_number(const std::string& label) { return parse_number(label).has_value(); }

// Label Studio wraps its list in an object, and spaCy marks each name with 0 or 1.
Json list_in(const Json& object) {
  if (object.size() == 1) return object.front().is_array() ? object.front() : Json();
  Json marked = Json::array();
  for (const auto& entry : object.items()) {
    const std::optional<double> mark = parse_share(as_cell(entry.value()));
    if (mark != 0 && mark != 1) return nullptr;
    if (mark == 1) marked.push_back(entry.key());
  }
  return marked;
}

bool only_numbered(const std::vector<std::string>& names) {
  int number = 0;
  return std::ranges::all_of(
      names, [&](const std::string& name) { return key_of(name) == std::to_string(number++); });
}

}  // namespace

std::optional<double> parse_share(std::string_view label) {
  const auto value = parse_score(key_of(label));
  return value >= 0 && value <= 1 ? value : std::nullopt;
}

std::optional<Names> structured_list(std::string_view label) {
  Json list = parse_literal(label);
  if (list.is_object()) list = list_in(list);
  if (!list.is_array() || std::ranges::any_of(list, &Json::is_structured)) return std::nullopt;
  Names items;
  for (const Json& item : list) items.push_back(item.is_null() ? kNoLabel : as_cell(item));
  return items;
}

std::string sole_item(std::string_view label) {
  const std::optional<Names> items = structured_list(label);
  return items && items->size() == 1 ? std::string(trim(items->front())) : std::string(label);
}

Names split_at_hashes(std::string_view label) {
  Names parts;
  for (size_t at = 1; (at = label.find('#', at)) != label.npos && at + 1 < label.size();) {
    if (label[at - 1] == ' ' || label[at + 1] == '#') {
      ++at;
    } else {
      parts.emplace_back(label.substr(0, at));
      label.remove_prefix(std::exchange(at, 1) + 1);
    }
  }
  parts.emplace_back(label);
  return parts;
}

Names parse_list(std::string_view label) {
  if (std::optional<Names> items = structured_list(label)) return *std::move(items);
  if (!parse_literal(label).is_null()) return {std::string(label)};
  if (label.starts_with('[') && label.ends_with(']')) label = label.substr(1, label.size() - 2);
  const bool only_numbers = label.find_first_not_of("0123456789. ") == std::string_view::npos;
  return split_at(label, only_numbers ? " " : ",;|");
}

std::optional<size_t> length_of_marks(const Dataset& data) {
  const size_t length = data.labels.empty() ? 0 : parse_list(data.labels[0]).size();
  const auto is_marks = [&](std::string_view label) {
    const std::vector<std::string> items = parse_list(label);
    return items.size() == length && std::ranges::all_of(items, is_share);
  };
  return length > 1 && data.labels.all_of(is_marks) ? std::optional(length) : std::nullopt;
}

void require_one_label_column(const Dataset& data, const TaskInfo& task) {
  if (data.columns.label.size() == 1) return;
  throw InputError("the task {} takes one label column, not {}\nname one with --label", task.name,
                   quote_some(data.columns.label));
}

Spellings spellings_in(const TextColumn& labels) {
  std::vector<int64_t> rows(std::min(labels.value_count(), TextColumn::kSurelyDistinct));
  for (int64_t row = 0; row < labels.size(); ++row) {
    if (const size_t code = labels.code(row); code < rows.size()) ++rows[code];
  }
  Spellings spellings;
  for (int32_t code = 0; code < std::ssize(rows); ++code) {
    spellings[std::string(labels.value(code))] += rows[code];
  }
  spellings.erase("");
  return spellings;
}

std::vector<std::string> distinct_labels(const Spellings& spellings, bool is_exact) {
  std::map<std::string, std::pair<int64_t, std::string>> commonest;
  for (const auto& [spelling, rows] : spellings) {
    auto& best = commonest[is_exact ? canonical(spelling) : loosely(spelling)];
    best = std::max(best, {rows, canonical(spelling)});
  }
  std::vector<std::string> sorted;
  for (const auto& [key, best] : commonest) sorted.push_back(best.second);
  std::ranges::sort(sorted);
  if (std::ranges::all_of(sorted, is_number)) std::ranges::stable_sort(sorted, {}, parse_number);
  return sorted;
}

LabelIndex::LabelIndex(const std::vector<std::string>& labels)
    : listed_(quote_some(labels)), are_numbers_(std::ranges::all_of(labels, is_number, key_of)) {
  for (const auto spelled : {canonical, key_of, loosely, without_fasttext_prefix}) {
    for (size_t i = 0; i < labels.size(); ++i) index_.emplace(spelled(labels[i]), i);
  }
}

std::optional<size_t> LabelIndex::find(std::string_view label) const {
  auto found = index_.find(canonical(label));
  if (found == index_.end()) found = index_.find(loosely(label));
  return found != index_.end() ? std::optional(found->second) : std::nullopt;
}

void LabelIndex::report(std::string_view label, int64_t row, BadRows& bad) const {
  if (label.empty()) return report_empty_label(row, bad);
  const bool is_minus_one = canonical(label) == "-1" && find("0");
  if (is_minus_one || (are_numbers_ ? marks_missing(label) : says_no_label(label))) {
    return bad.add_unlabelled(row);
  }
  bad.add(row,
          "the label {} is not one that the model is trained on\nthose are {}\n"
          "correct the row, or train with examples of that label",
          quote(label), listed_);
}

bool says_no_label(std::string_view label) {
  return label == kNoLabel || ascii_lower(label) == "nan";
}

void report_empty_label(int64_t row, BadRows& bad) {
  bad.add(row, "the label is empty\nfill it in");
}

bool same_labels(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return have_same_keys(a, b) || are_loosely_same(a, b);
}

bool differ_in_case_alone(const Names& a, const Names& b) {
  return !have_same_keys(a, b) && are_loosely_same(a, b);
}

std::optional<std::vector<std::string>> match_head(std::vector<std::string> labels,
                                                   const std::vector<std::string>& outputs) {
  if (same_labels(labels, outputs)) {
    const LabelIndex index(outputs);
    std::ranges::sort(labels, {}, [&](const std::string& name) {
      return index.find(name).value_or(index.find(key_of(name)).value_or(0));
    });
    return labels;
  }
  const bool is_numbered = only_numbered(labels) || only_numbered(outputs);
  return labels.size() == outputs.size() && is_numbered ? std::optional(labels) : std::nullopt;
}

std::vector<size_t> places_of_columns(const Dataset& data, const Names& outputs) {
  const Names& names = data.columns.label;
  const auto in_order = match_head(names, outputs);
  if (!in_order) {
    throw InputError(
        "{} has the label columns {}\nthe model is trained on {}\nname those with --label",
        data.name, quote_some(names), quote_some(outputs));
  }
  std::vector<size_t> places;
  for (const std::string& name : names) {
    places.push_back(std::ranges::find(*in_order, name) - in_order->begin());
  }
  return places;
}

std::optional<std::vector<std::string>> numbered_instead(const Dataset& data,
                                                         const std::vector<std::string>& labels) {
  const auto has_numbers = [](std::string_view label) {
    return std::ranges::all_of(parse_list(label), is_number);
  };
  if (data.columns.label.size() != 1 || labels.size() < 2 ||
      std::ranges::any_of(labels, is_number, key_of) || !data.labels.all_of(has_numbers)) {
    return std::nullopt;
  }
  std::vector<std::string> numbers;
  for (size_t i = 0; i < labels.size(); ++i) numbers.push_back(std::to_string(i));
  return numbers;
}

std::optional<std::pair<std::string, std::string>> look_alikes(
    const std::vector<std::string>& labels) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : labels) {
    std::string bare = ascii_lower(name);
    std::erase(bare, '"');
    if (bare.ends_with('.')) bare.pop_back();
    const auto [first, is_new] = seen.emplace(bare, name);
    if (!is_new) return std::pair(first->second, name);
  }
  return std::nullopt;
}

}  // namespace octavo
