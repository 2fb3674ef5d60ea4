// One of several endings of a prompt. Each ending is an example with one logit, and a softmax goes
// over those of its row. A row's target is the index of the right one.
#include <algorithm>
#include <cmath>

#include "graph/fused.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"

namespace octavo {
namespace {

constexpr size_t kLetters = 26;

// From 0, for a label such as B, (b) or B.
std::optional<size_t> letter_in(std::string_view label) {
  const Names parts = split_at(ascii_lower(label), "().");
  if (parts.size() != 1 || parts[0].size() != 1 || parts[0] < "a" || parts[0] > "z") return {};
  return parts[0][0] - 'a';
}

// How labels name the choices. It is known by the name of the first: "A", "a", "0" or "1", or an
// empty one where a label is the choice's own text.
struct Naming {
  std::string first;

  bool has_letters() const { return letter_in(first).has_value(); }

  // In `scores`, choices that go by their texts are numbered.
  std::string name(size_t index) const {
    if (has_letters() && index < kLetters) return {static_cast<char>(first[0] + index)};
    return std::to_string(first == "0" || first.empty() ? index : index + 1);
  }

  // Among letters, a few rows may count from 1 instead, as they do in ARC.
  std::optional<size_t> find(std::string_view label, const Names& choices) const {
    double index = letter_in(label) && has_letters()
                       ? static_cast<double>(*letter_in(label))
                       : parse_score(label).value_or(-1) - (first == "0" ? 0 : 1);
    if (first.empty()) {
      auto same = std::ranges::find(choices, label, trim);
      if (same == choices.end()) same = std::ranges::find(choices, folded(label), folded);
      index = static_cast<double>(same - choices.begin());
    }
    const bool fits =
        index >= 0 && index < static_cast<double>(choices.size()) && index == std::floor(index);
    return fits && !label.empty() ? std::optional(static_cast<size_t>(index)) : std::nullopt;
  }

  std::string in_words() const {
    if (first.empty()) return "the right choice's text";
    return fmt::format("{} from {}", has_letters() ? "a letter" : "a number", first);
  }
};

// The one that fits most rows. The `usual` one wins a tie.
Naming naming_in(const Dataset& data, const std::string& usual) {
  std::vector<Naming> namings{{""}, {"0"}, {"1"}};
  const Spellings spellings = spellings_in(data.labels);
  const auto lettered = std::ranges::find_if(
      spellings, [](const auto& entry) { return letter_in(entry.first).has_value(); });
  if (lettered != spellings.end()) {
    namings.push_back({lettered->first == ascii_lower(lettered->first) ? "a" : "A"});
  }
  std::stable_partition(namings.begin(), namings.end(),
                        [&](const Naming& own) { return own.first == usual; });

  std::map<std::string, int64_t> fits;
  for (int64_t row = 0; row < data.rows(); ++row) {
    const Names choices = choices_of(data, row);
    for (const Naming& own : namings) fits[own.first] += own.find(data.label(row), choices) ? 1 : 0;
  }
  Naming best = std::ranges::max(namings, {}, [&](const Naming& own) { return fits[own.first]; });
  if (best.first == "0" && usual != "0" && fits["0"] == fits["1"]) {
    throw UnclearTask(
        "{} could count the choices from 0 or from 1\ngive letters, or the right choices' texts",
        label_column(data));
  }
  return best;
}

TaskSpec find_naming(Dataset& train, bool /*is_exact*/, const Events& events) {
  require_one_label_column(train, kChoice);
  const Naming naming = naming_in(train, "");
  events.note("each label is read as " + naming.in_words());
  return {.first_choice = naming.first};
}

// A row's estimates are its loss, and in its list the probability of each choice.
class MultipleChoice : public Task {
 public:
  explicit MultipleChoice(const TaskSpec& spec) : Task(spec), naming_{spec.first_choice} {}

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    require_one_label_column(data, kChoice);
    const Naming naming = naming_in(data, naming_.first);
    Matrix<float> targets(data.rows(), 1);
    for (int64_t row = 0; row < data.rows(); ++row) {
      const std::string_view label = data.label(row);
      const Names choices = choices_of(data, row);
      if (const std::optional<size_t> index = naming.find(label, choices)) {
        targets[row][0] = static_cast<float>(*index);
      } else if (label.empty()) {
        report_empty_label(row, bad);
      } else if (says_no_label(label) || label == "-1") {
        bad.add_unlabelled(row);
      } else {
        bad.add(row, "the label {} names none of the row's {}\ngive {}, as the other rows do",
                quote(label), counted(std::ssize(choices), "choice"), naming.in_words());
      }
    }
    return targets;
  }

  int64_t step_columns(int64_t /*batch_size*/) const override { return spec().group_size; }

  void step_targets(const Split& split, Rows rows, Matrix<float>& targets) const override {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const auto [first, last] = split.data.examples_of(rows[i]);
      std::ranges::fill(targets[i].subspan(last - first), kNoCandidate);
      targets[i][right_one(split, rows[i])] = 1;
    }
  }

  Tensor losses(const LossInputs& in) const override {
    return candidate_losses(reshape(in.logits, in.targets.dims()), in);
  }

  Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                double temperature) const override {
    Matrix<float> all(data.rows(), spec().group_size);
    for (int64_t row = 0; row < data.rows(); ++row) {
      soften(estimates.lists[row], temperature, all[row]);
    }
    return all;
  }

  Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const override {
    const Tensor scores =
        select(less(kNoCandidate, in.targets), reshape(in.logits, wanted.dims()), kMasked);
    return row_sum(divergences(wanted, log_softmax(scores)));
  }

  Json label(const Split& split, int64_t row) const override {
    return choices_of(split.data, row).at(right_one(split, row));
  }

  // Any choice is as likely as any other.
  Prior prior(const Split& split, const RowWeight&) const override {
    Prior prior{.outputs = {0}};
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      prior.loss +=
          std::log(choices_of(split.data, row).size()) / static_cast<double>(split.data.rows());
    }
    return prior;
  }

  // A model that is too sure of itself has a high loss, and may still be right more often than
  // chance.
  bool beats_prior(const Split& split, const Scores& scores) const override {
    const double chance = std::exp(-prior(split, equal_weight).loss);
    return Task::beats_prior(split, scores) ||
           scores["accuracy"] > chance + 1.5 / std::sqrt(split.data.rows());
  }

  Estimates decode(const Split& split, const Matrix<float>& logits) const override {
    Estimates estimates{.values = {split.data.rows(), 1}};
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      std::vector<double>& own = estimates.lists.emplace_back();
      for (auto [example, last] = split.data.examples_of(row); example < last; ++example) {
        own.push_back(logits[example][0]);
      }
      apply_softmax(own);
      if (split.has_targets()) estimates.values[row][0] = loss_in(split, estimates, row);
    }
    return estimates;
  }

  std::optional<size_t> list_size(const Dataset& data, int64_t row) const override {
    return choices_of(data, row).size();
  }

  double loss(const Split&, int64_t, std::span<const double> values) const override {
    return values[0];
  }

  // map3 gives a row 1, 1/2 or 1/3 if the right choice is ranked first, second or third.
  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    double loss = 0, firsts = 0, precision = 0;
    for (const int64_t row : rows) {
      const std::vector<double>& own = estimates.lists[row];
      const size_t right = right_one(split, row);
      double rank = 1;
      for (size_t i = 0; i < own.size(); ++i) {
        if (own[i] > own[right] || (own[i] == own[right] && i < right)) ++rank;
      }
      loss += loss_in(split, estimates, row);
      firsts += rank == 1 ? 1 : 0;
      precision += rank <= 3 ? 1 / rank : 0;
    }
    const auto count = static_cast<double>(rows.size());
    return {{"loss", loss / count}, {"accuracy", firsts / count}, {"map3", precision / count}};
  }

  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    const size_t right = right_one(split, row), chosen = best(estimates, row);
    if (chosen == right) return std::nullopt;
    const Names choices = choices_of(split.data, row);
    return Mistake{choices[right], choices[chosen], estimates.lists[row][chosen]};
  }

  Names fields() const override { return {"label"}; }

  Json blank_prediction(const Dataset& data) const override {
    size_t most = 0;
    for (int64_t row = 0; row < data.rows(); ++row) {
      most = std::max(most, choices_of(data, row).size());
    }
    Json blank = {{"label", nullptr}, {"scores", Json::object()}};
    for (size_t i = 0; i < most; ++i) append_member(blank["scores"], naming_.name(i), nullptr);
    return blank;
  }

  Json prediction(const Dataset& data, const Estimates& estimates, int64_t row) const override {
    const size_t chosen = best(estimates, row);
    Json scores;
    for (const double own : estimates.lists[row]) {
      append_member(scores, naming_.name(scores.size()), own);
    }
    return {{"label", naming_.first.empty() ? choices_of(data, row)[chosen] : naming_.name(chosen)},
            {"scores", scores}};
  }

 private:
  static size_t right_one(const Split& split, int64_t row) {
    return static_cast<size_t>(split.targets[row][0]);
  }

  static size_t best(const Estimates& estimates, int64_t row) {
    return std::ranges::max_element(estimates.lists[row]) - estimates.lists[row].begin();
  }

  static double loss_in(const Split& split, const Estimates& estimates, int64_t row) {
    return cross_entropy(1, estimates.lists[row][right_one(split, row)]);
  }

  Naming naming_;
};

}  // namespace

const TaskInfo kChoice{.name = "choice",
                       .form = Form::kChoices,
                       .head = HeadKind::kChoice,
                       .architecture = "MultipleChoice",
                       .pipeline = "multiple-choice",
                       .metrics = {kLossMetric, {"accuracy"}, {"map3"}},
                       .best_by = "accuracy",
                       .flags = {"--label-smoothing", "--teacher", "--teacher-temperature"},
                       .losses = {"focal"},
                       .describe = find_naming,
                       .make = make<MultipleChoice>};

}  // namespace octavo
