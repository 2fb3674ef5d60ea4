// Declares each flag once, against the option that it sets.
#pragma once

#include "job/options.h"

namespace CLI {
class App;
}

namespace octavo {

// How the program is told things and tells of them. No result depends on these.
struct FrontOptions {
  Paths configs;  // Only to declare the flag: resolve_arguments has read them already.
  std::string progress = "auto";
  fs::path events;
  std::string track = "none", run_name;
};

void add_front_flags(CLI::App& command, FrontOptions& options);
void add_tracking_flags(CLI::App& command, FrontOptions& options);
void add_model_flag(CLI::App& command, std::string& model);
void add_device_flags(CLI::App& command, DeviceOptions& options);
void add_train_flags(CLI::App& command, TrainOptions& options);
void add_plan_flags(CLI::App& command, PlanOptions& options);
void add_inspect_flags(CLI::App& command, TrainOptions& options);
void add_evaluate_flags(CLI::App& command, InferenceOptions& options);
void add_predict_flags(CLI::App& command, PredictOptions& options);

}  // namespace octavo
