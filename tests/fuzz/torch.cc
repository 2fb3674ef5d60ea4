#include "hub/torch_file.h"
#include "weights.h"

namespace octavo::fuzz {

const Target kTorch("torch", [](std::string_view input) {
  read_every_tensor(put("pytorch_model.bin", input), list_torch_file);
});

}  // namespace octavo::fuzz
