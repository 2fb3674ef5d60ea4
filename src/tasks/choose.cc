#include "tasks/choose.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/strings.h"
#include "data/limits.h"
#include "data/usual_names.h"
#include "tasks/answers.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

using Labels = std::vector<std::string>;

bool is_fraction(const std::string& label) {
  const auto value = parse_score(label);
  return value && *value != std::floor(*value);
}

bool is_soft(const Labels& distinct) {
  return std::ranges::any_of(distinct, is_fraction) && std::ranges::all_of(distinct, is_share);
}

bool is_list(std::string_view label) {
  return parse_list(label).size() > 1 || (label.starts_with('[') && label.ends_with(']'));
}

Labels listed_labels(std::span<const std::string> lists) {
  Labels all;
  for (const std::string& list : lists) {
    std::ranges::move(parse_list(list), std::back_inserter(all));
  }
  return all;
}

std::string label_column(const Dataset& data) {
  return fmt::format("the column {} of {}", quote(data.columns.label[0]), data.name);
}

// Among numbers, a word such as NA is no class. Nor is any word among very many scores.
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

// Lists keep their commas, and numbers get points.
Labels labels_to_judge(const Dataset& train, bool is_exact) {
  Spellings spellings = spellings_in(train.labels);
  if (!is_exact) spellings = without_missing(std::move(spellings));
  const bool are_decimal = has_decimal_commas(spellings);
  Spellings plain;
  Labels lists;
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
      : train_(train), distinct_(labels_to_judge(train, is_exact)) {}

  Choice operator()() const {
    if (const auto list = std::ranges::find_if(distinct_, is_list); list != distinct_.end()) {
      return of_lists(*list);
    }
    if (!distinct_.empty() && all([](auto& label) { return parse_number(label); })) {
      return of_numbers();
    }
    if (train_.labels.value_count() == train_.rows() && train_.rows() > 50) {
      ask("another value in every row",
          "choose the column with --label, or pass --task classify if it is the right one");
    }
    return {TaskKind::kClassify, holds("words")};
  }

 private:
  template <class Test>
  bool all(Test test) const {
    return std::ranges::all_of(distinct_,
                               [&](auto& label) { return static_cast<bool>(test(label)); });
  }

  Choice of_lists(const std::string& example) const {
    const std::string lists = "lists such as " + quote(example);
    if (all(parse_score)) {
      ask(lists + ", or else numbers with a decimal comma",
          "pass --task multilabel for lists, or --task regress for numbers");
    }
    if (length_of_marks(train_)) {
      return {TaskKind::kMultilabel, holds("marks such as " + quote(example))};
    }
    const Labels items = listed_labels(distinct_);
    const bool has_brackets = all([](auto& label) { return label.starts_with('['); });
    Spellings counts;
    for (const std::string& item : items) ++counts[item];
    if (!has_brackets && counts.size() == items.size()) {
      return {TaskKind::kClassify, holds("words, and no part of one occurs in another")};
    }
    const bool stands_alone =
        std::ranges::any_of(distinct_, [&](const std::string& label) { return counts[label] > 1; });
    if (!has_brackets && !stands_alone) {
      ask(lists + ", or else names with several parts",
          "pass --task multilabel for lists, or --task classify for names");
    }
    return {TaskKind::kMultilabel, holds(lists)};
  }

  Choice of_numbers() const {
    if (is_soft(distinct_)) {
      ask("fractions from 0 to 1",
          "pass --task classify if each is the probability of one class, or --task regress if it "
          "is a score");
    }
    const std::string range = fmt::format("from {} to {}", distinct_.front(), distinct_.back());
    if (std::ranges::any_of(distinct_, is_fraction)) {
      return {TaskKind::kRegress, holds("fractions " + range)};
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
    return {TaskKind::kClassify, holds(numbers)};
  }

  std::string holds(std::string_view what) const {
    return fmt::format("{} holds {}", quote(train_.columns.label[0]), what);
  }

  [[noreturn]] void ask(std::string_view what, std::string_view cure) const {
    throw UnclearTask("the task is not clear: {} holds {}\n{}", label_column(train_), what, cure);
  }

  const Dataset& train_;
  Labels distinct_;
};

// Tells of spellings that are taken as one.
Labels merged_labels(const Spellings& spellings, const Dataset& train, bool is_exact,
                     const Events& events) {
  Labels labels = distinct_labels(spellings, is_exact);
  if (labels.size() > kMostClasses) {
    throw InputError(
        "{} has more than the limit of {} classes\nchoose the column with --label, or pass --task "
        "regress for amounts",
        label_column(train), with_commas(kMostClasses));
  }
  const std::set<std::string> kept(labels.begin(), labels.end());
  for (const std::string& spelling : distinct_labels(spellings, /*is_exact=*/true)) {
    if (kept.contains(spelling)) continue;
    events.note(fmt::format("the label {} is read as {}; --exact-labels keeps such spellings apart",
                            quote(spelling), quote(labels[*LabelIndex(labels).find(spelling)])));
    break;
  }
  return labels;
}

// The column's own classes keep their order, so that a model's outputs have the data set's numbers.
Labels as_declared(const Labels& found, const Dataset& train) {
  Spellings spellings;
  for (const std::string& name : train.classes) ++spellings[std::string(trim(name))];
  const LabelIndex declared(train.classes);
  const bool fits =
      distinct_labels(spellings, /*is_exact=*/true).size() == train.classes.size() &&
      std::ranges::all_of(found, [&](auto& label) { return declared.find(label).has_value(); });
  return fits ? train.classes : found;
}

Labels find_classes(const Dataset& train, bool is_exact, const Events& events) {
  require_one_label_column(train, TaskKind::kClassify);
  Spellings spellings = spellings_in(train.labels);
  if (!is_exact) spellings = without_missing(std::move(spellings));
  if (is_soft(distinct_labels(spellings, /*is_exact=*/true))) return {"0", "1"};
  Labels classes = merged_labels(spellings, train, is_exact, events);
  if (classes.empty()) {
    throw UnclearTask("{} has no labels\nchoose the column with --label", label_column(train));
  }
  if (classes.size() < 2) {
    throw UnclearTask(
        "{} has a single class, {}\nadd examples of another class, or choose the column with "
        "--label",
        label_column(train), quote(classes.at(0)));
  }
  return as_declared(classes, train);
}

Labels find_multiple_labels(const Dataset& train, bool is_exact, const Events& events) {
  const auto is_one_label = [&] {
    return train.labels.all_of(is_share) && (train.labels.all_of(std::not_fn(is_list)) ||
                                             has_decimal_commas(spellings_in(train.labels)));
  };
  if (train.columns.label.size() > 1 || is_one_label()) return train.columns.label;
  Spellings items;
  if (const auto length = length_of_marks(train)) {
    while (items.size() < *length) items.emplace(std::to_string(items.size()), 1);
  } else {
    const bool are_spaced = train.labels.all_of(std::not_fn(is_list));  // What else could separate?
    train.labels.all_of([&](std::string_view list) {
      for (const std::string& item : are_spaced ? split_at(list, " ") : parse_list(list))
        ++items[item];
      return items.size() <= 2 * kMostClasses;
    });
  }
  Labels labels = merged_labels(items, train, is_exact, events);
  if (labels.empty()) {
    throw UnclearTask("{} has no labels\nchoose the column with --label", label_column(train));
  }
  return as_declared(labels, train);
}

void check_answers(Dataset& train, const Events& events) {
  BadRows bad(train);
  int64_t repaired = 0, without_start = 0;
  for (int64_t row = 0; row < train.rows(); ++row) {
    const std::vector<Answer> answers = read_answers(train, row, &bad);
    if (answers.empty()) continue;
    const auto found = locate(answers[0], train.contexts[row]);
    if (!found) {
      bad.add(row,
              "the answer {} is not in its context\n"
              "correct the question; for answers that are not excerpts, pass --task classify",
              quote(answers[0].text));
      continue;
    }
    if (found->is_repaired) ++repaired;
    if (!answers[0].start) ++without_start;
  }
  bad.settle(train, events);
  if (without_start > 0) {
    events.note(fmt::format("{}: took {} with no answer_start at the first occurrence", train.name,
                            counted(without_start, "answer")));
  }
  if (repaired > 0) {
    events.note(fmt::format("{}: moved {} from a wrong answer_start to the nearest occurrence",
                            train.name, counted(repaired, "answer")));
  }
}

}  // namespace

Choice infer_task(const Dataset& train, bool has_exact_labels) {
  if (train.form == Form::kQuestion) {
    return {TaskKind::kQa, "the file has questions, contexts and answers"};
  }
  if (train.columns.label.size() > 1) {
    return {TaskKind::kMultilabel, "there are several label columns"};
  }
  const LabelIndex declared(train.classes);
  if (!train.classes.empty() && train.labels.all_of([&](std::string_view label) {
        return label.empty() || declared.find(label);
      })) {
    return {TaskKind::kClassify, quote(train.columns.label[0]) + " declares its classes"};
  }
  return Judge(train, has_exact_labels)();
}

TaskSpec describe_task(TaskKind kind, Dataset& train, bool has_exact_labels, const Events& events) {
  TaskSpec spec{.kind = kind};
  if (kind == TaskKind::kClassify) spec.labels = find_classes(train, has_exact_labels, events);
  if (kind == TaskKind::kMultilabel)
    spec.labels = find_multiple_labels(train, has_exact_labels, events);
  if (kind == TaskKind::kQa) {
    check_answers(train, events);
    const int64_t unanswerable = count_unanswerable(train);
    if (unanswerable == train.rows()) {
      throw UnclearTask(
          "{} has no answers\nchoose the column with --label, or train on another file",
          label_column(train));
    }
    if (unanswerable > 0) spec.thresholds = {0};
  }
  if (const auto alike = look_alikes(spec.labels)) {
    events.note(fmt::format("{} and {} are two classes; spell them alike if they are one",
                            quote(alike->first), quote(alike->second)));
  }
  return spec;
}

size_t positive_class(const TaskSpec& spec, const std::string& wanted) {
  const LabelIndex index(spec.labels);
  if (wanted.empty()) return spec.is_binary() && index.find("0") ? index.find("1").value_or(1) : 1;
  if (!spec.is_binary()) {
    throw InputError("--positive-label needs a task with two classes\nleave it out");
  }
  if (const auto found = index.find(wanted)) return *found;
  throw InputError("--positive-label {} is not a class\nchoose one of {}", quote(wanted),
                   quote_some(spec.labels));
}

}  // namespace octavo
