#pragma once

#include <fcntl.h>

#include "fuzz.h"
#include "hub/stored_tensors.h"

namespace octavo::fuzz {

// Reads each tensor that `list` finds in the file, and the later half of each matrix's rows.
inline void read_every_tensor(const fs::path& path, const auto& list) {
  const StoredTensors tensors({path});
  const File file(path, O_RDONLY);
  for (const auto& [name, record] : list(FileReader(file))) {
    const Dims& dims = tensors.dims(name);
    require(tensors.read(name).shape().dims == dims);
    if (dims.size() == 2) tensors.read_rows(name, dims[0] / 2, dims[0] - dims[0] / 2);
  }
}

}  // namespace octavo::fuzz
