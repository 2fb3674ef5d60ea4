// Declares each flag once, against the option that it sets. Trainer's spellings are aliases.
#pragma once

#include "train/options.h"

namespace CLI {
class App;
}

namespace octavo {

void add_model_flag(CLI::App& command, std::string& model);
void add_device_flags(CLI::App& command, DeviceOptions& options);
void add_train_flags(CLI::App& command, TrainOptions& options);
void add_plan_flags(CLI::App& command, PlanOptions& options);
void add_inspect_flags(CLI::App& command, TrainOptions& options);
void add_evaluate_flags(CLI::App& command, InferenceOptions& options);
void add_predict_flags(CLI::App& command, PredictOptions& options);

}  // namespace octavo
