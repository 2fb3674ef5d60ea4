#include "models/adapters.h"

#include <cmath>

#include "base/strings.h"
#include "models/model.h"

namespace octavo {
namespace {

constexpr std::string_view kDown = "lora_A.weight", kUp = "lora_B.weight";

Names dense_parts(const ModelConfig& config) {
  const EncoderNames& names = config.family->names;
  const RelativePositions& relative = config.relative;
  const bool has_own = !relative.shares_projections;
  Names parts;
  for (const std::string_view part :
       {names.query, names.key, names.value, names.attention_output, names.up, names.down,
        has_own && relative.makes_keys ? names.relative_key : "",
        has_own && relative.makes_queries ? names.relative_query : ""}) {
    if (!part.empty()) parts.emplace_back(part);
  }
  return parts;
}

}  // namespace

AdapterNames::AdapterNames(std::string_view weight) {
  const std::string layer(weight.substr(0, weight.rfind('.') + 1));
  down = layer + std::string(kDown);
  up = layer + std::string(kUp);
}

Names adapted_parts(const ModelConfig& config, const Names& targets) {
  const EncoderNames& names = config.family->names;
  Names parts = dense_parts(config);
  const auto is_named = [](const std::string& part, const std::string& target) {
    return target == "all-linear" || part == target || part.ends_with("." + target);
  };
  for (const std::string& target : targets) {
    if (std::ranges::any_of(parts, [&](auto& part) { return is_named(part, target); })) continue;
    throw InputError(
        "--lora-targets {} is not a dense layer of this model's\n"
        "give all-linear, or the ends of some of these: {}",
        quote(target), fmt::join(parts, ", "));
  }
  std::erase_if(parts, [&](const std::string& part) {
    if (targets.empty()) return part != names.query && part != names.value;
    return std::ranges::none_of(targets, std::bind_front(is_named, part));
  });
  return parts;
}

Dense adapted_dense(const Weights& layer, std::string_view part, const Dims& dims, bool has_bias,
                    const ModelConfig& config) {
  const Weights own = layer / part;
  Dense dense(own, dims[1], dims[0], has_bias);
  const Adapters& adapters = config.adapters;
  const auto place = std::ranges::find(adapters.parts, part);
  if (place == adapters.parts.end()) return dense;
  dense.adapter = {.down = own.get(kDown, {adapters.rank, dims[1]}, WeightSpec::Role::kMatrix),
                   .up = own.get(kUp, {dims[0], adapters.rank}, WeightSpec::Role::kMatrix),
                   .scale = adapters.scale(),
                   .site = kFirstAdapter + static_cast<int>(place - adapters.parts.begin()),
                   .rate = adapters.dropout};
  return dense;
}

bool is_adapter(const WeightSpec& spec) {
  return spec.name.ends_with(kDown) || spec.name.ends_with(kUp);
}

bool is_trained_by_lora(const WeightSpec& spec, const ModelConfig& config) {
  if (spec.level <= std::ssize(config.layers)) return is_adapter(spec);
  const EncoderNames& names = config.family->names;
  if (spec.name.starts_with(fmt::format("{}.{}.", names.root, names.final_norm))) return false;
  // A masked-LM head's last layer is the word table, and PEFT cannot store its bias alone.
  return config.head.kind != HeadKind::kMaskedWords || spec.name != config.output_weight("bias");
}

Array draw_adapter(const WeightSpec& spec, uint64_t seed) {
  std::vector<float> values(element_count(spec.dims));
  if (spec.name.ends_with(kDown)) {
    Random random = Random(seed).fork(spec.name);
    const double bound = 1 / std::sqrt(static_cast<double>(spec.dims[1]));
    for (float& value : values) value = static_cast<float>((2 * random.uniform() - 1) * bound);
  }
  return {spec.dims, std::move(values)};
}

Array plus_adapter(const Array& weight, const Array& down, const Array& up, double scale) {
  const Dims& dims = weight.shape().dims;
  const int64_t width = dims[1], rank = down.shape().dims[0];
  std::vector<float> sums(weight.values<float>().begin(), weight.values<float>().end());
  for (int64_t row = 0; row < dims[0]; ++row) {
    for (int64_t k = 0; k < rank; ++k) {
      const auto factor = static_cast<float>(scale * up.values<float>()[row * rank + k]);
      const std::span<const float> direction = down.values<float>().subspan(k * width, width);
      for (int64_t i = 0; i < width; ++i) sums[row * width + i] += factor * direction[i];
    }
  }
  return {dims, std::move(sums)};
}

ModelConfig without_adapters(ModelConfig config) {
  config.adapters = {};
  return config;
}

WeightValues merged(WeightValues weights, const ModelConfig& config) {
  return [weights = std::move(weights), shapes = weight_shapes(config, DType::kF32),
          scale = config.adapters.scale()](const std::string& name, const PieceWriter& write) {
    const AdapterNames adapter(name);
    if (!name.ends_with(".weight") || !shapes.contains(adapter.down)) return weights(name, write);
    const Array down = whole_weight(weights, adapter.down), up = whole_weight(weights, adapter.up);
    write(plus_adapter(whole_weight(weights, name), down, up, scale));
  };
}

}  // namespace octavo
