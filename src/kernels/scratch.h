#pragma once

#include <cstdint>
#include <vector>

namespace octavo::kernels {

constexpr int64_t kLineFloats = 16;  // In a cache line.

// Memory that a thread keeps from call to call.
class Scratch {
 public:
  // At least so many, from the start of a cache line. What was there before may be lost.
  float* floats(int64_t count) {
    if (std::ssize(memory_) < count + kLineFloats) memory_.resize(count + kLineFloats);
    const auto past = reinterpret_cast<uintptr_t>(memory_.data()) / sizeof(float) % kLineFloats;
    return memory_.data() + kLineFloats - past;
  }

 private:
  std::vector<float> memory_;
};

}  // namespace octavo::kernels
