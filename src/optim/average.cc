// An exponential moving average of the weights (Polyak and Juditsky, 1992), which stands in for
// them in validation and in the export.
#include "graph/ops.h"
#include "optim/update.h"

namespace octavo {
namespace {

void apply_average(Descent& descent) {
  const auto follow = [&](Tensor& average, const Tensor& value) {
    average = select(descent.is_applied,
                     average + (value - average) * descent.inputs["average_rate"], average);
  };
  for (const std::string& block : descent.rules.names()) {
    follow(descent.at("averages", block), descent.at("weights", block));
  }
  // The word table's unused rows only shrink, and all by one share.
  Named<Tensor>& unused = descent.counters["unused_rows"];
  Tensor& share = unused["shrinkage"];
  share = select(descent.is_applied, share + (1 - share) * (1 - word_decay_factor(descent)), share);
  follow(unused["average_shrinkage"], share);
}

}  // namespace

Transform average_weights(const TrainOptions& options, DType /*precision*/) {
  if (options.ema == 0) return {};
  const auto inputs = [decay = options.ema](const StepFacts& step) {
    // TensorFlow's warm-up. Until it ends, the average lags by a tenth of the steps so far.
    const auto done = static_cast<double>(step.number);
    return Named<Array>{
        {"average_rate", float_input(1 - std::min(decay, (1 + done) / (10 + done)))}};
  };
  return {.model_list = "averages",
          .counters = {{"unused_rows", {{"shrinkage", 0}, {"average_shrinkage", 0}}}},
          .inputs = inputs,
          .apply = apply_average};
}

}  // namespace octavo
