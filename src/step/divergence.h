// The error of a run that is no longer finite.
#pragma once

#include "job/job.h"

namespace octavo {

// Resuming would only repeat it.
class Diverged : public Error {
 public:
  using Error::Error;
};

// The message says where the step's `examples` are in their files.
[[noreturn]] void report_divergence(const Job& job, std::string_view what, int64_t step,
                                    DType precision, std::span<const int32_t> examples = {});

}  // namespace octavo
