#include "run/run_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "run/checkpoint.h"
#include "run/group_folder.h"
#include "run/model_store.h"
#include "run/users_files.h"

namespace octavo {
namespace {

constexpr const char* kMarker = "run.json";
constexpr const char* kFormat = "octavo-run";
constexpr int kVersion = 2;
// A copy of a run skips the first three, which it writes in an order of its own.
constexpr const char* kOutputs[] = {"summary.json",
                                    "checkpoints",
                                    "model",
                                    "best",
                                    "predictions/valid.csv",
                                    "predictions/test.csv",
                                    "events.jsonl",
                                    "tensorboard",
                                    "report.html",
                                    "adapter",
                                    "predictions/valid.estimates.jsonl",
                                    "predictions/test.estimates.jsonl"};

// NAME.tmp, NAME.old.tmp or NAME.PID.tmp, as base/ names what is half written or half removed.
bool is_draft_of(const fs::path& path, const fs::path& target) {
  if (path.extension() != ".tmp") return false;
  const fs::path name = path.stem();
  const std::string mark = name.extension();
  const bool is_marked = mark == ".old" || mark.find_first_not_of(".0123456789") == mark.npos;
  return name == target.filename() || (is_marked && name.stem() == target.filename());
}

bool is_within(const fs::path& path, const fs::path& folder) {
  if (!fs::exists(path) || !fs::exists(folder) || fs::is_other(path)) return false;
  const fs::path outer = fs::canonical(folder);
  const fs::path inner = fs::canonical(path);
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

[[noreturn]] void refuse_as_in_use(const fs::path& folder, bool is_reader) {
  throw InputError("another run is using {}\nwait for it{}", folder.string(),
                   is_reader ? " to stop" : ", or choose another --out");
}

// Checkpoints and models appear whole by being renamed. Both names here are those of drafts.
void require_renaming(const fs::path& run) {
  const fs::path from = run / "checkpoints.tmp", to = run / "checkpoints.old.tmp";
  fs::create_directory(from);
  write_file(from / "trial", "");  // A bucket may rename an empty folder, and no other.
  std::error_code refusal;
  fs::rename(from, to, refusal);
  fs::remove_all(refusal ? from : to);
  if (!refusal) return;
  throw InputError(
      "cannot rename a folder in {}, as saving must: {}\n"
      "choose another --out, or mount the bucket with gcsfuse --rename-dir-limit 100",
      run.string(), refusal.message());
}

}  // namespace

Json read_record(const fs::path& folder) {
  const auto is_record = [](const Json& json) {
    return member<Json>(json, "format") == Json(kFormat);
  };
  Json record = read_json_or_null(folder / kMarker);
  if (!is_record(record)) record = Checkpoints(folder).record();
  if (!is_record(record)) return nullptr;
  require_readable(record, kVersion, folder);
  return record;
}

void require_readable(const Json& record, int version, const fs::path& folder) {
  if (record.value("version", Json()) > version) {
    throw InputError("{} was written by a newer Octavo\ninstall that release", folder.string());
  }
}

void refuse_overwriting_source(const TrainOptions& options) {
  std::error_code absent;
  if (options.overwrite && fs::equivalent(options.resume_from, options.out, absent)) {
    throw InputError("--overwrite would remove the run that --resume-from names\nleave out one");
  }
}

Json make_record(const Json& members, bool is_version_1) {
  Json record = {{"format", kFormat}, {"version", is_version_1 ? 1 : kVersion}};
  record.update(members);
  return record;
}

// A kill may have left a draft of the first file.
bool is_unused(const fs::path& folder) {
  return !fs::exists(folder) ||
         (fs::is_directory(folder) && std::ranges::all_of(entries_of(folder), [&](const auto& at) {
            return is_draft_of(at, folder / kMarker);
          }));
}

void create_out(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("cannot create {}: {}\nchoose another --out", folder.string(),
                     error.message());
  }
}

void require_apart(const Paths& inputs, const Paths& outputs) {
  for (const fs::path& input : inputs) {
    if (std::ranges::any_of(outputs, std::bind_front(is_within, input))) {
      throw InputError("the run reads {}, which it would overwrite\nchoose another --out",
                       input.string());
    }
  }
}

void lock_run(File& folder, bool is_reader) {
  if (!folder.try_lock(is_reader)) refuse_as_in_use(folder.path(), is_reader);
}

RunFolder::RunFolder(const TrainOptions& options)
    : path_(options.out), overwrites_(options.overwrite) {
  // A run that is using the folder has the devices too, and this is the better error.
  if (fs::is_directory(path_) && !File(path_, O_RDONLY).try_lock(/*is_shared=*/true)) {
    refuse_as_in_use(path_, /*is_reader=*/false);
  }
  if (is_unused(path_)) return;
  if (const GroupKind* kind = group_in(path_)) {
    throw InputError("{} holds {}\n{}choose another --out", path_.string(), kind->holds,
                     kind->way_on);
  }
  if (read_record(path_).is_null()) {
    throw InputError(
        "{} holds something that is not an Octavo run\ngive --out a new or empty folder",
        path_.string());
  }
  Paths outputs;
  for (const char* name : kOutputs) outputs.push_back(path_ / name);
  require_apart(concat({places_read_for(options.model),
                        places_read_for(options.teacher),
                        {options.resume_from},
                        options.train,
                        options.valid,
                        options.test}),
                outputs);
}

void RunFolder::lock() {
  if (fs::is_directory(path_)) lock_run(lock_.emplace(path_, O_RDONLY), /*is_reader=*/false);
}

int64_t RunFolder::bytes() const {
  int64_t total = 0;
  for (const char* name : kOutputs) total += bytes_under(path_ / name);
  return overwrites_ ? total - bytes_under(path_ / "model") : total;
}

void RunFolder::require_writable() const {
  const fs::path nearest = nearest_existing(path_);
  if (::access(nearest.c_str(), W_OK) == 0) return;
  const std::string reason = std::strerror(errno);
  throw InputError("cannot write in {}: {}\nchoose another --out{}", nearest.string(), reason,
                   Checkpoints(path_).empty()
                       ? ""
                       : ", and continue this run there with --resume-from " + path_.string());
}

void RunFolder::create() {
  create_out(path_);
  lock();
  if (!is_unused(path_)) {
    throw InputError("another run has started in {}\nchoose another --out", path_.string());
  }
}

void RunFolder::remove_drafts() const {
  const auto remove_drafts_of = [](const fs::path& target) {
    for (const fs::path& entry : entries_of(target.parent_path())) {
      if (is_draft_of(entry, target)) fs::remove_all(entry);
    }
  };
  remove_drafts_of(path_ / kMarker);
  for (const char* name : kOutputs) remove_drafts_of(path_ / name);
  for (const char* folder : {"checkpoints", "checkpoints/models", "best"}) {
    for (const fs::path& entry : entries_of(path_ / folder)) {
      if (entry.extension() == ".tmp" && entry.filename().string().starts_with("step-")) {
        fs::remove_all(entry);
      }
    }
  }
}

// The summary and the checkpoints go first, so that no kill leaves a claim to what has gone.
void RunFolder::clear(const Events& events) const {
  fs::remove(summary());
  for (const auto& [step, folder] : step_folders(path_ / "checkpoints")) remove_whole(folder);
  const ModelStore store(path_);
  store.outdate();
  store.sweep({});
  for (const auto& [step, folder] : step_folders(path_ / "best")) {
    UsersFiles(store.best(), events).save_from(folder);
    remove_whole(folder);
  }
  for (const fs::path& file : entries_of(path_ / "tensorboard")) {
    if (file.extension() == ".octavo") fs::remove(file);
  }
  for (const char* name :
       {"predictions/valid.csv", "predictions/test.csv", "predictions/valid.estimates.jsonl",
        "predictions/test.estimates.jsonl", "events.jsonl", "report.html", "checkpoints/models",
        "checkpoints", "best", "tensorboard"}) {
    std::error_code not_empty;
    fs::remove(path_ / name, not_empty);
  }
}

void RunFolder::open(const Json& record, const fs::path& origin, const Checkpoint* from,
                     const Events& events) {
  if (!lock_) create();
  remove_drafts();
  const bool copies = !origin.empty() && origin != path_;
  if (overwrites_ || copies) clear(events);
  fs::remove(summary());
  if (from == nullptr) {
    fs::remove(this->events());
  } else {
    Checkpoints(path_).remove_after(from->state.step);  // Those are damaged.
  }
  write_json(path_ / kMarker, record);
  require_renaming(path_);
  if (!copies) return;

  // The checkpoint goes last. Until it is here, the same command copies again.
  const auto copy = [&](const fs::path& name) {
    if (fs::is_regular_file(origin / name)) copy_whole(origin / name, path_ / name);
    for (const fs::path& entry : entries_of(origin / name)) {
      const fs::path place = path_ / name / entry.filename();
      if (!fs::exists(place)) copy_whole(entry, place);
    }
  };
  ModelStore(path_).copy_best(ModelStore(origin), events);
  std::ranges::for_each(std::span(kOutputs).subspan(3), copy);
  copy("checkpoints/models");
  remove_drafts();
  if (from != nullptr) {
    copy_whole(from->folder, Checkpoints(path_).folder() / from->folder.filename());
  }
}

}  // namespace octavo
