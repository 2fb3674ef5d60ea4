// The tensors in a model's weight files, whatever their format. The files stay open, so one that is
// replaced meanwhile is still read as it was; and none is mapped, so only results take memory.
#pragma once

#include "hub/tensor_record.h"

namespace octavo {

class StoredTensors {
 public:
  // One file or all the shards: safetensors if so named, and otherwise PyTorch's.
  explicit StoredTensors(const std::vector<fs::path>& files);

  // For messages: the file, or the folder of the shards.
  const fs::path& path() const { return path_; }
  bool contains(const std::string& name) const { return records_.contains(name); }
  std::vector<std::string> names() const;
  const Dims& dims(const std::string& name) const { return at(name).dims; }

  // In fp32, from fp32, fp16 or bf16. Any other type is an error. Threads may read at once.
  Array read(const std::string& name) const { return floats(name).read(); }
  // The same for some rows of a matrix: [count, columns].
  Array read_rows(const std::string& name, int64_t first, int64_t count) const;

 private:
  void add(const fs::path& path);
  const TensorRecord& at(const std::string& name) const;
  const TensorRecord& floats(const std::string& name) const;

  fs::path path_;
  std::vector<std::shared_ptr<const File>> files_;  // The records point into these.
  TensorRecords records_;
};

}  // namespace octavo
