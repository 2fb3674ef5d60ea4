// The model in training, scored on the validation data.
#pragma once

#include "train/predictor.h"
#include "train/trainer.h"

namespace octavo {

// Sets the model's thresholds and scores. May throw Interrupted.
Estimates validate(const Job& job, const Trainer& trainer, Predictor& validator, KeptModel& model);

}  // namespace octavo
