// Lets programs call the kernels of the folder cuda/. NVRTC compiles each when it is first called.
// Private to runtime/.
#pragma once

#include "runtime/compile_cache.h"
#include "runtime/plugin.h"

namespace octavo {

// Enough for compiling such programs. Returns false if the plugin cannot call foreign code.
bool register_cuda_kernels(const Plugin& plugin, int gpus);

// For running them too, on GPUs of this compute capability. `cache` may be null. Throws Error,
// which says what is missing.
void prepare_cuda_kernels(const fs::path& plugin, double capability,
                          std::shared_ptr<const CompileCache> cache);

}  // namespace octavo
