// `octavo inspect`, as a function.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

// How training would read options.train. It needs no devices, and a model only for the lengths.
// Columns or a task that are not clear give a warning, and leave members null.
Json inspect(const TrainOptions& options, const Events& events);

}  // namespace octavo
