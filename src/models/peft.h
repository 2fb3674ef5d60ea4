// A LoRA adapter as PEFT stores it: a config, and tensors that go on top of a base model's.
#pragma once

#include "hub/stored_tensors.h"
#include "models/config.h"

namespace octavo {

// Before the name of each of its tensors.
constexpr const char* kPeftPrefix = "base_model.model.";

// In the member "octavo" of an adapter's own model config.
constexpr const char* kBaseFingerprint = "base_fingerprint";

struct PeftAdapter {
  double scale = 1;              // Of what it adds.
  std::string flags;             // Those that would train it further.
  std::string base_fingerprint;  // Only Octavo's have one.
};

// It refuses any method but plain LoRA. `tensors` has the adapter's among others.
PeftAdapter read_peft(const fs::path& folder, const StoredTensors& tensors);

// The config.json of a base model, with the head that its adapter is for.
Json with_peft_head(Json base_config, const fs::path& config_file);

// Writes the config and the tensors of a model that LoRA has trained. `base` may be empty.
void write_peft(const fs::path& folder, const std::string& base, const ModelConfig& config,
                const WeightValues& weights);

}  // namespace octavo
