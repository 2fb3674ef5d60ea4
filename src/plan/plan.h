// Tells what a run would take, without running it and without the model's weights.
#pragma once

#include "base/events.h"
#include "job/options.h"
#include "runtime/tpus.h"
#include "step/step_layout.h"

namespace octavo {

// Packs the data and compiles the step, for options.target or else for this machine.
Json plan(const PlanOptions& options, const Events& events);

// What a job would take on the other slices of a TPU's generation, without compiling for them.
// The members `scaling`, with an object for each slice, and `best_target`: the smallest of them
// that is nearly as fast as any. The global batch stays the same. `layout` has been compiled for
// one slice, where the run would compute and exchange for so many seconds. Latency and a step's
// fixed costs are left out, which favours large slices.
Json scaling(const Job& job, const StepLayout& layout, const Tpu& tpu, double computing,
             double exchanging);

}  // namespace octavo
