// The checkpoints of a run, in the format of docs/checkpoint-format.md.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "base/events.h"
#include "base/folder.h"
#include "base/strings.h"
#include "hub/safetensors.h"
#include "hub/stored_tensors.h"
#include "run/run_state.h"

namespace octavo {

// Checkpoints and kept models are in folders named step-N.
inline fs::path step_folder(const fs::path& parent, int64_t step) {
  return parent / ("step-" + std::to_string(step));
}

// By their steps.
inline std::map<int64_t, fs::path> step_folders(const fs::path& parent) {
  std::map<int64_t, fs::path> folders;
  for (const fs::path& path : entries_of(parent)) {
    const std::string name = path.filename();
    const double number = parse_number(name.substr(name.find('-') + 1)).value_or(0);
    const auto step = static_cast<int64_t>(std::clamp(number, 0.0, 1e18));
    if (path == step_folder(parent, step)) folders[step] = path;
  }
  return folders;
}

// One that is whole.
struct Checkpoint {
  fs::path folder;
  Json record;  // The run's run.json, as it was then.
  RunState state;
  StoredTensors tensors;

  // Throws unless the tensor has those dimensions.
  Array read(const std::string& name, const Dims& dims) const;
};

class Checkpoints {
 public:
  explicit Checkpoints(const fs::path& run) : folder_(run / "checkpoints") {}

  const fs::path& folder() const { return folder_; }
  std::optional<int64_t> newest_step() const;
  bool empty() const { return !newest_step(); }

  // The newest that passes its checksums, with a note for each that does not. Nothing if there is
  // none at all, and an error if all are damaged.
  std::optional<Checkpoint> load(const Events& events) const;
  // The newest `record` that can be read, unchecked, or null.
  Json record() const;
  // The steps of the kept models that any of them would resume with.
  std::set<int64_t> kept_steps() const;

  // Returns its folder. The one before it stays, and older ones go.
  fs::path write(const Json& record, const RunState& state, const TensorStream& tensors) const;

  void keep_newest(size_t count) const;
  void remove_after(int64_t step) const;

 private:
  fs::path folder_;
};

}  // namespace octavo
