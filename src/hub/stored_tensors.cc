#include "hub/stored_tensors.h"

#include <fcntl.h>

#include "base/strings.h"
#include "hub/safetensors.h"
#include "hub/torch_file.h"

namespace octavo {
namespace {

// DataParallel and torch.compile each wrap a model, and so put a word before its weights' names.
std::string unwrapped(std::string_view name) {
  while (name.starts_with("module.") || name.starts_with("_orig_mod.")) {
    name.remove_prefix(name.find('.') + 1);
  }
  return std::string(name);
}

}  // namespace

StoredTensors::StoredTensors(const std::vector<fs::path>& files)
    : path_(files.size() == 1 ? files[0] : files.at(0).parent_path()) {
  for (const fs::path& file : files) add(file);
}

void StoredTensors::add(const fs::path& path) try {
  if (fs::exists(path) && !fs::is_regular_file(path)) throw Damage("it is not a file");
  const FileReader file(*files_.emplace_back(std::make_shared<const File>(path, O_RDONLY)));
  if (file.starts_with("version https://git-lfs")) {
    throw InputError("{} is a Git LFS pointer, not the weights\nrun `git lfs pull` in its folder",
                     path.string());
  }
  const bool is_safetensors = path.extension() == ".safetensors";
  for (const auto& [saved, record] :
       is_safetensors ? list_safetensors(file) : list_torch_file(file)) {
    const std::string name = unwrapped(saved);
    if (!record.fits()) throw Damage("the tensor {} does not fit in its bytes", quote(name));
    if (contains(name)) throw Damage("the tensor {} is in another shard too", quote(name));
    records_.emplace(name, record);
  }
} catch (const Damage& damage) {
  throw InputError("{} is damaged: {}\ndelete {}, and fetch or save the model again", path.string(),
                   damage.what(), fs::weakly_canonical(path).string());
} catch (const ForeignGlobal& global) {
  throw InputError(
      "{} holds more than tensors: its pickle names {}, and Octavo runs no code from a model\n"
      "if you trust the file, load it in Python, call save_pretrained, and give that folder",
      path.string(), quote(global.what()));
}

std::vector<std::string> StoredTensors::names() const {
  std::vector<std::string> all;
  for (const auto& [name, record] : records_) all.push_back(name);
  return all;
}

Array StoredTensors::read_rows(const std::string& name, int64_t first, int64_t count) const {
  TensorRecord rows = floats(name);
  if (rows.dims.size() != 2 || first < 0 || count < 0 || count > rows.dims[0] - first) {
    throw Error("cannot read {} from row {} of {}, which is [{}]", counted(count, "row"), first,
                name, fmt::join(rows.dims, ", "));
  }
  rows.dims[0] = count;
  if (element_count(rows.dims) > 0) rows.data.skip(first * rows.strides[0] * rows.float_bytes());
  return rows.read();
}

const TensorRecord& StoredTensors::at(const std::string& name) const {
  if (!contains(name)) {
    throw InputError("{} has no tensor {}\nfetch or save it again", path_.string(), quote(name));
  }
  return records_.at(name);
}

const TensorRecord& StoredTensors::floats(const std::string& name) const {
  const TensorRecord& record = at(name);
  if (record.float_bytes() == 0) {
    throw InputError("{}: the tensor {} has the type {}\nsave the model in fp32, fp16 or bf16",
                     record.data.file().path().string(), name, quote(record.type));
  }
  return record;
}

}  // namespace octavo
