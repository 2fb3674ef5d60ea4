#include "train/train.h"

#include "train/run.h"
#include "train/step_folders.h"

namespace octavo {
namespace {

Engine open_engine(const TrainOptions& options, const Events& events) {
  try {
    return {options, events};
  } catch (const TooFewDevices& error) {
    throw InputError("{} --batch-size {}{}, which keeps the same global batch", error.what(),
                     global_batch_size(options, options.devices.count.value_or(1)),
                     options.per_device_batch_size ? " in place of --per-device-batch-size" : "");
  }
}

// A finished run of --resume-from is copied, so that --out holds the result however many commands
// the run took.
Json finished(Json summary, const Job& job, RunFolder& folder, const EarlierRun& earlier,
              const Events& events) {
  const bool has_given_up = summary.at("stopped_by") == "patience";
  events.note(fmt::format("the run in {} is finished{}", earlier.folder().string(),
                          has_given_up ? ", since --patience ran out"
                                       : "; raise --epochs or --max-steps to continue it"));
  summary["model"] = (folder.path() / "model").string();
  if (earlier.folder() != folder.path()) {
    const std::optional<Checkpoint> last = earlier.checkpoint(job, events);
    events.begin("copying the run");
    folder.open(earlier.record(), earlier.folder(), last ? &*last : nullptr);
    const fs::path copy =
        step_folder(Checkpoints(folder.path()).folder(), last ? last->state.step : 0);
    summary["checkpoint"] = last ? Json(copy.string()) : Json();
    write_json(folder.summary(), summary);
  }
  return summary;
}

}  // namespace

Json train(const TrainOptions& options, const Events& events) {
  const Stopwatch watch;
  RunFolder folder(options);
  const EarlierRun earlier(options, events);
  events.begin("opening the data");
  const DataFiles files(options);
  Engine engine = open_engine(options, events);
  Job job(earlier.resolve(options, engine.hardware()), files, engine.devices().count(), events);
  earlier.check(job, events);
  if (const auto summary = earlier.outcome(job)) {
    return finished(*summary, job, folder, earlier, events);
  }

  Run run(engine, job, folder, earlier, watch);
  Json summary = run();
  if (summary.at("status") == "stopped") throw Stopped(summary);
  return summary;
}

}  // namespace octavo
