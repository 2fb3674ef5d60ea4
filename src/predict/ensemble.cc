#include "predict/ensemble.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/strings.h"
#include "job/reading.h"
#include "job/trained_model.h"
#include "step/predictor.h"
#include "tasks/labels.h"
#include "tasks/mixture.h"

namespace octavo {
namespace {

using Member = Ensemble::Member;

Member load(const ModelSource& source, const std::vector<Input>& inputs, ColumnRequest request,
            const InferenceOptions& options, const Events& events) {
  const TrainedModel own(source, options, events);
  const Pretrained& model = own.base;
  const HeadMetadata& trained = own.trained;
  Member member{source.name, own.task, own.config, own.weights};

  ColumnNames preferred = own.columns();
  preferred.id = request.preferred.id;
  request.preferred = preferred;
  request.form = own.form();
  const DataSource file(open_tables(inputs, options.reading,
                                    concat({all_of_roles(request.given), all_of_roles(preferred)})),
                        request);
  const Truncation truncation = choose_truncation(model, file.form(), options, trained);
  member.config.window = truncation.window();
  Dataset data = read_and_announce(file, model, truncation, events);

  // Published models often have words for the numbers of their data set. Octavo's own exports
  // order their words alphabetically, which says nothing about anyone's numbers.
  TaskSpec as_in_file = member.task;
  if (const auto numbers = numbered_instead(data, member.task.labels);
      numbers && !trained.is_ours) {
    events.note("the labels are read as counting from 0 through " + quote_some(member.task.labels));
    as_in_file.labels = *numbers;
  }
  member.split = with_targets(std::move(data), *make_task(as_in_file), events);
  return member;
}

// For each of the first model's labels, its place among those of `member`.
std::vector<size_t> places_in(const Member& first, const Member& member) {
  if (auto places = label_places(first.task, member.task)) return *std::move(places);
  const auto in_words = [](const Member& m) {
    return fmt::format("{} does {} {}", m.name, m.task.info->name, quote_some(m.task.labels));
  };
  throw InputError(
      "models with different tasks or labels cannot be averaged\n{}\n{}\nleave one out",
      in_words(first), in_words(member));
}

// Each model has read the columns that it was trained on, and left out the rows that are bad there.
void require_same_rows(const Member& first, const Member& member) {
  if (std::ranges::equal(first.split.data.gaps.values(), member.split.data.gaps.values())) return;
  throw InputError(
      "the models {} and {} leave out different rows of {}, so they cannot be averaged\n"
      "correct those rows, or name the columns for both with --text and --label",
      first.name, member.name, first.split.data.name);
}

// Over the models that have any.
std::vector<double> mean_thresholds(const std::vector<Member>& members) {
  std::vector<double> mean;
  double count = 0;
  for (const Member& member : members) {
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
int64_t rows_in_a_slice(const Member& member) {
  constexpr int64_t kValues = 1'000'000;
  const Dataset& data = member.split.data;
  if (member.task.info->compares_rows && data.is_labelled()) return data.rows();
  const int64_t each =
      std::max(member.config.head.outputs, data.tokens.token_count() / data.rows());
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

Ensemble::Ensemble(const InferenceOptions& options, Need labels, const std::string& preferred_id,
                   Session& session)
    : options_(options), session_(session) {
  const std::vector<Input> inputs = open_inputs(options.data, options.reading.encoding);
  const ColumnRequest request{
      .given = options.columns, .preferred = {.id = preferred_id}, .label = labels};
  for (const std::string& name : options.models) {
    for (const ModelSource& source : sources_of(name, session.events())) {
      members_.push_back(load(source, inputs, request, options, session.events()));
    }
  }
  TaskSpec task = members_.at(0).task;
  const auto has_other_outputs = [&](const Member& member) {
    return member.config.head.outputs != members_[0].config.head.outputs;
  };
  if (task.info->compares_rows &&
      (options.models.size() > 1 || std::ranges::any_of(members_, has_other_outputs))) {
    throw InputError("different models' embeddings cannot be averaged\ngive one --model");
  }
  task.thresholds = mean_thresholds(members_);
  for (const Member& member : members_) require_same_rows(members_[0], member);
  if (options.threshold) task.thresholds = given_thresholds(*make_task(task), *options.threshold);
  task_ = make_task(task);
}

void Ensemble::estimate(const std::function<void(const Dataset&, const Estimates&)>& take) const {
  const int64_t rows = split().data.rows();
  if (rows == 0) return;
  std::deque<Predictor> predictors;
  session_.keep_programs();  // Like models share one.
  for (const Member& member : members_) {
    predictors.emplace_back(session_, member.config, member.split.data.tokens, options_);
    if (members_.size() > 1) predictors.back().wait_for_program();
  }
  // Of several models, the devices hold one at a time.
  Named<Buffer> weights;
  const int64_t step = rows_in_a_slice(members_[0]);
  for (int64_t first = 0; first < rows; first += step) {
    Estimates mean;
    Dataset part;
    for (int64_t i = 0; i < std::ssize(members_); ++i) {
      const Member& member = members_[i];
      if (members_.size() > 1) weights = {};
      if (weights.empty()) weights = predictors[i].upload(member.weights);
      Split own = slice(member.split, first, std::min(rows, first + step));
      const Matrix<float> logits = predictors[i](
          weights, own.data.tokens,
          {member.split.data.examples_of(first).first, member.split.data.tokens.size()});
      Estimates estimates = make_task(member.task)->decode(own, logits);
      reorder_outputs(estimates, places_in(members_[0], member));
      add_to_mean(mean, i, estimates);
      if (i == 0) part = std::move(own.data);
    }
    take(part, mean);
  }
}

Estimates Ensemble::estimate() const {
  Estimates all;
  int64_t next = 0;
  estimate([&](const Dataset& slice, const Estimates& own) {
    std::vector<int64_t> places(slice.rows());
    std::iota(places.begin(), places.end(), std::exchange(next, next + slice.rows()));
    place_rows(own, places, split().data.rows(), all);
    for (size_t i = 0; i < own.spans.size(); ++i) {  // The best is enough.
      std::vector<Span>& spans = all.spans[places[i]];
      if (!spans.empty()) spans = std::vector{spans[0]};
    }
  });
  return all;
}

}  // namespace octavo
