#include "plan/plan.h"

#include <cmath>

#include "plan/scaling.h"
#include "runtime/discovery.h"
#include "runtime/topology.h"
#include "step/advice.h"
#include "step/host_room.h"
#include "step/prediction_compilation.h"
#include "step/step_compilation.h"

namespace octavo {
namespace {

// Compiles as an Engine does, for a TPU that is not there.
class AbsentTpu {
 public:
  AbsentTpu(const TpuSlice& slice, const DeviceOptions& options, const Events& events)
      : topology_(std::make_shared<TpuTopology>(
            libtpu(options), slice, options.precision == "fp32" ? DType::kF32 : DType::kBF16)),
        events_(events) {}

  const Hardware& hardware() const { return topology_->hardware(); }
  const Events& events() const { return events_; }
  Compilation<CompiledForTpu> start(const Program& program) const {
    return {topology_, program, events_};
  }
  static CompiledForTpu finish(Compilation<CompiledForTpu>& compilation) {
    return compilation.finish();
  }

 private:
  static fs::path libtpu(const DeviceOptions& options) {
    if (!options.plugin.empty()) return options.plugin;
    if (const auto found = find_libtpu()) return *found;
    throw InputError(
        "--target needs libtpu, the TPU's compiler, though no TPU\n"
        "run `pip install libtpu`, or give --plugin its libtpu.so");
  }

  std::shared_ptr<const TpuTopology> topology_;
  const Events& events_;
};

template <class Site>
Program compile_prediction(Site& site, const Split& split, const Prediction& prediction) {
  const TokenStore& tokens = split.data.tokens;
  const ModelConfig& config = prediction.config;
  const UsedRows rows(tokens, config.vocabulary, config.padding_id);
  PredictionCompilation compilation(site, tokens, rows, prediction);
  compilation.finish();
  return compilation.program();
}

void dump(const fs::path& folder, const Strategy& strategy, const std::optional<Program>& predict) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("cannot create {}: {}\nchoose another --dump", folder.string(),
                     error.message());
  }
  std::vector<Program> programs = strategy.step_programs();
  // What accumulate and apply do between them, for a step of one micro-batch.
  if (strategy.accumulates()) programs.push_back(strategy.programs().train());
  if (predict) programs.push_back(*predict);
  for (const Program& program : programs) {
    write_file(folder / (program.name + ".mlir"), program.text);
  }
}

// A mean step runs the first program for each of its micro-batches, and any other once.
Json estimates(const std::vector<CompiledForTpu>& programs, const Job& job,
               const Strategy& strategy, const Tpu& tpu) {
  const auto steps = static_cast<double>(job.schedule.steps);
  double cycles = 0, sent = 0, accessed = 0;
  double runs = static_cast<double>(strategy.packing().micro_batches) / steps;
  for (const CompiledForTpu& program : programs) {
    cycles += runs * static_cast<double>(program.cost.cycles);
    sent += runs * static_cast<double>(program.cost.collective_bytes);
    accessed += runs * program.bytes_accessed;
    runs = 1;
  }
  const double computing = steps * cycles / tpu.clock;
  const double exchanging = steps * sent / tpu.link_bytes;
  Json figures = {
      {"estimated_cycles", std::llround(cycles)}, {"collective_bytes", std::llround(sent)},
      {"bytes_accessed", std::llround(accessed)}, {"estimated_compute_seconds", computing},
      {"estimated_exchange_seconds", exchanging}, {"estimated_seconds", computing + exchanging}};
  figures.update(scaling(job, strategy, tpu, computing, exchanging));
  return figures;
}

Strategy strategy_for(const Job& job, const AbsentTpu& tpu) { return {job, tpu.hardware()}; }
Strategy strategy_for(const Job& job, const Engine& engine) { return fitted_strategy(job, engine); }

template <class Site>
Json plan_on(Site& site, const PlanOptions& options, const DataFiles& files) {
  const Hardware& hardware = site.hardware();
  const Job job(options, files, hardware.devices(), site.events());
  Strategy strategy = strategy_for(job, site);
  const Stopwatch watch;
  const auto step = StepCompilation(site, strategy).finish();
  const double compile_seconds = watch.seconds();

  Json plan = describe(hardware);
  plan.update({{"hosts", hardware.hosts},
               {"target", or_null(options.target)},
               {"steps", job.schedule.steps},
               {"batch_size", job.batch_size}});
  plan.update(strategy.describe());
  plan.update({{"compile_seconds", compile_seconds},
               {"device_memory_bytes", or_null(step.bytes)},
               {"device_memory_limit", or_null(hardware.memory)},
               {"fits", step.fits}});
  if constexpr (std::is_same_v<Site, AbsentTpu>) {
    if (!step.programs.empty()) {
      plan.update(estimates(step.programs, job, strategy, *tpu_of_kind(hardware.kind)));
    }
  }
  plan["advice"] =
      step.fits ? Advisor(job, strategy).on_steps() : std::vector{strategy.shortage(step.bytes)};
  std::optional<Program> predict;
  try {
    if (step.fits && job.test && job.test->data.tokens.size() > 0) {
      predict = compile_prediction(site, *job.test,
                                   one_pass(job.config, job.test->data.tokens, options, hardware));
    }
    if (step.fits && job.valid) {
      predict = compile_prediction(site, *job.valid, strategy.validation());
    }
  } catch (const OutOfDeviceMemory& error) {
    plan["fits"] = false;
    plan["advice"] = {fmt::format("{}\npass a shorter --max-length", error.what())};
  }
  if (!options.dump.empty()) dump(options.dump, strategy, predict);
  return plan;
}

}  // namespace

Json plan(const PlanOptions& options, const Events& events) {
  const DataFiles files(options);
  if (options.target.empty()) {
    Engine engine(options, events);
    return plan_on(engine, options, files);
  }
  AbsentTpu tpu(TpuSlice(options.target), options.devices, events);
  return plan_on(tpu, options, files);
}

}  // namespace octavo
