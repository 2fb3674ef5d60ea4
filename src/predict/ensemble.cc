#include "predict/ensemble.h"

#include <algorithm>

#include "base/strings.h"
#include "job/reading.h"
#include "tasks/labels.h"
#include "tasks/mixture.h"

namespace octavo {
namespace {

Split read_as(const TrainedModel& model, const std::vector<Input>& inputs, ColumnRequest request,
              const InferenceOptions& options, const Events& events) {
  ColumnNames preferred = model.columns();
  preferred.id = request.preferred.id;
  request.preferred = preferred;
  request.form = model.form();
  const DataSource file(open_tables(inputs, options.reading,
                                    concat({all_of_roles(request.given), all_of_roles(preferred)})),
                        request);
  const Truncation truncation = choose_truncation(model.base, file.form(), options, model.trained);
  Dataset data = read_and_announce(file, model.base, truncation, events);

  // Published models often have words for the numbers of their data set. Octavo's own exports
  // order their words alphabetically, which says nothing about anyone's numbers.
  TaskSpec as_in_file = model.task;
  if (const auto numbers = numbered_instead(data, model.task.labels);
      numbers && !model.trained.is_ours) {
    events.note("the labels are read as counting from 0 through " + quote_some(model.task.labels));
    as_in_file.labels = *numbers;
  }
  return with_targets(std::move(data), *make_task(as_in_file), events);
}

// For each of the first model's labels, its place among those of `member`.
std::vector<size_t> places_in(const TrainedModel& first, const TrainedModel& member) {
  if (auto places = label_places(first.task, member.task)) return *std::move(places);
  const auto in_words = [](const TrainedModel& m) {
    return fmt::format("{} does {} {}", m.base.files.name(), m.task.info->name,
                       quote_some(m.task.labels));
  };
  throw InputError(
      "models with different tasks or labels cannot be averaged\n{}\n{}\nleave one out",
      in_words(first), in_words(member));
}

// Over the models that have any.
std::vector<double> mean_thresholds(const std::deque<TrainedModel>& members) {
  std::vector<double> mean;
  double count = 0;
  for (const TrainedModel& member : members) {
    const std::vector<size_t> places = places_in(members[0], member);
    std::vector<double> own = member.task.thresholds;
    if (own.empty() || member.task.grades != members[0].task.grades) continue;
    mean.resize(own.size());
    ++count;
    const TaskSpec& first = members[0].task;
    if (first.is_binary() && places[first.positive] != member.task.positive) own[0] = 1 - own[0];
    const size_t each = places.empty() ? 0 : own.size() / places.size();  // For each label.
    for (size_t i = 0; i < own.size(); ++i) {
      mean[i] += (own[each == 0 ? i : places[i / each] * each + i % each] - mean[i]) / count;
    }
  }
  return mean;
}

// A slice's rows have about so many tokens, and no more outputs.
int64_t rows_in_a_slice(const TrainedModel& model, const Dataset& data) {
  constexpr int64_t kValues = 1'000'000;
  if (model.task.info->compares_rows && data.is_labelled()) return data.rows();
  const int64_t each = std::max(model.config.head.outputs, data.tokens.token_count() / data.rows());
  return std::max<int64_t>(1, kValues / each);
}

std::vector<double> given_thresholds(const Task& task, double threshold) {
  if (task.threshold_count() == 0 || !task.is_threshold(threshold)) {
    throw InputError(
        "--threshold {} does not apply to this model\n"
        "it is a probability for multilabel or two classes, and the lead that \"no answer\" needs "
        "for qa",
        threshold);
  }
  return {std::vector(task.threshold_count(), threshold)};
}

}  // namespace

Ensemble::Ensemble(const InferenceOptions& options, const Events& events) : options_(options) {
  for (const std::string& name : options.models) {
    for (const ModelSource& source : sources_of(name, events)) {
      TrainedModel& member = members_.emplace_back(source, options, events);
      member.config.window =
          choose_truncation(member.base, member.form(), options, member.trained).window();
    }
  }
  if (members_.empty()) throw InputError("no model is given\nname one in the options' `models`");
  TaskSpec task = members_[0].task;
  const auto has_other_outputs = [&](const TrainedModel& member) {
    return member.config.head.outputs != members_[0].config.head.outputs;
  };
  if (task.info->compares_rows &&
      (options.models.size() > 1 || std::ranges::any_of(members_, has_other_outputs))) {
    throw InputError("different models' embeddings cannot be averaged\ngive one --model");
  }
  task.thresholds = mean_thresholds(members_);
  if (options.threshold) task.thresholds = given_thresholds(*make_task(task), *options.threshold);
  task_ = make_task(task);
}

Ensemble::Readings Ensemble::read(const std::vector<Input>& inputs, const ColumnRequest& request,
                                  const Events& events) const {
  Readings readings;
  for (const TrainedModel& member : members_) {
    readings.push_back(read_as(member, inputs, request, options_, events));
    // Each leaves out the rows that are bad in its own columns.
    const Dataset &first = readings[0].data, &own = readings.back().data;
    if (std::ranges::equal(first.gaps.values(), own.gaps.values())) continue;
    throw InputError(
        "the models {} and {} leave out different rows of {}, so they cannot be averaged\n"
        "correct those rows, or name the columns for both with --text and --label",
        members_[0].base.files.name(), member.base.files.name(), first.name);
  }
  return readings;
}

void Ensemble::estimate(const Readings& readings, const Logits& logits, const Take& take) const {
  const int64_t rows = readings[0].data.rows();
  if (rows == 0) return;
  const int64_t step = rows_in_a_slice(members_[0], readings[0].data);
  for (int64_t first = 0; first < rows; first += step) {
    Estimates mean;
    Dataset part;
    for (int64_t i = 0; i < std::ssize(members_); ++i) {
      const Dataset& all = readings[i].data;
      Split own = slice(readings[i], first, std::min(rows, first + step));
      Estimates estimates =
          make_task(members_[i].task)
              ->decode(own, logits(i, own.data.tokens,
                                   {all.examples_of(first).first, all.tokens.size()}));
      reorder_outputs(estimates, places_in(members_[0], members_[i]));
      add_to_mean(mean, i, estimates);
      if (i == 0) part = std::move(own.data);
    }
    take(part, mean);
  }
}

}  // namespace octavo
