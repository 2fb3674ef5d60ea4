#include "hub/safetensors.h"

#include "weights.h"

namespace octavo::fuzz {

const Target kSafetensors("safetensors", [](std::string_view input) {
  read_every_tensor(put("model.safetensors", input), list_safetensors);
});

}  // namespace octavo::fuzz
