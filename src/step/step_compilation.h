// Compiles a strategy's step, and shrinks it until the compiler says that it fits.
#pragma once

#include <deque>

#include "step/compilation.h"
#include "step/strategy.h"

namespace octavo {

template <class Compiled>
struct CompiledStep {
  std::vector<Compiled> programs;  // As Strategy::step_programs, or none if the compiler refused.
  std::optional<int64_t> bytes;    // On each device.
  bool fits = false;
};

// `Site` has the members start(program), finish(compilation) and events(), as Engine does.
template <class Site>
class StepCompilation {
 public:
  using Pending = decltype(std::declval<Site>().start(Program()));
  using Compiled = decltype(std::declval<Pending>().finish());

  // Starts in the background. Both must outlive this object.
  StepCompilation(Site& site, Strategy& strategy) : site_(site), strategy_(strategy) { start(); }

  CompiledStep<Compiled> finish() {
    for (;; start()) {
      CompiledStep<Compiled> step = collect();
      if (step.fits || !strategy_.shrink(step.bytes, site_.events())) return step;
    }
  }

 private:
  void start() {
    pending_.clear();
    for (const Program& program : strategy_.step_programs()) {
      pending_.push_back(site_.start(program));
    }
  }

  CompiledStep<Compiled> collect() {
    CompiledStep<Compiled> step;
    std::vector<MemoryUse> uses;
    try {
      for (Pending& pending : pending_) {
        uses.push_back(step.programs.emplace_back(site_.finish(pending)).memory_use());
      }
    } catch (const OutOfDeviceMemory& refusal) {
      site_.events().note(refusal.what());
      return {};
    }
    step.bytes = strategy_.device_bytes(uses);
    step.fits = strategy_.hardware().holds(*step.bytes);
    return step;
  }

  Site& site_;
  Strategy& strategy_;
  std::deque<Pending> pending_;
};

}  // namespace octavo
