// The learning rate at each step, as Trainer has it.
#pragma once

#include <cstdint>
#include <string>

namespace octavo {

struct Schedule {
  std::string kind = "linear";  // After the warm-up: linear, cosine or constant.
  double peak = 0;
  int64_t warmup_steps = 0;
  int64_t steps = 0;

  // Steps count from 1. With a warm-up, the first has a rate of 0.
  double rate(int64_t step) const;
};

}  // namespace octavo
