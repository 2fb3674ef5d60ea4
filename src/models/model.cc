#include "models/model.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "batch/masking.h"
#include "graph/portable.h"
#include "models/module_head.h"
#include "models/word_head.h"

namespace octavo {
namespace {

// The mean of each example's tokens, over those that `counts` marks with 1 and not 0.
// members: [slots, tokens]; x and counts: [tokens, width] -> [slots, width]
Tensor mean_over(const Tensor& members, const Tensor& x, const Tensor& counts) {
  return einsum("st,tw->sw", members, x * counts) /
         maximum(einsum("st,tw->sw", members, counts), 1);
}

// x: [tokens, width] -> [slots, width], or twice that with the maximum beside the mean.
Tensor pool(const Tensor& x, const Batch& batch, Pooling pooling) {
  const Tensor is_member = batch.membership();
  const Tensor members = convert(is_member, x.type());
  Tensor mean = einsum("st,tw->sw", members, x) / maximum(row_sum(members), 1);
  if (pooling == Pooling::kMean) return mean;

  // Row 0 gathers the empty tokens. The maximum is then the mean of the tokens that reach it.
  const Tensor numbers = unsqueeze(iota(DType::kI32, members.dim(0)) + 1, -1);
  const Tensor row = sum(select(is_member, numbers, 0), {0});
  const Tensor lowest = full({x.type(), {members.dim(0) + 1, x.dim(1)}}, kMasked);
  const Tensor reaches = equal(x, take_rows(max_rows(lowest, row, x), row));
  return concatenate({mean, mean_over(members, x, convert(reaches, x.type()))});
}

void name_stacks(const ModelConfig& config, std::vector<WeightSpec>& specs) {
  const auto start_of = [&](size_t layer) {
    return std::ranges::lower_bound(specs, static_cast<int64_t>(layer) + 1, {}, &WeightSpec::level);
  };
  for (const LayerRun& run : layer_runs(config)) {
    if (run.repeats == 1 || config.shares_layers) continue;
    const std::span all(start_of(run.first), start_of(run.end()));
    for (size_t i = 0; i < all.size(); ++i) all[i].stack = all[i % (all.size() / run.repeats)].name;
  }
}

}  // namespace

Tensor unit_length(const Tensor& x) { return x * rsqrt(maximum(row_sum(x * x), 1e-12)); }

Tensor checked(Tensor result, const Dims& dims, std::string_view part) {
  if (result && result.type() == DType::kF32 && result.dims() == dims) return result;
  throw Error("the custom {} must give fp32 values of the shape [{}], and gives [{}]", part,
              fmt::join(dims, ", "), fmt::join(result ? result.dims() : Dims(), ", "));
}

Model::Model(const Weights& weights, const ModelConfig& config)
    : config_(config), encoder_(weights / config.family->names.root, config) {
  const Weights top = weights.at_level(std::ssize(config.layers) + 1);
  const HeadPlan& plan = config.head_plan();
  if (config.head.module) {
    module_weights_ = config.head.module->take(top);
    return;
  }
  if (config.head.custom) {
    custom_ = config.head.custom(top / plan.output, config.width, config.head.outputs);
    return;
  }
  if (config.head.kind == HeadKind::kEmbedding) return;
  if (config.head.kind == HeadKind::kMaskedWords) {
    const int64_t width = config.embedding_width.value_or(config.width);
    hidden_ = {top / plan.hidden, config.width, width, config.has_bias.head};
    norm_ = {top / plan.norm, width, config.norm_epsilon, config.has_bias.norm};
    output_.bias = bias_or_zeros(top / plan.output, config.vocabulary, true);
    return;
  }
  const int64_t width = (config.head.pooling == Pooling::kMeanMax ? 2 : 1) * config.width;
  if (config.head.pooling == Pooling::kAttention) {
    scorer_ = {top / plan.output / "attention.dense", width, width};
    score_ = {top / plan.output / "attention.score", width, 1, /*has_bias=*/false};
  }
  if (!plan.hidden.empty()) hidden_ = {top / plan.hidden, width, width, config.has_bias.head};
  if (!plan.norm.empty()) norm_ = config.norm(top / plan.norm);
  output_ = {top / plan.output, width, config.head.outputs, true};
}

Tensor Model::operator()(const Batch& batch, const Noise& noise) const {
  Tensor each = config_.head.module ? module_logits(batch, noise) : logits(batch, noise);
  if (config_.window > 0) {
    const Tensor alike =
        convert(equal(unsqueeze(batch.slot_rows, -1), batch.slot_rows), each.type());
    each = einsum("st,to->so", alike, each) / row_sum(alike);
  }
  return config_.head.normalises ? unit_length(each) : each;
}

Tensor Model::logits(const Batch& batch, const Noise& noise) const {
  const Pooling pooling = config_.head.pooling;
  const Noise slots = noise.fork(1).fork(batch.slot_examples);
  if (pooling == Pooling::kFirst) {
    return head(encoder_.first_tokens(batch, noise.fork(0)), slots);
  }
  const Tensor x = encoder_.all_tokens(batch, noise.fork(0));
  if (config_.head.kind == HeadKind::kMaskedWords) {
    if (is_portable()) return dense(transform(x), encoder_.word_table(), output_.bias);
    return score_guesses(transform(pick(x, batch.fields["picks"])), encoder_.word_table(),
                         output_.bias, batch);
  }
  if (custom_) {
    const HeadInputs in{reshape(x, {-1, config_.width}), batch.membership(), batch.first_tokens,
                        slots};
    return checked(custom_(in), {in.members.dim(0), config_.head.outputs}, "head");
  }
  if (pooling != Pooling::kNone) {
    return head(pooled(reshape(x, {-1, config_.width}), batch), slots);
  }
  const Noise tokens = noise.fork(1).fork(Places{batch.examples, batch.positions});
  return reshape(head(x, tokens), {-1, config_.head.outputs});
}

Tensor Model::module_logits(const Batch& batch, const Noise& noise) const {
  const HeadConfig& head = config_.head;
  const ModuleHead& module = *head.module;
  Batch read = batch;
  if (!module.passes_types()) read.types = zeros_like(batch.types);
  Tensors states(config_.layers.size() + 2);
  if (module.needs_each_layer() && !module.reads_first_alone()) {
    states = encoder_.all_states(read, noise.fork(0));
  } else {
    states.back() = module.reads_first_alone() ? encoder_.first_tokens(read, noise.fork(0))
                                               : encoder_.all_tokens(read, noise.fork(0));
  }
  const int64_t row = batch.tokens.dim(1), known = config_.form.longest;
  Tensor x = module(module_weights_, states, batch,
                    config_.attended(known > 0 ? std::min(known, row) : row),
                    noise.fork(1).fork(batch.slot_examples), static_cast<bool>(noise));
  const auto ending = module.ending(static_cast<bool>(noise));
  if (head.gives_numbers && ending == ModuleHead::Ending::kSigmoid) return 0.5 + 0.5 * tanh(x / 2);
  if (head.gives_numbers && ending == ModuleHead::Ending::kSoftmax) return softmax(x);
  if (module.outputs() == head.outputs) return x;
  return pad(x, head.positive == 1 ? 1 : 0, head.positive == 1 ? 0 : 1, -1);
}

// With attention, a softmax over each example's tokens weights them (Bahdanau et al., 2015).
Tensor Model::pooled(const Tensor& x, const Batch& batch) const {
  if (!scorer_) return pool(x, batch, config_.head.pooling);
  const Tensor scores = reshape(score_(tanh(scorer_(x))), {-1});
  return einsum("st,tw->sw", softmax(select(batch.membership(), scores, kMasked)), x);
}

Tensor Model::transform(const Tensor& x) const {
  return norm_(activate(hidden_(x), config_.head_plan().activation.value_or(config_.activation)));
}

Tensor Model::head(Tensor x, const Noise& noise) const {
  if (!output_) return x;
  const HeadPlan& plan = config_.head_plan();
  if (plan.drops_input) x = noise.dropout(1, config_.dropout.head_input)(x);
  if (hidden_) x = transform(x);
  return output_(noise.dropout(0, config_.dropout.of_head(config_.head.kind))(x));
}

std::vector<WeightSpec> weight_specs(const ModelConfig& config) {
  std::vector<WeightSpec> specs =
      Weights::taken_by([&](const Weights& all) { Model(all, config); });
  for (std::set<std::string> names; const WeightSpec& spec : specs) {
    if (!names.insert(spec.name).second || spec.dims.empty() || spec.dims.size() > 2) {
      throw Error("the weight {} needs a name of its own, and one or two axes", spec.name);
    }
  }
  name_stacks(config, specs);
  for (WeightSpec& spec : specs) {
    const auto is = [&](std::string_view part) {
      return spec.name.ends_with(fmt::format(".{}.weight", part));
    };
    spec.continues_product = spec.level <= std::ssize(config.layers) &&
                             (is(config.family->names.key) || is(config.family->names.value));
  }
  return specs;
}

Named<Shape> weight_shapes(const ModelConfig& config, DType precision) {
  Named<Shape> shapes;
  for (const WeightSpec& spec : weight_specs(config)) shapes.add(spec.name, spec.shape(precision));
  return shapes;
}

Parameters parameters_of(const ModelConfig& config,
                         const std::function<WeightRule(const WeightSpec&)>& rule_of) {
  Parameters parameters;
  for (const WeightSpec& spec : weight_specs(config)) {
    parameters.add(spec.name, {spec, rule_of(spec)});
  }
  return parameters;
}

BatchFields model_fields(const ModelConfig& config, const std::optional<Random>& epoch) {
  if (config.head.kind != HeadKind::kMaskedWords) return token_fields();
  return masked_fields({config.mask_id.value(), config.vocabulary}, epoch);
}

UsedRows rows_used(const ModelConfig& config, const TokenStore& tokens) {
  return {tokens, config.vocabulary, config.padding_id, config.head.kind == HeadKind::kMaskedWords};
}

ModelConfig cut_down(ModelConfig config, const UsedRows& rows) {
  config.padding_row = rows.padding_row();
  config.vocabulary = rows.size();
  return config;
}

}  // namespace octavo
