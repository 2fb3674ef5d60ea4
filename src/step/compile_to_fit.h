// Compiles programs, and shrinks them until the compiler says that they fit. A `Site` is a Session,
// or something that compiles as one does for devices that are not there.
#pragma once

#include <deque>

#include "models/model.h"
#include "step/session.h"
#include "step/step_layout.h"

namespace octavo {

// The job's layout on the session's devices. CPU devices share the memory that is left, so their
// steps may be made smaller instead: on every host, to fit the one that has least.
// It refuses a run that the host's memory cannot hold.
StepLayout fitted_layout(const Job& job, const Session& session);
// The least that a run takes of the host's memory.
int64_t least_host_bytes(const Job& job, const StepLayout& layout);

template <class Compiled>
struct CompiledStep {
  std::vector<Compiled> programs;  // As StepLayout::step_programs, or none if the compiler refused.
  Named<Wiring> wirings;
  std::optional<int64_t> bytes;  // On each device.
  bool fits = false;
};

template <class Site>
class StepCompilation {
 public:
  using Pending = decltype(std::declval<Site>().start(Program()));
  using Compiled = decltype(std::declval<Site>().finish(std::declval<Pending&>()));

  // Starts in the background. Both must outlive this object.
  StepCompilation(Site& site, StepLayout& layout) : site_(site), layout_(layout) { start(); }

  const StepLayout& layout() const { return layout_; }

  CompiledStep<Compiled> finish() {
    for (;;) {
      CompiledStep<Compiled> step = collect();
      if (step.fits || !shrink(step.bytes)) return step;
    }
  }

  // As StepLayout::shrink, and then it starts again.
  bool shrink(std::optional<int64_t> bytes) {
    for (const Pending& pending : pending_) site_.forget(pending);
    if (!layout_.shrink(bytes, site_.events())) return false;
    start();
    return true;
  }

 private:
  void start() {
    pending_.clear();
    wirings_ = {};
    for (const WiredProgram& program : layout_.step_programs()) {
      wirings_.add(program.name, program.wiring);
      pending_.push_back(site_.start(program));
    }
  }

  CompiledStep<Compiled> collect() {
    CompiledStep<Compiled> step{.wirings = wirings_};
    std::vector<MemoryUse> uses;
    try {
      for (Pending& pending : pending_) {
        uses.push_back(step.programs.emplace_back(site_.finish(pending)).memory_use());
      }
    } catch (const OutOfDeviceMemory& refusal) {
      site_.events().note(refusal.what());
      return {};
    }
    step.bytes = layout_.device_bytes(uses);
    step.fits = layout_.hardware().holds(*step.bytes);
    return step;
  }

  Site& site_;
  StepLayout& layout_;
  std::deque<Pending> pending_;
  Named<Wiring> wirings_;
};

// For the program that predicts some texts.
template <class Site>
class PredictionCompilation {
 public:
  using Pending = decltype(std::declval<Site>().start(Program()));
  using Compiled = decltype(std::declval<Site>().finish(std::declval<Pending&>()));

  // Starts in the background. `site` and `tokens`, which has an example, must outlive this object.
  PredictionCompilation(Site& site, const TokenStore& tokens, const UsedRows& rows,
                        Prediction prediction)
      : site_(site), tokens_(tokens), prediction_(std::move(prediction)) {
    prediction_.config = cut_down(prediction_.config, rows);
    prediction_.config.form.longest = std::ranges::max(tokens.lengths());
    start();
  }

  const PackShape& shape() const { return shape_; }
  const Wiring& wiring() const { return wiring_; }
  WiredProgram program() const {
    return predict_program(prediction_.config, shape_, site_.hardware().target);
  }

  // Throws OutOfDeviceMemory if even the longest text alone is too much.
  Compiled finish() {
    for (;; start()) {
      if (std::optional<Compiled> compiled = collect()) return std::move(*compiled);
      site_.forget(*pending_);
      prediction_.limits.micro_batch_tokens = shape_.rows * shape_.length / 2;
      if (plan_inference(tokens_.lengths(), prediction_.limits).tokens() >= shape_.tokens()) {
        throw OutOfDeviceMemory("a device has too little memory to predict one text of {} tokens",
                                prediction_.config.form.longest);
      }
    }
  }

 private:
  void start() {
    shape_ = plan_inference(tokens_.lengths(), prediction_.limits);
    const WiredProgram traced = program();
    wiring_ = traced.wiring;
    pending_.emplace(site_.start(traced));
  }

  std::optional<Compiled> collect() try {
    Compiled compiled = site_.finish(*pending_);
    if (site_.hardware().holds(compiled.memory_use().total() + prediction_.bytes_beside)) {
      return compiled;
    }
    return std::nullopt;
  } catch (const OutOfDeviceMemory&) {
    return std::nullopt;
  }

  Site& site_;
  const TokenStore& tokens_;
  Prediction prediction_;
  PackShape shape_;
  Wiring wiring_;
  std::optional<Pending> pending_;
};

}  // namespace octavo
