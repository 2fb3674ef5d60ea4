#include "train/train.h"

#include "hosts/lockstep.h"
#include "job/trials.h"
#include "run/earlier_run.h"
#include "run/run.h"
#include "runtime/launcher.h"

namespace octavo {
namespace {

DataFiles open_data(TrainOptions options, const Events& events) {
  events.begin(Phase::kOpeningData);
  options.reading.is_version_1 = continues_version_1(options);
  return {options, events};
}

// What a command reads and writes, checked as far as that is quick.
struct RunFiles {
  RunFiles(const TrainOptions& options, const Events& events)
      : folder(options), data(open_data(options, events)) {}

  RunFolder folder;
  DataFiles data;
};

// The host that holds the run leads, wherever the launcher has put it.
Session open_session(const TrainOptions& options, const Events& events) {
  try {
    return {options, events, [&](const Hosts& hosts) {
              return std::make_unique<Cluster>(hosts, events, furthest_step(options));
            }};
  } catch (const TooFewDevices& error) {
    const int devices = options.devices.count.value_or(1) * expected_hosts(options.devices);
    throw InputError("{} --batch-size {}{}, which keeps the same global batch", error.what(),
                     global_batch_size(options, devices),
                     options.per_device_batch_size ? " in place of --per-device-batch-size" : "");
  }
}

// `files` are opened here, unless they are open.
RunSummary train_on(Session& session, const TrainOptions& options, std::optional<RunFiles>& files,
                    const Stopwatch& watch) {
  session.hosts().apart([&] {
    if (!files) files.emplace(options, session.events());
  });
  auto* cluster = dynamic_cast<Cluster*>(&session.hosts());
  const std::unique_ptr<Worker> worker =
      cluster != nullptr ? std::make_unique<Lockstep>(*cluster, session, options, files->data)
                         : std::make_unique<Worker>(session, options, files->data);
  RunSummary summary =
      worker->take_part([&] { return carry_out_run(*worker, files->folder, watch); });
  // While the worker lives, so as not to wait for a compile that it has begun.
  if (summary.status == RunStatus::kStopped) throw Stopped(summary);
  return summary;
}

}  // namespace

RunSummary train(const TrainOptions& options, const Events& events) {
  refuse_idle_flags(options);
  if (options.has_several_runs()) return train_several(options, events, nullptr);
  const Stopwatch watch;
  std::optional<RunFiles> files;
  // Devices are slow to open, so errors come first. But other hosts must be there to hear of them.
  if (expected_hosts(options.devices) == 1) files.emplace(options, events);
  Session session = open_session(options, events);
  return train_on(session, options, files, watch);
}

RunSummary train(const TrainOptions& options, Session& session) {
  refuse_idle_flags(options);
  if (options.has_several_runs()) return train_several(options, session.events(), &session);
  session.keep_programs();
  std::optional<RunFiles> files;
  return train_on(session, options, files, Stopwatch());
}

}  // namespace octavo
