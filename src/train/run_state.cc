#include "train/run_state.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace octavo {
namespace {

// JSON has null for a score that is undefined or not finite.
double score_or(const KeptModel& model, const std::string& name, double otherwise) {
  const Json score = model.scores.value(name, Json());
  return score.is_number() ? score.get<double>() : otherwise;
}

// Higher is better. The loss breaks ties, and decides alone while the metric is undefined.
std::pair<double, double> merit(const KeptModel& model, const std::string& metric) {
  if (model.scores.is_null()) return {0, model.step};
  const bool is_error = metric == "loss" || metric == "rmse";  // These rank as the loss does.
  return {is_error ? 0 : score_or(model, metric, -1), -score_or(model, "loss", INFINITY)};
}

// Small enough that counting on from it cannot overflow.
int64_t stored_count(const Json& object, const char* key) {
  const Json& count = object.at(key);
  if (!count.is_number_integer() || count.get<double>() < 0 || count.get<double>() > 1e18) {
    throw Damage("\"{}\" is not a count", key);
  }
  return count;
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

// Throws Damage if it is not a state.
RunState RunState::from_json(const Json& json) try {
  RunState state{.step = stored_count(json, "step"),
                 .examples = stored_count(json, "examples"),
                 .unused_rows_scale = json.at("unused_rows_scale"),
                 .evaluated = stored_count(json, "evaluated"),
                 .stale = stored_count(json, "stale")};
  for (const Json& model : json.at("kept")) {
    const Json& scores = model.at("scores");
    if (!scores.is_null() && !scores.is_object()) throw Damage("\"scores\" is not an object");
    state.kept.push_back({.step = stored_count(model, "step"),
                          .scores = scores,
                          .thresholds = model.at("thresholds")});
  }
  return state;
} catch (const Json::exception& error) {
  throw Damage("{}", error.what());
}

}  // namespace octavo
