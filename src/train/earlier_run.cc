#include "train/earlier_run.h"

#include <fcntl.h>

#include "train/engine.h"
#include "train/identity.h"
#include "train/run_folder.h"

namespace octavo {
namespace {

// Null unless the run is done.
Json final_summary(const fs::path& folder) {
  const Json summary = read_json_or_null(folder / "summary.json");
  return member<Json>(summary, "status") == Json("done") ? summary : Json();
}

bool can_continue(const fs::path& folder) {
  return !read_record(folder).is_null() &&
         (!Checkpoints(folder).empty() || !final_summary(folder).is_null());
}

void require_same(const fs::path& folder, const Json& record, const Job& job) {
  const auto lines = differences(record.value("identity", Json::object()), identity_of(job));
  if (lines.empty()) return;
  throw InputError("{} holds a run with other data or settings\n{}\n{}", folder.string(),
                   fmt::join(lines, "\n"),
                   folder == job.options.out
                       ? "put them back to resume it, choose another --out, or pass --overwrite to "
                         "replace it"
                       : "put them back to resume it, or leave out --resume-from");
}

}  // namespace

EarlierRun::EarlierRun(const TrainOptions& options) {
  const fs::path& source = options.resume_from;
  std::error_code absent;
  const bool is_own = fs::equivalent(source, options.out, absent);
  if (is_own && options.overwrite) {
    throw InputError("--overwrite would remove the run that --resume-from names\nleave out one");
  }
  if (!options.overwrite && can_continue(options.out)) {
    folder_ = options.out;
  } else if (!source.empty() && !is_own) {
    if (!can_continue(source)) {
      throw InputError(
          "--resume-from {} has no checkpoint\n"
          "give the --out folder of an earlier run, which holds run.json and checkpoints/",
          source.string());
    }
    folder_ = source;
    lock_run(lock_.emplace(source, O_RDONLY), /*is_reader=*/true);
  }
  if (folder_.empty()) return;
  record_ = read_record(folder_);
  summary_ = final_summary(folder_);
}

TrainOptions EarlierRun::resolve(TrainOptions options, const Hardware& hardware) const {
  if (!record_.contains("identity")) return options;
  if (options.per_device_batch_size &&
      record_.at("per_device_batch_size") == *options.per_device_batch_size) {
    options.stored_batch_size = record_.at("settings").at("batch_size");
  }
  if (options.layers == "auto" && record_.at("devices") == describe(hardware)) {
    options.layers = record_.at("strategy").at("layers");
  }
  return options;
}

void EarlierRun::check(Job& job, const Events& events) const {
  const fs::path& out = job.options.out;
  // A run that ended before it had a checkpoint or a model has nothing to lose.
  const bool guards_model = !job.options.overwrite && fs::exists(out / "model");
  if (!guards_model && folder_.empty()) return;
  job.load_weights(events);
  if (!folder_.empty()) require_same(folder_, record_, job);
  if (guards_model && folder_ != out) require_same(out, read_record(out), job);
}

std::optional<Json> EarlierRun::outcome(const Job& job) const {
  if (summary_.is_null()) return std::nullopt;
  const bool has_given_up = member<Json>(summary_, "stopped_by") == Json("patience");
  if (!has_given_up && summary_.at("steps") < job.schedule.steps) return std::nullopt;
  return std::optional<Json>(std::in_place, summary_);
}

std::optional<Checkpoint> EarlierRun::checkpoint(const Job& job, const Events& events) const {
  if (folder_.empty()) return std::nullopt;
  std::optional<Checkpoint> newest = Checkpoints(folder_).load(events);
  if (newest) {
    require_same(folder_, newest->record, job);
  } else if (!outcome(job)) {
    throw InputError(
        "{0} is finished, and has no checkpoint to continue from\n"
        "to train its model further, pass --model {1} and another --out",
        folder_.string(), (folder_ / "model").string());
  }
  return newest;
}

Json record_of(const Job& job, const Hardware& hardware, const Json& strategy) {
  return make_record({{"settings", job.settings()},
                      {"strategy", strategy},
                      {"devices", describe(hardware)},
                      {"per_device_batch_size", or_null(job.options.per_device_batch_size)},
                      {"identity", identity_of(job)}});
}

}  // namespace octavo
