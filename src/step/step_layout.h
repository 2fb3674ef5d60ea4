// How a job is laid on some hardware: the shape of a micro-batch and the form of the layers. None
// of it changes the result but for rounding, and it needs neither devices nor weights.
#pragma once

#include "batch/planner.h"
#include "job/job.h"
#include "runtime/hardware.h"
#include "step/programs.h"

namespace octavo {

// How a model is run over texts that it only predicts.
struct Prediction {
  ModelConfig config;
  PackLimits limits;
  int64_t bytes_beside = 0;  // What a device holds meanwhile for other work.
};

PackLimits inference_limits(const CommonOptions& options, const Hardware& hardware,
                            const ModelConfig& config);
// Whether the layers should be a loop, for work of so many operations.
bool prefers_loop(const CommonOptions& options, const Hardware& hardware, const ModelConfig& config,
                  double flops);

// For a single pass over `tokens`, with the devices to itself.
Prediction one_pass(ModelConfig config, const TokenStore& tokens, const CommonOptions& options,
                    const Hardware& hardware);

class StepLayout {
 public:
  // A first guess, which only the compiler can confirm. `job` must outlive this object.
  StepLayout(const Job& job, Hardware hardware);

  const Hardware& hardware() const { return hardware_; }
  const UsedRows& rows() const { return rows_; }
  const PackLimits& limits() const { return limits_; }
  const PackPlan& packing() const { return packing_; }
  const ModelConfig& config() const { return config_; }  // The job's, with the layers' form.
  bool accumulates() const {
    return packing_.most_micro_batches > 1 || hardware_.sums_on_hosts ||
           job_.settings.is_adversarial();
  }
  // For evaluation between the steps.
  Prediction validation() const;

  Programs programs() const;
  // `train`, or else `accumulate`, `apply`, and any `survey` and `perturb`.
  std::vector<WiredProgram> step_programs() const;

  // What a device needs, from the compiler's figures for the step's programs.
  int64_t device_bytes(const std::vector<MemoryUse>& uses) const;
  // The weights and the moments alone, which no smaller step can lessen.
  int64_t state_bytes() const;
  // Those, the weights that the model reads, and their gradients.
  int64_t resident_bytes() const;

  // Plans again, for devices that have only so much.
  void limit_memory(int64_t bytes);
  // Moves to a step that takes less memory than this one, which needs `bytes` if the compiler has
  // said. Emits a note, or returns false if there is no such step.
  bool shrink(std::optional<int64_t> bytes, const Events& events);
  // What to do then.
  std::string shortage(std::optional<int64_t> bytes) const;

  LayoutFacts describe() const;

 private:
  void pack(int64_t micro_batch_tokens);
  int64_t likely_tokens() const;

  const Job& job_;
  Hardware hardware_;
  ModelConfig config_;
  UsedRows rows_;
  PackLimits limits_;
  PackPlan packing_;
};

}  // namespace octavo
