// Works out the task from the training data's labels.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/table.h"

namespace octavo {
namespace {

Names listed_labels(std::span<const std::string> lists) {
  Names all;
  for (const std::string& list : lists) {
    std::ranges::move(parse_list(list), std::back_inserter(all));
  }
  return all;
}

// Lists keep their commas, and numbers get points.
Names labels_to_judge(Spellings spellings, bool is_exact) {
  const auto has_one = [](const auto& entry) {
    const auto items = structured_list(entry.first);
    return !items || items->size() == 1;
  };
  if (std::ranges::all_of(spellings, has_one)) spellings = with_sole_items(spellings);
  if (!is_exact) spellings = without_missing(std::move(spellings));
  const bool are_decimal = has_decimal_commas(spellings);
  Spellings plain;
  Names lists;
  for (const auto& [spelling, rows] : spellings) {
    std::string label = spelling;
    if (are_decimal) std::ranges::replace(label, ',', '.');
    if (is_list(label)) {
      lists.push_back(label);
    } else {
      plain[label] += rows;
    }
  }
  return concat({distinct_labels(plain, is_exact), lists});
}

class Judge {
 public:
  Judge(const Dataset& train, bool is_exact)
      : train_(train),
        spellings_(spellings_in(train.labels)),
        distinct_(labels_to_judge(spellings_, is_exact)) {}

  InferredTask operator()() const {
    if (has_lists_of_one()) return of_single_labels();
    const Hashes hashes = role_of_hashes(spellings_);
    if (hashes == Hashes::kJoin) {
      return {&kMultilabel, holds("lists that are joined by #")};
    }
    if (hashes == Hashes::kUnclear) {
      ask("lists that are joined by #, or else names with a #",
          "pass --task multilabel for lists, or --task classify for names");
    }
    if (const auto list = std::ranges::find_if(distinct_, is_list); list != distinct_.end()) {
      return of_lists(*list);
    }
    return of_single_labels();
  }

 private:
  // Beside empty ones they could be either.
  bool has_lists_of_one() const {
    int64_t sizes[3] = {};
    for (const auto& [label, rows] : spellings_) {
      if (const auto items = structured_list(label)) ++sizes[std::min<size_t>(2, items->size())];
    }
    if (sizes[2] > 0 || sizes[1] < 2) return false;
    if (sizes[0] > 0) {
      ask("lists of one label, and empty ones",
          "pass --task multilabel if a text may have no label, or --task classify to leave out "
          "those rows as not labelled yet");
    }
    return true;
  }

  InferredTask of_single_labels() const {
    if (!distinct_.empty() && all([](auto& label) { return parse_number(label); })) {
      return of_numbers();
    }
    if (train_.labels.value_count() == train_.rows() && train_.rows() > 50) {
      ask("another value in every row",
          "choose the column with --label, or pass --task classify if it is the right one");
    }
    return {&kClassify, holds("words")};
  }

  template <class Test>
  bool all(Test test) const {
    return std::ranges::all_of(distinct_,
                               [&](auto& label) { return static_cast<bool>(test(label)); });
  }

  InferredTask of_lists(const std::string& example) const {
    const std::string lists = "lists such as " + quote(example);
    if (all(parse_score)) {
      ask(lists + ", or else numbers with a decimal comma",
          "pass --task multilabel for lists, or --task regress for numbers");
    }
    if (length_of_marks(train_)) {
      return {&kMultilabel, holds("marks such as " + quote(example))};
    }
    const Names items = listed_labels(distinct_);
    const bool has_brackets =
        !all([](auto& label) { return !structured_list(label); }) || all(is_bracketed);
    Spellings counts;
    for (const std::string& item : items) ++counts[item];
    if (!has_brackets && counts.size() == items.size()) {
      return {&kClassify, holds("words")};
    }
    const bool stands_alone =
        std::ranges::any_of(distinct_, [&](const std::string& label) { return counts[label] > 1; });
    if (!has_brackets && !stands_alone) {
      ask(lists + ", or else names with several parts",
          "pass --task multilabel for lists, or --task classify for names");
    }
    return {&kMultilabel, holds(lists)};
  }

  InferredTask of_numbers() const {
    if (is_soft(distinct_)) {
      ask("fractions from 0 to 1",
          "pass --task classify if each is the probability of one class, or --task regress if it "
          "is a score");
    }
    const std::string range = fmt::format("from {} to {}", distinct_.front(), distinct_.back());
    if (std::ranges::any_of(distinct_, is_fraction)) {
      return {&kRegress, holds("fractions " + range)};
    }

    constexpr int64_t kFew = 20;
    const int64_t count = std::ssize(distinct_);
    const bool counts_up = std::abs(*parse_number(distinct_[0])) <= 1 &&
                           2 * count <= train_.rows() &&
                           *parse_number(distinct_.back()) <= static_cast<double>(count);
    const std::string numbers = fmt::format("{} {}", counted(count, "whole number"), range);
    if (count > kFew && !counts_up) {
      ask(numbers,
          "pass --task regress for amounts or --task classify for classes, or choose another "
          "column with --label");
    }
    return {&kClassify, holds(numbers)};
  }

  std::string holds(std::string_view what) const {
    return fmt::format("{} holds {}", quote(train_.columns.label[0]), what);
  }

  [[noreturn]] void ask(std::string_view what, std::string_view cure) const {
    throw UnclearTask("the task is not clear: {} holds {}\n{}", label_column(train_), what, cure);
  }

  const Dataset& train_;
  Spellings spellings_;
  Names distinct_;
};

// A slip among marks of 0 and 1 must not make them numbers.
InferredTask of_several_columns(const Dataset& train) {
  int64_t others = 0;
  for (const auto& [label, cells] : spellings_in(train.labels)) {
    if (!is_share(label) && parse_score(label).value_or(-1) != -1) others += cells;
  }
  if (50 * others > train.labels.size() && others > 1) {
    return {&kRegress, "there are several label columns, with numbers beyond 0 and 1"};
  }
  bool are_shares = true;
  for (int64_t row = 0; are_shares && row < train.rows(); ++row) {
    are_shares = shares_of_classes(train, row).has_value();
  }
  return {&kMultilabel,
          are_shares
              ? "there are several label columns. Each row's add up to 1, so if they are the "
                "probabilities of classes, pass --task classify"
              : "there are several label columns"};
}

}  // namespace

InferredTask infer_task(const Dataset& train, bool has_exact_labels) {
  if (train.form == Form::kQuestion) {
    return {&kQa, "the file has questions, contexts and answers"};
  }
  if (train.form == Form::kChoices) {
    return {&kChoice, "the choices are in " + quote_some(train.columns.choices)};
  }
  if (train.form == Form::kMatches) {
    return {&kEmbed, "the file has texts that match, and no labels"};
  }
  if (train.form == Form::kWords) {
    return {&kTag, quote(train.columns.label[0]) + " labels parts of each text"};
  }
  if (train.columns.label.size() > 1) return of_several_columns(train);
  const LabelIndex declared(train.classes);
  if (!train.classes.empty() && train.labels.all_of([&](std::string_view label) {
        return label.empty() || says_no_label(label) || declared.find(label);
      })) {
    return {&kClassify, quote(train.columns.label[0]) + " declares its classes"};
  }
  return Judge(train, has_exact_labels)();
}

}  // namespace octavo
