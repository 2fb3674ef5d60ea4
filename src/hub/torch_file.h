// Reads a state dict that torch.save wrote: a zip archive or, before PyTorch 1.6, a plain stream.
// Either holds a pickle, in which each tensor is a view of a storage, and the storages' bytes.
#pragma once

#include <map>

#include "hub/file_reader.h"
#include "hub/tensor_record.h"

namespace octavo {

// The pickle names something that is no part of a tensor. The message is that name.
class ForeignGlobal : public Error {
 public:
  using Error::Error;
};

TensorRecords list_torch_file(const FileReader& file);

// ---- Zip and zip64 archives that hold their files uncompressed, as PyTorch's do

bool is_zip(const FileReader& file);

// The bytes of each file, by its path in the archive.
std::map<std::string, FileReader> list_zip(const FileReader& archive);

}  // namespace octavo
