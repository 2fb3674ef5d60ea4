#include "step/step_layout.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/strings.h"
#include "models/cost.h"
#include "models/model.h"
#include "models/module_head.h"

namespace octavo {
namespace {

// A larger micro-batch gains nothing on a CPU, nor in prediction, except on a GPU.
constexpr int64_t kUsualTokens = 4096, kGpuPredictionTokens = 16384;

// Judging by some of the examples, which is close enough for a choice.
double run_flops(const Job& job, const ModelConfig& config) {
  const std::span<const int32_t> lengths = job.corpus.train->data.tokens.lengths();
  const size_t stride = lengths.size() / 100'000 + 1;
  double flops = 0, examples = 0;
  for (size_t i = 0; i < lengths.size(); i += stride, ++examples) {
    flops += training_flops(config, lengths[i]);
  }
  const Dataset& data = job.corpus.train->data;
  const double in_a_unit =
      static_cast<double>(data.tokens.size()) / static_cast<double>(data.units());
  return flops / examples * in_a_unit *
         static_cast<double>(job.corpus.sampler.epoch_size() * job.schedule.steps) /
         static_cast<double>(job.order().steps_per_epoch());
}

// The lowest, below any weight that is trained.
int64_t frozen_layers(const ModelSpec& model) {
  for (const auto& [name, weight] : model.parameters) {
    if (!weight.rule.is_frozen) return std::max<int64_t>(0, weight.level - 1);
  }
  return 0;
}

}  // namespace

PackLimits inference_limits(const CommonOptions& options, const Hardware& hardware,
                            const ModelConfig& config) {
  const bool is_gpu = hardware.target.is_gpu;
  return {.devices = hardware.devices(),
          .one_row = has_attention_kernel(hardware.target, config),
          .micro_batch_tokens =
              options.micro_batch_tokens.value_or(is_gpu ? kGpuPredictionTokens : kUsualTokens),
          .is_gpu = is_gpu,
          .window = config.window};
}

bool prefers_loop(const CommonOptions& options, const Hardware& hardware, const ModelConfig& config,
                  double flops) {
  if (config.head.module && config.head.module->needs_each_layer()) return false;
  if (options.layers != "auto") return options.layers == "loop";
  // A CPU compiles in seconds either way. On a GPU a loop launches over twice the kernels, and
  // keeps the step from being one CUDA graph.
  if (hardware.platform == "cpu" || hardware.target.is_gpu) return false;
  // By the TPU compiler's figures in bench/tpu_plans.py, a loop adds about twice the time that
  // the work would take at the devices' peak.
  constexpr double kAddedPasses = 2, kCompileSecondsSavedALayer = 4;
  constexpr double kModestPeak = 10e12;
  const double peak = hardware.peak_flops.value_or(kModestPeak) * hardware.devices();
  return kAddedPasses * flops / peak <
         kCompileSecondsSavedALayer * static_cast<double>(config.layers.size());
}

Prediction one_pass(ModelConfig config, const TokenStore& tokens, const CommonOptions& options,
                    const Hardware& hardware) {
  const double flops = forward_flops(config, tokens.lengths());
  config.form = {.is_loop = prefers_loop(options, hardware, config, flops)};
  return {config, inference_limits(options, hardware, config)};
}

StepLayout::StepLayout(const Job& job, Hardware hardware)
    : job_(job),
      hardware_(std::move(hardware)),
      config_(job.model.config),
      rows_(rows_used(job.model.config, job.corpus.train->data.tokens)) {
  config_.form.longest = std::ranges::max(job.corpus.train->data.tokens.lengths());
  config_.form.frozen = job.settings.freeze.value_or(frozen_layers(job.model));
  config_.form.is_loop = job.settings.is_loop.value_or(
      prefers_loop(job.settings, hardware_, config_, run_flops(job, config_)));
  // By its compiler's estimate, a TPU computes a layer again sooner than a loop can store it.
  const bool pays = config_.form.is_loop && hardware_.platform == "tpu";
  config_.form.recomputes =
      job.settings.recompute == "auto" ? pays : job.settings.recompute == "on";
  pack(likely_tokens());
}

void StepLayout::pack(int64_t micro_batch_tokens) {
  limits_ = inference_limits(job_.settings, hardware_, config_);
  limits_.micro_batch_tokens = std::max<int64_t>(1, micro_batch_tokens);
  packing_ = plan_training(job_.courses(), limits_);
}

int64_t StepLayout::state_bytes() const {
  const Programs step = programs();
  return bytes_in(concat({step.state_shapes(), step.frozen_shapes()}));
}

int64_t StepLayout::resident_bytes() const {
  const Programs step = programs();
  return bytes_in(concat({step.state_shapes(), step.frozen_shapes(), step.copy_shapes(),
                          step.sum_shapes(), step.perturbed_shapes()}));
}

// It spares the compiler a step that could never fit.
int64_t StepLayout::likely_tokens() const {
  const bool is_cpu = hardware_.platform == "cpu";
  const int64_t allowed =
      job_.settings.micro_batch_tokens.value_or(is_cpu ? kUsualTokens : int64_t{1} << 20);
  if (!hardware_.memory) return allowed;
  const int64_t longest = config_.attended(config_.form.longest);
  const int64_t each = kept_bytes(config_, bucket(longest, 128), hardware_.target);
  return std::min(allowed, (*hardware_.room() - resident_bytes()) / each);
}

Prediction StepLayout::validation() const {
  const Programs step = programs();
  Prediction prediction{config_, inference_limits(job_.settings, hardware_, config_),
                        bytes_in(step.state_shapes())};
  if (accumulates()) {
    int64_t& tokens = prediction.limits.micro_batch_tokens;
    tokens = std::min(tokens, packing_.shape.rows * packing_.shape.length);
    prediction.bytes_beside += bytes_in(step.sum_shapes()) + bytes_in(step.perturbed_shapes());
  } else {
    prediction.bytes_beside += bytes_in(step.rounded_shapes());
  }
  return prediction;
}

Programs StepLayout::programs() const {
  const ModelConfig held = cut_down(config_, rows_);
  const auto rule_of = [&](const WeightSpec& spec) {
    return job_.model.parameters[spec.name].rule;
  };
  return {parameters_of(held, rule_of),
          make_objective(job_.corpus.task, held, packing_.shape, job_.settings, job_.model.loss),
          Update(job_.settings, hardware_.target.precision), hardware_.target,
          Adversary(job_.settings)};
}

std::vector<WiredProgram> StepLayout::step_programs() const {
  const Programs step = programs();
  if (!accumulates()) return {step.train()};
  std::vector<WiredProgram> all{step.accumulate(), step.apply()};
  if (step.objective().survey) all.push_back(step.survey());
  if (job_.settings.is_adversarial()) all.push_back(step.perturb());
  return all;
}

int64_t StepLayout::device_bytes(const std::vector<MemoryUse>& uses) const {
  if (!accumulates()) return uses.at(0).total();
  // Each of the two runs beside arrays that it does not take.
  const Programs step = programs();
  int64_t state = bytes_in(step.state_shapes());
  if (!step.sharding().has_copies()) state -= bytes_in(step.state_shapes().under("weights/"));
  const int64_t most =
      std::max(uses.at(0).total() + state, uses.at(1).total() + bytes_in(step.frozen_shapes()));
  if (!job_.settings.is_adversarial()) return most;
  return std::max(most + bytes_in(step.perturbed_shapes()),
                  resident_bytes() + uses.back().temporary);
}

void StepLayout::limit_memory(int64_t bytes) {
  const int64_t before = likely_tokens();
  hardware_.memory = std::min(bytes, hardware_.memory.value_or(bytes));
  if (likely_tokens() != before) pack(likely_tokens());
}

bool StepLayout::shrink(std::optional<int64_t> bytes, const Events& events) {
  if (!hardware_.holds(state_bytes())) return false;
  const PackShape old = packing_.shape;
  const int64_t tokens = old.rows * old.length;
  const int64_t resident = resident_bytes();
  if (const std::optional<int64_t> room = hardware_.room(); !room || resident < *room) {
    // What is not resident grows with the tokens.
    double share = 0.5;
    if (bytes && *bytes > resident) {
      share = 0.95 * static_cast<double>(*room - resident) / static_cast<double>(*bytes - resident);
    }
    pack(static_cast<int64_t>(static_cast<double>(tokens) * std::min(share, 0.9)));
  }
  if (packing_.shape.tokens() >= old.tokens()) {
    if (config_.form.recomputes || job_.settings.recompute == "off") return false;
    config_.form.recomputes = true;
    pack(likely_tokens());
  }
  events.note(fmt::format("{} x {} tokens do not fit in a device's memory; trying {} x {}{}",
                          old.rows, old.length, packing_.shape.rows, packing_.shape.length,
                          config_.form.recomputes ? ", with each layer computed twice" : ""));
  return true;
}

std::string StepLayout::shortage(std::optional<int64_t> bytes) const {
  if (!hardware_.holds(state_bytes())) {
    return fmt::format(
        "the weights and the optimiser alone need {} on a device, which has room for {}\n"
        "pass --freeze N, or choose a smaller model",
        in_bytes(state_bytes()), in_bytes(*hardware_.room()));
  }
  if (const int64_t windows = count_windows(config_.form.longest, config_.window); windows > 1) {
    return fmt::format(
        "the {} windows of the longest text need too much memory on one device\n"
        "pass a smaller --max-windows{}, or choose a smaller model",
        windows, config_.form.recomputes ? "" : " or --recompute auto");
  }
  return fmt::format(
      "even one row of {} tokens {} on a device, which has room for {}\n"
      "pass {}a shorter --max-length or --freeze N, or choose a smaller model",
      packing_.shape.length, bytes ? "needs " + in_bytes(*bytes) : "needs too much memory",
      hardware_.memory ? in_bytes(*hardware_.room()) : "less",
      config_.form.recomputes ? "" : "--recompute auto, ");
}

LayoutFacts StepLayout::describe() const {
  return {.rows = packing_.shape.rows,
          .row_length = packing_.shape.length,
          .micro_batches = packing_.most_micro_batches,
          .token_fill = packing_.token_fill,
          .layers = config_.form.is_loop ? "loop" : "unrolled",
          .recompute = config_.form.recomputes,
          .embedding_rows = rows_.used(),
          .vocabulary = config_.vocabulary};
}

}  // namespace octavo
