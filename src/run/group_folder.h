// The folder of a cross-validation, a sweep or a blend: what is made of several runs, and for the
// first two those runs' own folders.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

struct GroupKind {
  const char* format;  // In its run.json.
  const char* holds;   // These two are for messages.
  const char* way_on = "";
  fs::path (*member)(const fs::path& whole, int index) = nullptr;
  int most_members = 0;
  // Whether a folder without a run.json still counts as this kind.
  bool (*is_gathered_in)(const fs::path& folder) = nullptr;
};

extern const GroupKind kFoldsGroup, kSweepGroup, kBlendGroup;

// Null if the folder is none of them.
const GroupKind* group_in(const fs::path& folder);

class GroupFolder {
 public:
  // Throws unless it may use the folder, and would overwrite none of the `inputs` there. Locks it
  // if it exists, and writes nothing.
  GroupFolder(const GroupKind& kind, fs::path path, const Paths& inputs);
  // For options.out. It checks --resume-from too.
  GroupFolder(const GroupKind& kind, const TrainOptions& options);

  const fs::path& path() const { return path_; }
  fs::path summary() const { return path_ / "summary.json"; }

  void open();
  // Removes what was made of the runs, before one of them changes.
  void withdraw_results() const;
  // Renames the members' folders from that one on, which an earlier command has left.
  void set_aside_from(int index, const Events& events) const;

 private:
  const GroupKind& kind_;
  fs::path path_;
  std::optional<File> lock_;
};

}  // namespace octavo
