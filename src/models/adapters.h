// LoRA's adapters: which dense layers get one, which weights are then trained, and how an adapter
// is merged into its layer.
#pragma once

#include "models/config.h"

namespace octavo {

// The two matrices of an adapter, as PEFT names them.
struct AdapterNames {
  // Of the dense layer that has this weight.
  explicit AdapterNames(std::string_view weight);

  std::string down, up;
};

// The parts of a layer that `targets` name, as PEFT matches them: by the ends of their names.
// Without any, those are the queries' and the values'. A target that names none is refused.
Names adapted_parts(const ModelConfig& config, const Names& targets);

// One part of a layer, with its adapter if the config gives it one. `dims` is [out, in].
Dense adapted_dense(const Weights& layer, std::string_view part, const Dims& dims, bool has_bias,
                    const ModelConfig& config);

bool is_adapter(const WeightSpec& spec);
// Whether LoRA trains it: an adapter, or a weight of the head.
bool is_trained_by_lora(const WeightSpec& spec, const ModelConfig& config);
// A new adapter, as PEFT draws it. It changes nothing yet.
Array draw_adapter(const WeightSpec& spec, uint64_t seed);

// weight + scale x up x down
Array plus_adapter(const Array& weight, const Array& down, const Array& up, double scale);
ModelConfig without_adapters(ModelConfig config);
// Those of that model, from the weights of the one that `config` describes.
WeightValues merged(WeightValues weights, const ModelConfig& config);

}  // namespace octavo
