// A LoRA adapter as PEFT stores it: a config, and tensors that go on top of a base model's.
#pragma once

#include "hub/stored_tensors.h"
#include "models/config.h"

namespace octavo {

// Before the name of each of its tensors.
constexpr const char* kPeftPrefix = "base_model.model.";

// What its adapters are multiplied by. It refuses any method but plain LoRA. `tensors` has the
// adapter's among others.
double read_peft_scale(const fs::path& config_file, const StoredTensors& tensors);

// The config.json of a base model, with the head that its adapter is for.
Json with_peft_head(Json base_config, const fs::path& config_file);

// Writes the config and the tensors of a model that LoRA has trained. `base` may be empty.
void write_peft(const fs::path& folder, const std::string& base, const ModelConfig& config,
                const WeightValues& weights);

}  // namespace octavo
