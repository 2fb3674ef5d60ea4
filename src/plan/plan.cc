#include "plan/plan.h"

#include <cmath>
#include <utility>

#include "base/strings.h"
#include "job/trials.h"
#include "models/adapters.h"
#include "runtime/discovery.h"
#include "runtime/topology.h"
#include "step/advice.h"
#include "step/compile_to_fit.h"
#include "step/side_by_side.h"

namespace octavo {
namespace {

fs::path plugin_or(const DeviceOptions& options, std::optional<fs::path> (*find)(),
                   std::string_view missing) {
  if (!options.plugin.empty()) return options.plugin;
  if (const auto found = find()) return *found;
  throw InputError("--target needs {}", missing);
}

Topology topology_of(const std::string& target, const DeviceOptions& options) {
  if (const std::optional<GpuSet> gpus = GpuSet::named(ascii_lower(target))) {
    return {plugin_or(options, find_cuda_plugin,
                      "the CUDA plugin, though no GPU\n"
                      "run `pip install jax-cuda12-pjrt nvidia-cuda-nvcc-cu12`"),
            *gpus, options};
  }
  const TpuSlice slice(target);
  return {plugin_or(options, find_libtpu,
                    "libtpu, the TPU's compiler, though no TPU\n"
                    "run `pip install libtpu`, or give --plugin its libtpu.so"),
          slice, tpu_precision(options.precision)};
}

// Compiles as a Session does, for devices that are not there.
class AbsentDevices {
 public:
  using Pending = Compilation<CompiledOnly>;

  AbsentDevices(Topology topology, const Events& events)
      : topology_(std::make_shared<Topology>(std::move(topology))), events_(events) {}

  const Hardware& hardware() const { return topology_->hardware(); }
  const Events& events() const { return events_; }
  std::vector<AbsentDevices> divided(int count) const {
    Topology share = *topology_;
    share.keep_share(count);
    return {{std::move(share), events_}};  // The first is enough.
  }
  Pending start(const Program& program) const {
    return {program.name, [topology = topology_, program] { return topology->compile(program); },
            events_};
  }
  static CompiledOnly finish(Pending& pending) { return pending.finish(); }
  static void forget(const Pending& /*pending*/) {}

 private:
  std::shared_ptr<const Topology> topology_;
  const Events& events_;
};

template <class Site>
WiredProgram compile_prediction(Site& site, const Split& split, const Prediction& prediction) {
  const TokenStore& tokens = split.data.tokens;
  const ModelConfig& config = prediction.config;
  const UsedRows rows = rows_used(config, tokens);
  PredictionCompilation compilation(site, tokens, rows, prediction);
  compilation.finish();
  return compilation.program();
}

void dump(const fs::path& folder, const StepLayout& layout,
          const std::optional<WiredProgram>& predict) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("cannot create {}: {}\nchoose another --dump", folder.string(),
                     error.message());
  }
  std::vector<WiredProgram> programs = layout.step_programs();
  // What accumulate and apply do between them, for a step of one micro-batch.
  if (layout.accumulates()) programs.push_back(layout.programs().train());
  if (predict) programs.push_back(*predict);
  for (const Program& program : programs) {
    write_file(folder / (program.name + ".mlir"), program.text);
  }
}

Json estimates(const std::vector<CompiledOnly>& programs, const Job& job,
               const StepLayout& layout) {
  const auto steps = static_cast<double>(job.schedule.steps);
  const int64_t plain = job.schedule.plain_steps.value_or(job.schedule.steps);
  const double plain_share = std::min(1.0, static_cast<double>(plain) / steps);
  // How often a mean step runs each of `step_programs`. An adversarial one takes two passes.
  const double passes =
      static_cast<double>(layout.packing().micro_batches) / steps * (2 - plain_share);
  std::vector<double> runs{passes, 1};
  if (layout.programs().objective().survey) runs.push_back(passes);
  runs.push_back(1 - plain_share);
  const auto in_a_step = [&](int64_t HloCost::*figure) {
    double total = 0;
    for (size_t i = 0; i < programs.size(); ++i) {
      total += runs.at(i) * static_cast<double>(programs[i].cost.*figure);
    }
    return std::llround(total);
  };
  const int64_t accessed = in_a_step(&HloCost::bytes_accessed);
  if (layout.hardware().target.is_gpu) {
    return {{"kernel_launches", in_a_step(&HloCost::launches)}, {"bytes_accessed", accessed}};
  }
  const Tpu& tpu = *tpu_of_kind(layout.hardware().kind);
  const int64_t cycles = in_a_step(&HloCost::cycles), sent = in_a_step(&HloCost::collective_bytes);
  const double computing = steps * static_cast<double>(cycles) / tpu.clock;
  const double exchanging = steps * static_cast<double>(sent) / tpu.link_bytes;
  Json figures = {{"estimated_cycles", cycles},
                  {"collective_bytes", sent},
                  {"bytes_accessed", accessed},
                  {"estimated_compute_seconds", computing},
                  {"estimated_exchange_seconds", exchanging},
                  {"estimated_seconds", computing + exchanging}};
  figures.update(scaling(job, layout, tpu, computing, exchanging));
  return figures;
}

StepLayout layout_for(const Job& job, const AbsentDevices& site) { return {job, site.hardware()}; }
StepLayout layout_for(const Job& job, const Session& session) {
  return fitted_layout(job, session);
}

template <class Site>
Json plan_job(Site& site, const PlanOptions& options, const Job& job) {
  const Hardware& hardware = site.hardware();
  StepLayout layout = layout_for(job, site);
  const Stopwatch watch;
  const auto step = StepCompilation(site, layout).finish();
  const double compile_seconds = watch.seconds();

  Json plan = describe(hardware);
  plan.update({{"hosts", hardware.hosts},
               {"target", or_null(options.target)},
               {"steps", job.schedule.steps},
               {"batch_size", job.settings.batch_size}});
  plan.update(layout.describe());
  plan.update({{"compile_seconds", compile_seconds},
               {"device_memory_bytes", or_null(step.bytes)},
               {"device_memory_limit", or_null(hardware.memory)},
               {"fits", step.fits}});
  if constexpr (std::is_same_v<Site, AbsentDevices>) {
    if (!step.programs.empty()) plan.update(estimates(step.programs, job, layout));
  }
  plan["advice"] =
      step.fits ? Advisor(job, layout).on_steps() : std::vector{layout.shortage(step.bytes)};
  std::optional<WiredProgram> predict;
  try {
    if (step.fits && job.corpus.test && job.corpus.test->data.tokens.size() > 0) {
      predict = compile_prediction(site, *job.corpus.test,
                                   one_pass(without_adapters(job.model.config),
                                            job.corpus.test->data.tokens, options, hardware));
    }
    if (step.fits && job.corpus.valid) {
      predict = compile_prediction(site, job.corpus.validation_scope(), layout.validation());
    }
  } catch (const OutOfDeviceMemory& error) {
    plan["fits"] = false;
    plan["advice"] = {fmt::format("{}\npass a shorter --max-length", error.what())};
  }
  if (!options.dump.empty()) dump(options.dump, layout, predict);
  return plan;
}

// Of several runs, it plans the first, on its share of the devices.
template <class Site>
Json plan_on(Site& site, const PlanOptions& options, const DataFiles& files) {
  const Hardware& hardware = site.hardware();
  const Events& events = site.events();
  if (!options.has_several_runs()) {
    return plan_job(site, options, make_job({options, hardware.devices()}, files, events));
  }
  require_one_host(hardware.hosts);
  const std::vector<Job> jobs =
      make_jobs(trials_of(options), devices_of_a_run(options, hardware), files, events);
  const SideBySide sharing = choose_side_by_side(
      jobs, hardware,
      options.target.empty() ? std::optional(host_memory().available) : std::nullopt);
  const Job& first = jobs[0];
  Json plan = plan_job(site.divided(sharing.parallel_runs)[0], options,
                       make_job(first.settings, first.model.base, first.corpus, events));
  plan["devices"] = hardware.devices();
  plan["runs"] = jobs.size() * wanted_folds(first).size();
  plan.update(sharing);
  return plan;
}

}  // namespace

Json plan(const PlanOptions& options, const Events& events) {
  refuse_idle_flags(options);
  const DataFiles files(options, events);
  if (options.target.empty()) {
    Session session(with_devices_to_share(options), events);
    return plan_on(session, options, files);
  }
  AbsentDevices devices(topology_of(options.target, options.devices), events);
  return plan_on(devices, options, files);
}

}  // namespace octavo
