#include "step/feed.h"

#include <cmath>

#include "models/cost.h"

namespace octavo {

PackedStep Feed::operator()(int64_t number) {
  const Corpus& corpus = corpus_;
  const Dataset& data = corpus.train->data;
  PackedStep step{.facts = {.number = number, .total_weight = 0},
                  .examples = order_.examples(number - 1)};
  const std::vector<int32_t> lengths = order_.lengths(number - 1);
  std::vector<float> weights;
  for (const int32_t example : step.examples) {
    step.facts.total_weight +=
        weights.emplace_back(data.weight(example) * corpus.sampler.weight(data.unit_of(example)) *
                             corpus.task->terms(*corpus.train, example));
  }
  step.count = std::ranges::count_if(step.examples,
                                     [&](int32_t example) { return data.begins_unit(example); });
  for (const int32_t length : lengths) {
    step.tokens += length;
    step.flops += training_flops(layout_.config(), length);
  }
  if (layout_.hardware().target.precision == DType::kF16 && step.facts.total_weight > 0) {
    // So that the summed loss is about the mean, and one loss scale suits every step.
    const int exponent = std::ilogb(step.facts.total_weight);
    for (float& weight : weights) weight = std::ldexp(weight, -exponent);
    step.facts.total_weight = std::ldexp(step.facts.total_weight, -exponent);
  }

  const BatchFields fields = objective_.fields(
      *corpus.task, *corpus.train, weights,
      draws_of_epoch(job_.settings.seed, (number - 1) / order_.steps_per_epoch()));
  Random random = Random(job_.settings.seed).fork("dropout").fork(number);
  const Array key = Array::scalar(static_cast<uint32_t>(random.bits()));
  Named<Array> shared;
  if (objective_.whole) {
    shared = objective_.whole(corpus, step.examples, weights);
  }
  shared.add("key", key);
  const PackShape& shape = layout_.packing().shape;
  const Hardware& hardware = layout_.hardware();
  for (const Layout& whole : lay_out_step(lengths, shape)) {
    const auto [own, own_shape] = share_of(whole, shape, hardware.host, hardware.hosts);
    step.batches.push_back(
        pack(fields, own, own_shape, step.examples, data.tokens, layout_.rows(), shared));
    step.computed_tokens += shape.tokens();
  }
  return step;
}

}  // namespace octavo
