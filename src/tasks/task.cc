#include "tasks/task.h"

#include <map>
#include <numeric>

#include "graph/fused.h"
#include "tasks/statistics.h"

namespace octavo {

std::pair<int64_t, int64_t> Split::targets_of(int64_t example) const {
  if (data.form != Form::kWords) return {data.unit_of(example), data.unit_of(example) + 1};
  const int64_t first = data.tokens.start(example);
  return {first, first + data.tokens.lengths()[example]};
}

Matrix<float> Task::teacher_targets(const Dataset& data, const Estimates& estimates,
                                    double temperature) const {
  Matrix<float> all(data.rows(), spec_.outputs());
  for (int64_t row = 0; row < data.rows(); ++row) {
    soften(estimates.values[row], temperature, all[row]);
  }
  return all;
}

Tensor Task::teacher_losses(const LossInputs& in, const Tensor& wanted) const {
  return row_sum(divergences(wanted, log_softmax(in.logits)));
}

float Task::terms(const Split& split, int64_t example) const {
  return split.data.begins_unit(example) ? 1 : 0;
}

Prior prior_of_classes(std::span<const double> totals, int64_t rows) {
  const double total = std::accumulate(totals.begin(), totals.end(), 0.0);
  const double extra = total / static_cast<double>(rows) / 2;
  Prior prior;
  for (const double own : totals) {
    prior.outputs.push_back(
        std::log((own + extra) / (total / static_cast<double>(totals.size()) + extra)));
    prior.loss += cross_entropy(own / total, own / total);
  }
  return prior;
}

Json Task::blank_prediction(const Dataset&) const {
  Json blank;
  for (const std::string& field : fields()) blank[field] = nullptr;
  for (const std::string& label : spec_.labels) append_member(blank["scores"], label, nullptr);
  return blank;
}

Json Task::scores(std::span<const double> probabilities) const {
  Json by_label = Json::object();
  for (size_t i = 0; i < probabilities.size(); ++i) {
    append_member(by_label, spec_.labels[i], probabilities[i]);
  }
  return by_label;
}

BatchFields Task::batch_fields(const Split& split) const {
  const auto fill = [this, &split](const PlacedExample& example, std::span<float> values) {
    std::ranges::copy(split.targets[example.index], values.begin());
    const Rescaling& standard = spec_.rescaling;
    for (size_t i = 0; i < standard.scales.size(); ++i) {
      values[i] = static_cast<float>((values[i] - standard.offsets[i]) / standard.scales[i]);
    }
  };
  return {
      {"targets", {.per = BatchField::Per::kExample, .columns = target_columns(), .fill = fill}}};
}

// By a hundredth, and by what chance gives on so few rows.
bool Task::beats_prior(const Split& split, const Scores& scores) const {
  const double margin = 0.01 + 2 / static_cast<double>(split.data.rows());
  return scores["loss"] < (1 - margin) * prior(split, equal_weight).loss;
}

Estimates Task::decode(const Split&, const Matrix<float>& logits) const {
  Matrix<double> values(logits.rows(), logits.columns());
  for (int64_t row = 0; row < logits.rows(); ++row) {
    spec_.rescaling.apply(logits[row], values[row]);
    activate(values[row]);
  }
  return {std::move(values)};
}

double Task::mean_loss(const Split& split, const Estimates& estimates, Rows rows) const {
  const bool is_fitted = estimates.cross_fit && !estimates.cross_fit->losses.empty();
  double total = 0;
  for (const int64_t row : rows) {
    total += is_fitted ? estimates.cross_fit->losses[row] : loss(split, row, estimates.values[row]);
  }
  return total / static_cast<double>(rows.size());
}

Split with_targets(Dataset data, const Task& task, const Events& events) {
  if (!data.is_labelled()) return {std::move(data)};
  BadRows bad(data);
  Matrix<float> targets = task.targets(data, bad);
  if (bad.settle(data, events)) return with_targets(std::move(data), task, events);
  return {std::move(data), std::move(targets)};
}

bool fits(const Estimates& estimates, const Task& task, const Dataset& data) {
  for (int64_t row = 0; row < data.rows(); ++row) {
    const size_t size = estimates.lists.empty() ? 0 : estimates.lists[row].size();
    if (estimates.values.columns() != task.value_count() ||
        size != task.list_size(data, row).value_or(size)) {
      return false;
    }
  }
  return true;
}

Split slice(const Split& split, int64_t first, int64_t last) {
  Split part{split.data.slice(first, last)};
  if (!split.data.is_labelled() || part.data.tokens.size() == 0) return part;
  const int64_t offset = split.targets_of(split.data.examples_of(first).first).first;
  part.targets = {part.targets_of(part.data.tokens.size() - 1).second, split.targets.columns()};
  for (int64_t i = 0; i < part.targets.rows(); ++i) {
    std::ranges::copy(split.targets[offset + i], part.targets[i].begin());
  }
  return part;
}

LargeVector<int64_t> all_rows(const Split& split) {
  LargeVector<int64_t> all(split.data.rows());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Scores score(const Task& task, const Split& split, const Estimates& estimates) {
  const auto over = [&](Rows rows) {
    return Metrics{std::ssize(rows), task.metrics(split, estimates, rows)};
  };
  const LargeVector<int64_t> all = all_rows(split);
  Scores scores{over(all), task.class_table(split, estimates, all)};
  scores.targets = task.target_table(split, estimates, all);

  std::map<std::string_view, LargeVector<int64_t>> groups;
  for (int64_t row = 0; row < split.data.groups.size(); ++row) {
    groups[split.data.groups[row]].push_back(row);
  }
  for (const auto& [name, rows] : groups) scores.groups.add(std::string(name), over(rows));
  return scores;
}

}  // namespace octavo
