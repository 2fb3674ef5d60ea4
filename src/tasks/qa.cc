// Extractive question answering. A target is the positions of the answer's first and last token in
// a window, or twice 0, the first token's, where the window lacks the answer.
#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/parallel.h"
#include "graph/fused.h"
#include "tasks/answers.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"

namespace octavo {
namespace {

// The columns of a question's estimates.
enum Value { kNullLead, kLoss, kValues };

constexpr double kLargestLead = 700;  // Its exponential is finite.

double window_loss(const Split& split, int64_t example, const Matrix<float>& logits) {
  double loss = 0;
  std::vector<double> column(split.data.tokens.lengths()[example]);
  for (const int side : {0, 1}) {
    int64_t token = split.data.tokens.start(example);
    for (double& logit : column) logit = logits[token++][side];
    loss += (log_sum_exp(column) - column[static_cast<size_t>(split.targets[example][side])]) / 2;
  }
  return loss;
}

std::string best_text(const Dataset& data, const Estimates& estimates, int64_t row) {
  const std::vector<Span>& spans = estimates.spans[row];
  return spans.empty() ? "" : excerpt(data.contexts[row], spans[0].begin, spans[0].end);
}

TaskSpec describe_questions(Dataset& train, bool /*is_exact*/, const Events& events) {
  check_answers(train, events);
  const int64_t unanswerable = count_unanswerable(train);
  if (unanswerable == train.rows()) {
    throw UnclearTask("{} has no answers\nchoose the column with --label, or train on another file",
                      label_column(train));
  }
  return unanswerable > 0 ? TaskSpec{.thresholds = {0}} : TaskSpec();
}

Tensor by_side(const Tensor& x) { return transpose(x, {1, 0}); }

// [start or end, slots, tokens]. Each softmax covers the tokens of one window, and so neither
// padding nor its neighbours.
Tensor window_log_softmax(const Tensor& logits, const Tensor& is_member) {
  return log_softmax(select(is_member, unsqueeze(by_side(logits), 1), kMasked));
}

class Qa : public Task {
 public:
  using Task::Task;

  int64_t target_columns() const override { return 2; }

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    Matrix<float> targets(data.tokens.size(), 2);
    parallel_for(data.rows(), [&](int64_t row) {
      const std::vector<Answer> answers = read_answers(data, row, &bad);
      const auto answer = answers.empty() ? std::nullopt : locate(answers[0], data.contexts[row]);
      for (auto [example, last] = data.examples_of(row); answer && example < last; ++example) {
        std::tie(targets[example][0], targets[example][1]) = token_span(*answer, data, example);
      }
    });
    return targets;
  }

  Strata strata(const Split& split) const override {
    std::unordered_map<uint64_t, int32_t> numbers;
    Strata contexts(split.data.rows());
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      const uint64_t hash = Hash::of(trim(split.data.contexts[row]));
      contexts[row] = numbers.emplace(hash, numbers.size()).first->second;
    }
    return contexts;
  }

  Json label(const Split& split, int64_t row) const override {
    Names texts;
    for (const Answer& answer : read_answers(split.data, row)) texts.push_back(answer.text);
    return texts;
  }

  // An answer may be as long as the longest in training, leaving out freaks.
  TaskSpec fitted_to(const Split& train) const override {
    LargeVector<int64_t> lengths{kUsualAnswerLength};
    for (int64_t example = 0; example < train.targets.rows(); ++example) {
      const std::span<const float> ends = train.targets[example];
      if (ends[1] > 0) lengths.push_back(std::lround(ends[1] - ends[0]) + 1);
    }
    std::ranges::sort(lengths);
    const int64_t usual = lengths[lengths.size() * 99 / 100];
    TaskSpec fitted = spec();
    fitted.max_answer_length = std::max(kUsualAnswerLength, std::min(lengths.back(), 2 * usual));
    return fitted;
  }

  std::optional<std::string> doubt_on_scoring(const Split& split) const override {
    if (!spec().thresholds.empty() || count_unanswerable(split.data) == 0) return std::nullopt;
    return "some questions have no answer, but the model answers all; --threshold 0 lets it "
           "decline";
  }

  Tensor losses(const LossInputs& in) const override {
    const Tensor is_member = in.batch.membership();
    const Tensor log_p = window_log_softmax(in.logits, is_member);
    const Tensor position = convert(reshape(in.batch.positions, {-1}), log_p.type());
    const Tensor exact = convert(equal(position, unsqueeze(by_side(in.targets), -1)), log_p.type());
    const Tensor length = maximum(row_sum(convert(is_member, log_p.type())), 1);
    const Tensor wanted = exact * (1 - in.criterion.smoothing) + in.criterion.smoothing / length;
    return row_sum(sum(select(is_member, wanted * log_p, 0), {0})) * -0.5;
  }

  // Each of the teacher's likeliest answers gives its probability to the targets that it would have
  // as a label. So does "no answer", if the model may give that.
  Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                double temperature) const override {
    Matrix<float> all(data.tokens.token_count(), 2);
    parallel_for(data.rows(), [&](int64_t row) {
      std::vector<Span> spans = estimates.spans[row];
      if (spans.empty()) {
        spans.push_back({.probability = 1});
      } else if (!spec().thresholds.empty()) {
        const double lead = std::min(estimates.values[row][kNullLead], kLargestLead);
        spans.push_back({.probability = spans[0].probability * std::exp(lead)});
      }
      std::vector<double> odds;
      for (const Span& span : spans) odds.push_back(span.probability);
      std::vector<float> shares(odds.size());
      soften(odds, temperature, shares);
      for (auto [example, last] = data.examples_of(row); example < last; ++example) {
        for (size_t i = 0; i < spans.size(); ++i) {
          const auto [start, end] = token_span({spans[i].begin, spans[i].end}, data, example);
          all[data.tokens.start(example) + start][0] += shares[i];
          all[data.tokens.start(example) + end][1] += shares[i];
        }
      }
    });
    return all;
  }

  Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const override {
    const Tensor is_member = in.batch.membership();
    const Tensor each = divergences(unsqueeze(by_side(reshape(wanted, {-1, 2})), 1),
                                    window_log_softmax(in.logits, is_member));
    return row_sum(sum(select(is_member, each, 0), {0})) * 0.5;
  }

  // Any token of a window is as likely as any other.
  Prior prior(const Split& split, const RowWeight&) const override {
    const TokenStore& tokens = split.data.tokens;
    Prior prior{.outputs = {0, 0}};
    for (const int32_t length : tokens.lengths()) {
      prior.loss += std::log(length) / static_cast<double>(tokens.size());
    }
    return prior;
  }

  // It must do better than declining every question, and than a span at random.
  bool beats_prior(const Split& split, const Scores& scores) const override {
    constexpr double kRandomF1 = 10;
    const auto rows = static_cast<double>(split.data.rows());
    const double declining = 100 * static_cast<double>(count_unanswerable(split.data)) / rows;
    return scores["f1"] > std::min(99.0, std::max(kRandomF1, declining + 1));
  }

  double loss(const Split&, int64_t, std::span<const double> values) const override {
    return values[kLoss];
  }

  Estimates decode(const Split& split, const Matrix<float>& logits) const override {
    const Dataset& data = split.data;
    Estimates estimates{{data.rows(), kValues}, std::vector<std::vector<Span>>(data.rows())};
    parallel_for(data.rows(), [&](int64_t row) {
      const auto [first, last] = data.examples_of(row);
      Decoded decoded = decode_spans(data, first, last, logits, spec().max_answer_length);
      estimates.spans[row] = std::move(decoded.spans);
      estimates.values[row][kNullLead] = decoded.null_lead;
      for (int64_t example = first; split.has_targets() && example < last; ++example) {
        estimates.values[row][kLoss] +=
            window_loss(split, example, logits) / static_cast<double>(last - first);
      }
    });
    return estimates;
  }

  // Raises the threshold past one question after another, and keeps where F1 was highest.
  std::vector<double> tuned(const Split& split, const Estimates& estimates, Rows rows,
                            std::string_view) const override {
    const auto lacks_answer = [&](int64_t row) { return read_answers(split.data, row).empty(); };
    if (std::ranges::none_of(rows, lacks_answer) || std::ranges::all_of(rows, lacks_answer)) {
      return spec().thresholds;
    }
    // A question's lead, and what answering it earns.
    std::vector<std::pair<double, double>> gains;
    for (const int64_t row : rows) {
      const std::vector<Answer> answers = read_answers(split.data, row);
      const auto f1 = [&](std::string_view text) { return squad_score(text, answers, true).f1; };
      gains.emplace_back(estimates.values[row][kNullLead],
                         f1(best_text(split.data, estimates, row)) - f1(""));
    }
    std::ranges::sort(gains);
    double total = 0, best = 0, threshold = gains[0].first - 1;
    for (size_t i = 0; i < gains.size(); ++i) {
      total += gains[i].second;
      const double next = i + 1 < gains.size() ? gains[i + 1].first : gains[i].first + 2;
      if (next > gains[i].first && total > best) {
        best = total;
        threshold = (gains[i].first + next) / 2;
      }
    }
    return {threshold};
  }

  size_t threshold_count() const override { return 1; }
  bool is_threshold(double) const override { return true; }

  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    const Dataset& data = split.data;
    const bool is_version_2 =
        std::ranges::any_of(rows, [&](int64_t row) { return read_answers(data, row).empty(); });
    double exact = 0, f1 = 0;
    for (const int64_t row : rows) {
      const std::string text = abstains(estimates, row) ? "" : best_text(data, estimates, row);
      const SquadScore score = squad_score(text, read_answers(data, row), is_version_2);
      exact += score.exact;
      f1 += score.f1;
    }
    const auto count = static_cast<double>(rows.size());
    return {{"loss", mean_loss(split, estimates, rows)},
            {"exact_match", ratio(100 * exact, count)},
            {"f1", ratio(100 * f1, count)}};
  }

  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    const std::vector<Answer> answers = read_answers(split.data, row);
    const Json predicted = prediction(split.data, estimates, row);
    const std::string text = predicted.at("answer");
    if (squad_score(text, answers, /*is_version_2=*/true).f1 > 0) return std::nullopt;
    return Mistake{answers.empty() ? "" : answers[0].text, text, predicted.at("score")};
  }

  std::vector<std::string> fields() const override { return {"answer", "start", "end", "score"}; }

  Json prediction(const Dataset& data, const Estimates& estimates, int64_t row) const override {
    if (abstains(estimates, row)) {
      return {{"answer", ""},
              {"start", nullptr},
              {"end", nullptr},
              {"score", sigmoid(estimates.values[row][kNullLead])}};
    }
    const Span& best = estimates.spans[row][0];
    return {{"answer", best_text(data, estimates, row)},
            {"start", best.begin},
            {"end", best.end},
            {"score", best.probability}};
  }

 private:
  bool abstains(const Estimates& estimates, int64_t row) const {
    const std::vector<double>& threshold = thresholds(estimates, row);
    return estimates.spans[row].empty() ||
           (!threshold.empty() && estimates.values[row][kNullLead] > threshold[0]);
  }
};

}  // namespace

const TaskInfo kQa{
    .name = "qa",
    .form = Form::kQuestion,
    .strata_are_groups = true,  // The questions on one context.
    .head = HeadKind::kSpan,
    .outputs = 2,
    // No config says whether a model has learnt to decline. One that has not will seldom do so.
    .published_thresholds = {0},
    .architecture = "QuestionAnswering",
    .pipeline = "question-answering",
    .metrics = {kLossMetric,
                {.name = "exact_match", .full_marks = 100},
                {.name = "f1", .full_marks = 100}},
    .best_by = "f1",
    .flags = {"--label-smoothing", "--max-answer-length", "--teacher", "--teacher-temperature"},
    .describe = describe_questions,
    .make = make<Qa>};

}  // namespace octavo
