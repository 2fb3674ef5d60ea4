// Tells what a run would take, without running it and without the model's weights.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

// Packs the data and compiles the step, for options.target or else for this machine.
Json plan(const PlanOptions& options, const Events& events);

}  // namespace octavo
