#include "run/group_folder.h"

#include <fcntl.h>

#include "base/folder.h"
#include "job/group_paths.h"
#include "job/trials.h"
#include "run/run_folder.h"

namespace octavo {
namespace {

constexpr int kGroupVersion = 1;
// The summary is first, so that no kill leaves a claim to what has gone.
constexpr const char* kResults[] = {"summary.json",
                                    "report.html",
                                    "predictions/oof.csv",
                                    "predictions/oof.rows.jsonl",
                                    "predictions/oof.estimates.jsonl",
                                    "predictions/valid.csv",
                                    "predictions/test.csv",
                                    "predictions/test.rows.jsonl",
                                    "predictions/test.estimates.jsonl",
                                    "predictions/submission.csv"};

// As when they were copied there from several machines.
bool has_only_folds(const fs::path& folder) {
  return fs::is_directory(folder) && fold_folders(folder).size() == entries_of(folder).size();
}

}  // namespace

const GroupKind kFoldsGroup{.format = "octavo-folds",
                            .holds = "folds",
                            .way_on = "pass the same --folds to go on with them, or ",
                            .member = fold_folder,
                            .most_members = Folds::kMost,
                            .is_gathered_in = has_only_folds};
const GroupKind kSweepGroup{.format = kSweepFormat,
                            .holds = "a sweep",
                            .way_on = "pass the same --sweep to go on with it, or ",
                            .member = trial_folder,
                            .most_members = Trial::kMost};
const GroupKind kBlendGroup{.format = "octavo-blend", .holds = "a blend"};

const GroupKind* group_in(const fs::path& folder) {
  const Json record = read_json_or_null(folder / "run.json");
  for (const GroupKind* kind : {&kFoldsGroup, &kSweepGroup, &kBlendGroup}) {
    if (member<Json>(record, "format") != Json(kind->format)) continue;
    require_readable(record, kGroupVersion, folder);
    return kind;
  }
  return nullptr;
}

GroupFolder::GroupFolder(const GroupKind& kind, fs::path path, const Paths& inputs)
    : kind_(kind), path_(std::move(path)) {
  if (fs::is_directory(path_)) lock_run(lock_.emplace(path_, O_RDONLY), /*is_reader=*/false);
  const bool is_gathered = kind.is_gathered_in != nullptr && kind.is_gathered_in(path_);
  if (!is_unused(path_) && group_in(path_) != &kind && !is_gathered) {
    throw InputError("{} holds something other than {}\ngive --out a new or empty folder",
                     path_.string(), kind.holds);
  }
  Paths outputs;
  for (const char* name : kResults) outputs.push_back(path_ / name);
  for (int index = 0; index < kind.most_members; ++index) {
    outputs.push_back(kind.member(path_, index));
  }
  require_apart(inputs, outputs);
}

GroupFolder::GroupFolder(const GroupKind& kind, const TrainOptions& options)
    : GroupFolder(kind, options.out,
                  concat({{options.model}, options.train, options.valid, options.test})) {
  if (!options.resume_from.empty() && group_in(options.resume_from) != &kind) {
    throw InputError("--resume-from {} does not hold {}\ngive the --out folder of the same command",
                     options.resume_from.string(), kind.holds);
  }
  refuse_overwriting_source(options);
}

void GroupFolder::open() {
  create_out(path_);
  if (!lock_) lock_run(lock_.emplace(path_, O_RDONLY), /*is_reader=*/false);
  write_json(path_ / "run.json", {{"format", kind_.format}, {"version", kGroupVersion}});
}

void GroupFolder::withdraw_results() const {
  for (const char* name : kResults) fs::remove(path_ / name);
}

void GroupFolder::set_aside_from(int index, const Events& events) const {
  for (; index < kind_.most_members; ++index) {
    const fs::path old = kind_.member(path_, index);
    if (!fs::exists(old)) continue;
    fs::path aside = path_ / ("old-" + old.filename().string());
    while (fs::exists(aside)) aside.replace_filename("old-" + aside.filename().string());
    move_whole(old, aside);
    events.note(
        fmt::format("{} is no part of this command, and is now {}", old.string(), aside.string()));
  }
}

}  // namespace octavo
