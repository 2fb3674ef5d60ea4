#include "train/run_state.h"

#include <algorithm>

namespace octavo {
namespace {

// Higher is better. The loss breaks ties, and decides alone while the metric is undefined.
std::pair<double, double> merit(const KeptModel& model, const std::string& metric) {
  if (model.scores.is_null()) return {0, model.step};
  const bool is_error = metric == "loss" || metric == "rmse";  // These rank as the loss does.
  const double value = is_error ? 0 : member<double>(model.scores, metric.c_str()).value_or(-1);
  return {value, -model.scores.at("loss").get<double>()};
}

}  // namespace

std::optional<size_t> RunState::admit(const KeptModel& model, const std::string& metric,
                                      size_t keep) {
  const auto worse = std::ranges::find_if(
      kept, [&](const KeptModel& other) { return merit(model, metric) > merit(other, metric); });
  const size_t place = worse - kept.begin();
  kept.insert(worse, model);
  kept.resize(std::min(kept.size(), keep));
  evaluated = model.step;
  stale = place == 0 ? 0 : stale + 1;
  return place < keep ? std::optional(place) : std::nullopt;
}

std::vector<int64_t> RunState::kept_steps() const {
  std::vector<int64_t> steps(kept.size());
  std::ranges::transform(kept, steps.begin(), &KeptModel::step);
  return steps;
}

Json RunState::to_json() const {
  Json models = Json::array();
  for (const KeptModel& model : kept) {
    models.push_back(
        {{"step", model.step}, {"scores", model.scores}, {"thresholds", model.thresholds}});
  }
  return {
      {"step", step},           {"examples", examples}, {"unused_rows_scale", unused_rows_scale},
      {"evaluated", evaluated}, {"stale", stale},       {"kept", models}};
}

RunState RunState::from_json(const Json& json) {
  RunState state{.step = json.at("step"),
                 .examples = json.at("examples"),
                 .unused_rows_scale = json.at("unused_rows_scale"),
                 .evaluated = json.at("evaluated"),
                 .stale = json.at("stale")};
  for (const Json& model : json.at("kept")) {
    state.kept.push_back({.step = model.at("step"),
                          .scores = model.at("scores"),
                          .thresholds = model.at("thresholds")});
  }
  return state;
}

}  // namespace octavo
