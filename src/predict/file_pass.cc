#include "predict/file_pass.h"

#include <numeric>

#include "step/predictor.h"

namespace octavo {

FilePass::FilePass(const InferenceOptions& options, Need labels, const std::string& preferred_id,
                   Session& session)
    : options_(options),
      session_(session),
      inputs_(open_inputs(options.data, options.reading.encoding)),
      models_(options, session.events()),
      readings_(models_.read(
          inputs_, {.given = options.columns, .preferred = {.id = preferred_id}, .label = labels},
          session.events())) {}

void FilePass::estimate(const Ensemble::Take& take) const {
  const std::deque<TrainedModel>& members = models_.members();
  std::deque<Predictor> predictors;
  session_.keep_programs();  // Like models share one.
  for (size_t i = 0; i < members.size(); ++i) {
    predictors.emplace_back(session_, members[i].config, readings_[i].data.tokens, options_);
    if (members.size() > 1) predictors.back().wait_for_program();
  }
  // Of several models, the devices hold one at a time.
  Named<Buffer> weights;
  const auto logits = [&](size_t member, const TokenStore& part, event::Predicting before) {
    if (members.size() > 1) weights = {};
    if (weights.empty()) weights = predictors[member].upload(members[member].weights);
    return predictors[member](weights, part, before);
  };
  models_.estimate(readings_, logits, take);
}

Estimates FilePass::estimate() const {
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
