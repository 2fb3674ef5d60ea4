// Refuses, before training, a run that the host's memory cannot hold.
#pragma once

#include "step/engine.h"
#include "step/strategy.h"

namespace octavo {

// CPU devices share the memory that is left, so their steps may be made smaller instead: on every
// host, to fit the one that has least. The hosts must be in step.
void fit_host_memory(const Job& job, Strategy& strategy, Crew& crew);

// The job's strategy on the engine's devices, so fitted.
Strategy fitted_strategy(const Job& job, const Engine& engine);

}  // namespace octavo
