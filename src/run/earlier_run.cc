#include "run/earlier_run.h"

#include <fcntl.h>

#include "job/identity.h"
#include "run/model_store.h"
#include "run/run_folder.h"

namespace octavo {
namespace {

bool has_had_checkpoint(const fs::path& folder) {
  const fs::path log = folder / "events.jsonl";
  bool has_had = false;
  const auto look = [&](const Json& line) {
    has_had |= line.at("event") == event::Checkpoint::kName;
  };
  if (fs::exists(log)) read_log(log, look);
  return has_had;
}

bool has_own_model(const fs::path& folder) {
  return fs::exists(folder / "model") && !ModelStore(folder).is_outdated();
}

// More steps are no difference.
void require_same(const fs::path& folder, const Json& record, const LoadedJob& job,
                  bool compares_steps = true) {
  Json earlier = record.value("identity", Json::object());
  const Json now = identity_of(job);
  if (!compares_steps || earlier["steps"] < now.at("steps")) earlier["steps"] = now.at("steps");
  std::vector<std::string> lines;
  for (const auto& [name, was, is] : differences(earlier, now)) {
    lines.push_back(fmt::format("{} was {}, and is now {}", name, was, is));
  }
  if (lines.empty()) return;
  throw InputError("{} holds a run with other data or settings\n{}\nput them back to resume it, {}",
                   folder.string(), fmt::join(lines, "\n"),
                   folder == job.settings.out
                       ? "choose another --out, or pass --overwrite to replace it"
                       : "or leave out --resume-from");
}

[[noreturn]] void refuse_without_checkpoint(const fs::path& folder) {
  throw InputError(
      "{} has a model, but no longer a checkpoint to continue from\n"
      "to train that model further, pass --model {} and another --out; or pass --overwrite",
      folder.string(), (folder / "model").string());
}

}  // namespace

std::optional<RunSummary> summary_with(RunStatus status, const fs::path& folder) try {
  const Json stored = read_json_or_null(folder / "summary.json");
  if (stored.is_null()) return std::nullopt;
  const RunSummary summary = stored;
  return summary.status == status ? std::optional(summary) : std::nullopt;
} catch (const Json::exception&) {  // The run ends again from its checkpoint, and writes another.
  return std::nullopt;
}

std::optional<int64_t> step_reached(const fs::path& folder) {
  if (read_record(folder).is_null()) return std::nullopt;
  const auto summary = summary_with(RunStatus::kDone, folder);
  return summary ? summary->steps : Checkpoints(folder).newest_step();
}

bool would_repeat(const fs::path& folder, const LoadedJob& job, const Hardware& hardware) {
  const Json record = read_record(folder);
  return record.contains("identity") && differences(record["identity"], identity_of(job)).empty() &&
         record.at("devices").at("precision") == describe(hardware).at("precision");
}

int64_t furthest_step(const TrainOptions& options) try {
  int64_t step = fs::exists(options.out / "run.json") ? 0 : -1;
  for (const fs::path& folder : {options.out, options.resume_from}) {
    if (!folder.empty()) step = std::max(step, step_reached(folder).value_or(-1));
  }
  return step;
} catch (const std::exception&) {  // This host will then lead, and tell all what is wrong.
  return INT64_MAX;
}

bool continues_version_1(const TrainOptions& options) {
  const auto is_version_1 = [](const fs::path& folder) {
    return !folder.empty() && member<Json>(read_record(folder), "version") == Json(1);
  };
  return is_version_1(options.resume_from) || (!options.overwrite && is_version_1(options.out));
}

EarlierRun::EarlierRun(const TrainOptions& options, const Events& events) : options_(options) {
  refuse_overwriting_source(options);
  const fs::path& source = options.resume_from;
  std::error_code absent;
  const bool is_own = fs::equivalent(source, options.out, absent);
  auto own_step = step_reached(options.out);
  if (own_step && options.overwrite) {
    events.note(
        fmt::format("--overwrite will remove the run in {}, which has reached step {}; its model "
                    "stays until there is a new one",
                    options.out.string(), *std::exchange(own_step, std::nullopt)));
  }
  if (own_step) folder_ = options.out;
  if (!source.empty() && !is_own) {
    if (step_reached(source) > own_step) {
      folder_ = source;
      lock_run(lock_.emplace(source, O_RDONLY), /*is_reader=*/true);
    } else if (own_step) {
      events.note(fmt::format("--resume-from is not used, since it has nothing past step {} of {}",
                              *own_step, folder_.string()));
    } else {
      throw InputError(
          "--resume-from {} has no checkpoint\n"
          "give the --out folder of an earlier run, which holds run.json and checkpoints/",
          source.string());
    }
  }
  // A run that ended before it had a checkpoint or a model has nothing to lose.
  replaces_work_ = folder_ != options.out && !options.overwrite &&
                   (has_own_model(options.out) || !Checkpoints(options.out).empty());
  if (folder_.empty()) return;
  record_ = read_record(folder_);
  summary_ = summary_with(RunStatus::kDone, folder_);
}

Precedent EarlierRun::precedent(const Hardware& hardware) const {
  Precedent precedent;
  // One that has a model but no checkpoint yet starts again, by its own rules.
  const bool restarts = folder_.empty() && !options_.overwrite && has_own_model(options_.out);
  const Json& begun = restarts ? read_record(options_.out) : record_;
  if (begun.contains("identity") && begun.at("version") == 1) {
    precedent.version_1 = begun.at("identity");
  }
  if (!record_.contains("identity")) return precedent;
  if (options_.per_device_batch_size &&
      record_.at("per_device_batch_size") == *options_.per_device_batch_size) {
    precedent.batch_size = record_.at("settings").at("batch_size");
  }
  precedent.rate_devices = member<int>(record_, "rate_devices");
  if (options_.layers == "auto" && record_.at("devices") == describe(hardware)) {
    precedent.is_loop = record_.at("strategy").at("layers") == "loop";
  }
  return precedent;
}

void EarlierRun::check(const LoadedJob& job, const Events& events) const {
  const fs::path& out = options_.out;
  // A longer schedule binds only once a checkpoint has followed it.
  if (!folder_.empty()) {
    require_same(folder_, record_, job, /*compares_steps=*/summary_.has_value());
  }
  if (replaces_work_) require_same(out, read_record(out), job);
  if (!folder_.empty()) return;
  if (has_had_checkpoint(out)) refuse_without_checkpoint(out);
  events.note(out.string() + " has no checkpoint yet, so the run starts again");
}

std::optional<RunSummary> EarlierRun::outcome(const Job& job) const {
  if (!summary_) return std::nullopt;
  const bool has_given_up = summary_->stopped_by == StopCause::kPatience;
  const int64_t covered =
      summary_->fitted_steps ? record_.at("settings").at("steps").get<int64_t>() : summary_->steps;
  if (!has_given_up && covered < job.schedule.steps) return std::nullopt;
  if (const ModelStore store(folder_); !store.has_whole(summary_->model_step.value_or(0))) {
    throw InputError(
        "the run in {} is finished, but {} is missing or damaged\n"
        "put the model back, or train again with --overwrite and without --resume-from",
        folder_.string(), store.best().string());
  }
  return summary_;
}

std::optional<Checkpoint> EarlierRun::checkpoint(const LoadedJob& job, const Events& events) const {
  std::optional<Checkpoint> newest = Checkpoints(folder_).load(events);
  if (newest) {
    require_same(folder_, newest->record, job);
  } else if (!outcome(job)) {
    refuse_without_checkpoint(folder_);
  }
  return newest;
}

Json record_of(const LoadedJob& job, const Hardware& hardware, const LayoutFacts& layout) {
  return make_record({{"settings", recorded_settings(job)},
                      {"strategy", layout},
                      {"devices", describe(hardware)},
                      {"per_device_batch_size", or_null(job.settings.per_device_batch_size)},
                      {"rate_devices", or_null(job.settings.rate_devices)},
                      {"identity", identity_of(job)}},
                     job.settings.is_version_1());
}

}  // namespace octavo
