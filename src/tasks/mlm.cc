// Masked-language modelling, which adapts a model to some texts. The texts are their own labels:
// batch/masking.h hides some tokens, and the head scores its guesses at them.
#include <cmath>

#include "batch/masking.h"
#include "graph/ops.h"
#include "models/word_head.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"

namespace octavo {
namespace {

// A row's estimates are the head's outputs, summed over its windows.
class MaskedWords : public Task {
 public:
  using Task::Task;

  Matrix<float> targets(const Dataset& data, BadRows&) const override {
    const int64_t examples = data.tokens.size();
    if (examples > 0 && masked_count(std::ranges::max(data.tokens.lengths())) == 0) {
      throw InputError("every text in {} is empty\nchoose the column with --text", data.name);
    }
    return {examples, 1};
  }

  // Every masked token of a step counts alike, as in transformers.
  float terms(const Split& split, int64_t example) const override {
    return static_cast<float>(masked_count(split.data.tokens.lengths()[example]));
  }

  Json label(const Split&, int64_t) const override { return nullptr; }

  Tensor losses(const LossInputs& in) const override {
    return slice(in.logits, kLossSum, 1, 1) / maximum(slice(in.logits, kGuesses, 1, 1), 1);
  }

  // Each token is guessed by how common it is.
  Prior prior(const Split& split, const RowWeight&) const override {
    const TokenStore& tokens = split.data.tokens;
    std::vector<double> counts(std::ranges::max(tokens.used_ids()) + 1);
    double total = 0;
    for (int64_t example = 0; example < tokens.size(); ++example) {
      for (size_t i = 1; i + 1 < tokens[example].size(); ++i, ++total) ++counts[tokens[example][i]];
    }
    Prior prior;
    for (const double count : counts) prior.loss += cross_entropy(count / total, count / total);
    return prior;
  }

  Estimates decode(const Split& split, const Matrix<float>& logits) const override {
    Matrix<double> sums(split.data.rows(), kWordOutputs);
    for (int64_t example = 0; example < logits.rows(); ++example) {
      const std::span<double> own = sums[split.data.row_of(example)];
      std::ranges::transform(own, logits[example], own.begin(), std::plus());
    }
    return {std::move(sums)};
  }

  double loss(const Split&, int64_t, std::span<const double> values) const override {
    return values[kLossSum];
  }

  Named<double> metrics(const Split&, const Estimates& estimates, Rows rows) const override {
    double sums[kWordOutputs] = {};
    for (const int64_t row : rows) {
      std::ranges::transform(sums, estimates.values[row], sums, std::plus());
    }
    const double loss = ratio(sums[kLossSum], sums[kGuesses]);
    return {{"loss", loss},
            {"perplexity", std::exp(loss)},
            {"accuracy", ratio(sums[kRightGuesses], sums[kGuesses])}};
  }

  // Its size is the probability that a typical guess gave to other tokens than the right one.
  std::optional<Mistake> mistake(const Split&, const Estimates& estimates,
                                 int64_t row) const override {
    const std::span<const double> own = estimates.values[row];
    if (own[kRightGuesses] == own[kGuesses]) return std::nullopt;
    return Mistake{counted(std::llround(own[kGuesses]), "masked token"),
                   fmt::format("{:.0f} of them wrongly", own[kGuesses] - own[kRightGuesses]),
                   1 - std::exp(-own[kLossSum] / own[kGuesses])};
  }

  Names fields() const override { return {"loss"}; }

  Json prediction(const Dataset&, const Estimates& estimates, int64_t row) const override {
    const std::span<const double> own = estimates.values[row];
    return {{"loss", own[kGuesses] > 0 ? Json(own[kLossSum] / own[kGuesses]) : Json()}};
  }
};

}  // namespace

const TaskInfo kMlm{
    .name = "mlm",
    .form = Form::kProse,
    .head = HeadKind::kMaskedWords,
    .outputs = kWordOutputs,
    .architecture = "MaskedLM",
    .pipeline = "fill-mask",
    .metrics = {kLossMetric, {.name = "perplexity", .is_lower_better = true}, {"accuracy"}},
    .make = make<MaskedWords>};

}  // namespace octavo
