// What must stay the same for a run to be resumed: all that decides its result, but no path.
#pragma once

#include "job/job.h"

namespace octavo {

// Of a job whose weights are loaded. A member that is absent counts as null, so a new setting must
// be null at its default for older runs to resume.
Json identity_of(const Job& job);

}  // namespace octavo
