// How labels are spelled, and when two spellings mean the same.
#pragma once

#include <map>

#include "data/bad_rows.h"
#include "tasks/task_spec.h"

namespace octavo {

// A number from 0 to 1. "true" and "LABEL_1" are 1.
std::optional<double> parse_share(std::string_view label);
inline bool is_share(std::string_view label) { return parse_share(label).has_value(); }
// The items of a cell such as ["a", "b"], ('a', 'b'), {"choices": ["a"]} or {"a": 1, "b": 0}.
std::optional<Names> structured_list(std::string_view label);
// The same, or else the labels in "a, b", "a;b", "a|b" or "1 2".
Names parse_list(std::string_view label);
// The label itself, unless it is a structured list of one.
std::string sole_item(std::string_view label);
// As doccano joins labels: "C##web" gives "C#" and "web".
Names split_at_hashes(std::string_view label);
// Whether it is "-" or "nan", which even among words are seldom a class.
bool says_no_label(std::string_view label);

// The length of the lists, if every row has one such as [0, 1, 0] that marks labels by their place.
std::optional<size_t> length_of_marks(const Dataset& data);

void require_one_label_column(const Dataset& data, const TaskInfo& task);

// How many rows have each spelling of a label.
using Spellings = std::map<std::string, int64_t>;

// Without the empty one. Where nearly every row has its own, those of the first rows.
Spellings spellings_in(const TextColumn& labels);

// The distinct labels: by value if all are numbers, else alphabetically. 1 and 1.0 are one. Unless
// `is_exact`, so are those that differ in case or spaces, under their commonest spelling.
std::vector<std::string> distinct_labels(const Spellings& spellings, bool is_exact);

// Finds a label among a head's, as it is spelled or else in any case. A number also finds
// transformers' default name, as 0 does LABEL_0.
class LabelIndex {
 public:
  explicit LabelIndex(const std::vector<std::string>& labels);

  std::optional<size_t> find(std::string_view label) const;
  // For a label that it does not find.
  void report(std::string_view label, int64_t row, BadRows& bad) const;

 private:
  std::string listed_;
  bool are_numbers_;
  std::map<std::string, size_t> index_;
};

void report_empty_label(int64_t row, BadRows& bad);

bool same_labels(const std::vector<std::string>& a, const std::vector<std::string>& b);
bool differ_in_case_alone(const Names& a, const Names& b);

// `labels` in the order of a head's `outputs`, if that head can go on learning them: both have the
// same names, or one side only numbers its labels from 0.
std::optional<std::vector<std::string>> match_head(std::vector<std::string> labels,
                                                   const std::vector<std::string>& outputs);

// The output for each label column of `data`. A head that only numbers its outputs takes them in
// order. It refuses other columns.
std::vector<size_t> places_of_columns(const Dataset& data, const Names& outputs);

// "0", "1" and so on, if `data` gives only numbers in one column, where `labels` are words.
std::optional<std::vector<std::string>> numbered_instead(const Dataset& data,
                                                         const std::vector<std::string>& labels);

// Two labels that differ only in case, in quotes or in a full stop, if there are any.
std::optional<std::pair<std::string, std::string>> look_alikes(
    const std::vector<std::string>& labels);

// The endings of a row of multiple choice.
inline Names choices_of(const Dataset& data, int64_t row) {
  return structured_list(data.contexts[row]).value_or(Names());
}

}  // namespace octavo
