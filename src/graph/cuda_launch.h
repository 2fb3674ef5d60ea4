// One launch of a kernel of the folder cuda/, as a program's text hands it to the runtime.
#pragma once

#include <array>

#include "base/json.h"

namespace octavo {

struct CudaLaunch {
  std::string file, kernel;
  std::string constants;  // Their definitions, which go before the file.
  std::array<int64_t, 3> blocks;
  int64_t threads;
  // The kernel takes a pointer to each input, so many bytes in, and then to each result.
  std::vector<int64_t> offsets;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(CudaLaunch, file, kernel, constants, blocks, threads, offsets)
};

// The tokens that a block of the attention kernel takes. A micro-batch must have whole tiles.
constexpr int64_t kCudaTile = 64;

}  // namespace octavo
