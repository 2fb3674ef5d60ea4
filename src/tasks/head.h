// The head that a model gets for a task.
#pragma once

#include "models/pretrained.h"
#include "tasks/task_spec.h"

namespace octavo {

// Tells the user of a head that is not standard.
std::string foreign_head_warning(const ModelConfig& config);

// The same weights, but the head gives its outputs rescaled. It must not be a custom one.
WeightValues folded_into(WeightValues weights, const ModelConfig& config,
                         const Rescaling& rescaling);

// `config` with the head for a task.
ModelConfig with_head(ModelConfig config, const TaskSpec& task, Pooling pooling,
                      const HeadMaker& custom = {}, bool normalises = false);

}  // namespace octavo
