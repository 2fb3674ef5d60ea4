// The folder into which a run writes. It is known by its run.json; any other is left alone.
#pragma once

#include "job/options.h"
#include "run/checkpoint.h"
#include "step/step_layout.h"

namespace octavo {

// A run's run.json, or its copy in a checkpoint if that is damaged. Null if the folder is no run.
Json read_record(const fs::path& folder);
// Of a run that is about to start.
Json make_record(const Json& members, bool is_version_1);

// Refuses the record of a `folder` whose format is newer than `version`.
void require_readable(const Json& record, int version, const fs::path& folder);
void refuse_overwriting_source(const TrainOptions& options);

// Whether it is absent, or has nothing in it.
bool is_unused(const fs::path& folder);
void create_out(const fs::path& folder);
// Refuses an input that lies in any of the `outputs`.
void require_apart(const Paths& inputs, const Paths& outputs);

// Takes the lock on a run's folder. Readers share it.
void lock_run(File& folder, bool is_reader);

class RunFolder {
 public:
  // Throws unless the run may use options.out. Writes nothing.
  explicit RunFolder(const TrainOptions& options);

  // Keeps other runs out of it, if it exists. Of hosts that share it, only one may.
  void lock();

  const fs::path& path() const { return path_; }
  fs::path events() const { return path_ / "events.jsonl"; }
  fs::path summary() const { return path_ / "summary.json"; }
  // What an earlier run has written here.
  int64_t bytes() const;

  void require_writable() const;

  // Creates the folder, and makes it that of a run at the checkpoint `from`, or else at its start.
  // If `origin` is another folder, the run there is copied.
  void open(const Json& record, const fs::path& origin, const Checkpoint* from,
            const Events& events);
  // Removes what an earlier run has written, as --overwrite does. Its model stays for now.
  void clear(const Events& events) const;

 private:
  void create();
  void remove_drafts() const;

  fs::path path_;
  bool overwrites_;
  std::optional<File> lock_;
};

struct DiskUse {
  int64_t most = 0, at_end = 0;  // In bytes.
};

DiskUse disk_use(const Job& job, const StepLayout& layout);
// Refuses, before training, what the disk cannot hold. The folder has `held` bytes of it already.
void require_disk_space(int64_t bytes, const fs::path& folder, int64_t held);

}  // namespace octavo
