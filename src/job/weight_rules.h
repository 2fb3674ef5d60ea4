// Which weights a run trains, and at which rates.
#pragma once

#include "job/settings.h"
#include "models/config.h"

namespace octavo {

// Those that --lora asks for, if any.
Adapters adapters_for(const Settings& settings, const ModelConfig& config);

// Each weight of the model with its rule. It refuses settings that do not fit the model, or each
// other.
Parameters parameters_for(const Settings& settings, const ModelConfig& config);

}  // namespace octavo
