#include "step/trainer.h"

#include <cfloat>
#include <cmath>
#include <utility>

#include "job/criterion.h"
#include "step/compile_to_fit.h"

namespace octavo {
namespace {

// A GPU's allocator takes the smallest gap that will do. With none, it cuts each batch from the
// front of the free memory. That moves the step's temporary arrays, and the host must then rewrite
// the whole CUDA graph. The gap lasts as long as the array that is returned.
Buffer fence_off_a_gap(const Devices& devices) {
  const Array some = Array::zeros({DType::kF32, {1 << 20}});
  const Buffer gap = devices.upload(some);
  return devices.upload(some);
}

}  // namespace

Trainer::Trainer(Session& session, const LoadedJob& job, StepCompilation<Session>& compilation,
                 const std::optional<Restart>& from, const std::shared_ptr<const Split>& taught)
    : session_(session),
      job_(job),
      layout_(compilation.layout()),
      programs_(layout_.programs()),
      feed_(job, layout_, taught) {
  for (const auto& [name, weight] : programs_.parameters()) {
    if (weight.is_word_table() && !weight.rule.is_frozen) table_rule_ = weight.rule;
  }
  if (from) {
    steps_ = from->step;
    decay_ = from->unused_rows_scale;
    first_counters_ = from->counters;
  }
  for (;;) {
    upload_state(from);
    wire(compilation.finish());
    if (has_room_to_start(from)) return;
    if (!compilation.shrink(std::nullopt)) throw InputError("{}", layout_.shortage(std::nullopt));
  }
}

void Trainer::wire(const CompiledStep<Executable>& compiled) {
  if (!compiled.fits) throw InputError("{}", layout_.shortage(compiled.bytes));
  const Named<Shape> perturbed = programs_.perturbed_shapes();
  // An array that is there with the prefix takes the place of that without.
  const auto places_of = [&](const Names& names, const std::string& prefix = "") {
    std::vector<Buffer*> places;
    for (const std::string& name : names) {
      places.push_back(&held_[perturbed.contains(prefix + name) ? prefix + name : name]);
    }
    return places;
  };
  const Named<Executable> programs = compiled.wirings.naming(compiled.programs);
  for (const std::string& name : programs.names()) {
    const Wiring& wiring = compiled.wirings[name];
    const auto add = [&](const std::string& prefix) {
      calls_.add(prefix + name, {programs[name], places_of(wiring.reads, prefix),
                                 places_of(wiring.writes, prefix)});
    };
    add("");
    if (!perturbed.empty() && (name == "accumulate" || name == "survey")) add("perturbed/");
    if (!wiring.report.empty()) report_ = wiring.report;
  }
  if (layout_.accumulates()) sums_ = places_of(programs_.sum_shapes().names());
  device_bytes_ = *compiled.bytes;
}

// A device may run out of memory although the compiler's figure fits, and a step that fails takes
// the state with it. So one is tried first, behind the gate that keeps it from changing anything.
bool Trainer::has_room_to_start(const std::optional<Restart>& from) try {
  upload_scratch(from);
  if (session_.hardware().target.is_gpu) fence_ = fence_off_a_gap(session_.devices());
  if (session_.hardware().platform == "cpu" || session_.hardware().hosts > 1) return true;
  session_.events().begin(Phase::kTryingStep);
  const Devices& devices = session_.devices();
  held_["bad_step"] = devices.upload(Array::scalar<int32_t>(1));
  Step step{feed_(std::min(steps_ + 1, job_.schedule.steps))};
  step.is_adversarial = job_.settings.is_adversarial();
  launch(step);
  step.report.download();
  held_["bad_step"] = devices.upload(Array::scalar<int32_t>(0));
  return true;
} catch (const OutOfDeviceMemory& failure) {
  if (session_.hardware().hosts > 1) throw;  // The others could not know.
  session_.events().note(failure.what());
  calls_ = {};
  sums_.clear();
  held_.clear();
  fence_ = {};
  return false;
}

Step Trainer::step(std::optional<double> learning_rate, const std::optional<ScheduleFit>& fit) {
  Step step{feed_(++steps_)};
  step.facts.learning_rate = learning_rate.value_or(job_.schedule.rate(steps_, fit));
  step.is_adversarial = job_.schedule.is_adversarial(steps_, fit);
  if (step.is_adversarial) step.flops *= 2;
  step.facts.skipped = skipped_updates(first_counters_);
  launch(step);
  if (table_rule_) decay_ *= decay_factor(step.facts, job_.settings, *table_rule_);
  return step;
}

Trainer::Call Trainer::on_totals(Call call, std::deque<Buffer>& totals) const {
  if (!session_.hardware().sums_on_hosts) return call;
  // From the last, which is the loss: a wait for a slower host costs least while little is to be
  // sent.
  for (auto input = call.inputs.rbegin(); input != call.inputs.rend(); ++input) {
    if (std::ranges::count(sums_, *input) == 0) continue;
    if (std::ranges::count(call.outputs, *input) == 0) *input = &totals.emplace_back(**input);
    **input = session_.devices().sum_over_hosts(**input);
  }
  return call;
}

void Trainer::launch(Step& step) {
  const Devices& devices = session_.devices();
  held_["update"] = devices.upload(bundle(programs_.update().inputs(step.facts)));
  Buffers batches;
  for (const std::vector<Array>& batch : step.batches) batches.push_back(devices.upload(batch));

  // Devices that have finished the last step stand idle until the first launch of this one is over.
  bool are_idle = held_["bad_step"].is_ready();
  const auto run = [&](const Call& call) {
    Buffers inputs;
    for (const Buffer* input : call.inputs) inputs.push_back(*input);
    Buffers outputs = call.executable(inputs);
    if (std::exchange(are_idle, false)) step.host_wait_seconds = since_launch_.seconds();
    for (size_t i = 0; i < outputs.size(); ++i) *call.outputs[i] = std::move(outputs[i]);
  };
  const auto run_on_each = [&](const Call& call) {
    for (const Buffer& batch : batches) {
      held_["batch"] = batch;
      run(call);
    }
  };
  const auto accumulate = [&](const std::string& prefix) {
    if (calls_.contains("survey")) {
      Buffer& survey = held_["survey"] =
          devices.upload(Array::zeros(programs_.objective().survey_shape));
      run_on_each(calls_[prefix + "survey"]);
      if (session_.hardware().sums_on_hosts) survey = devices.sum_over_hosts(survey);
    }
    run_on_each(calls_[prefix + "accumulate"]);
  };
  if (layout_.accumulates()) {
    std::deque<Buffer> totals;
    accumulate("");
    if (step.is_adversarial) {
      run(on_totals(calls_["perturb"], totals));
      accumulate("perturbed/");
    }
    run(on_totals(calls_["apply"], totals));
  } else {
    run_on_each(calls_["train"]);
  }
  step.report = std::exchange(held_["report"], {});
  held_["batch"] = held_["update"] = {};
  since_launch_ = {};  // Only now, since to let go of a donated array may wait for the step.
}

StepReport Trainer::finish(const Step& step) const {
  const Array array = step.report.download();
  Named<float> values;
  for (const std::string& name : report_) values.add(name, array.values<float>()[values.size()]);
  StepReport report{values["loss"], values["grad_norm"],
                    values.contains("overflowed") && values["overflowed"] != 0};
  if (report.has_overflowed || (std::isfinite(report.loss) && std::isfinite(report.grad_norm))) {
    // An error is told in the user's units.
    if (const Rescaling& standard = job_.corpus.task->spec().rescaling) {
      report.loss = static_cast<float>(
          std::min<double>(report.loss * unit_of_loss(job_.settings, standard), FLT_MAX));
    }
    return report;
  }
  report_divergence(job_, std::isfinite(report.loss) ? "the gradient" : "the loss",
                    step.facts.number, session_.hardware().target.precision, step.examples);
}

}  // namespace octavo
