// The checkpoints of a run, in the format of docs/checkpoint-format.md.
#pragma once

#include <set>

#include "base/events.h"
#include "hub/safetensors.h"
#include "hub/stored_tensors.h"
#include "train/run_state.h"

namespace octavo {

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
