// Reads and writes the safetensors format.
#pragma once

#include <functional>

#include "hub/tensor_record.h"

namespace octavo {

// What the header lists, checked against the file's size.
TensorRecords list_safetensors(FileReader file);

struct NamedDims {
  std::string name;
  Dims dims;
};

// Writes fp32 tensors. `produce` is asked for each in turn, and hands its values to `write` whole
// or as consecutive pieces, so that no more than a piece need be in memory.
void write_safetensors(const fs::path& path, const std::vector<NamedDims>& tensors,
                       const std::function<void(size_t index, const PieceWriter& write)>& produce);

// Tensors that are read one at a time, in order.
struct TensorStream {
  std::vector<NamedDims> list;
  std::function<void(size_t index, const PieceWriter& write)> produce;
};

}  // namespace octavo
