#include "step/advice.h"

#include <algorithm>
#include <bit>

#include "base/strings.h"
#include "kernels/dense.h"

namespace octavo {
namespace {

// With fewer on each device, a step takes longer to exchange and update weights than to compute.
constexpr double kBusyTokens = 2000;
constexpr double kGoodFill = 0.7;

}  // namespace

std::vector<std::string> Advisor::on_steps() const {
  const PackPlan& packing = layout_.packing();
  const LayerForm& form = layout_.config().form;
  const int devices = hardware_.devices();
  const bool is_cpu = hardware_.platform == "cpu";
  const double tokens = packing.token_fill *
                        static_cast<double>(packing.micro_batches * packing.shape.tokens()) /
                        static_cast<double>(job_.schedule.steps * devices);
  std::vector<std::string> advice;
  if (const auto line = on_windows()) advice.push_back(*line);
  if (is_cpu && hardware_.devices_per_host() > 1) {
    advice.emplace_back("--devices 1 is the fastest on a CPU");
  }
  if (is_cpu && !hardware_.target.kernels) {
    advice.emplace_back("--kernels on with --precision fp32 is faster on a CPU");
  } else if (hardware_.target.dense_rounds &&
             kernels::bf16_arithmetic() == kernels::Arithmetic::kEmulatedBf16) {
    advice.emplace_back("this CPU has no instructions for bf16, so --precision fp32 is faster");
  }
  if ((!is_cpu || hardware_.hosts > 1) && tokens < kBusyTokens) {
    const double wanted =
        static_cast<double>(job_.settings.batch_size) * kBusyTokens / tokens / devices;
    const auto each = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted) + 1));
    if (each * devices <= job_.corpus.train->data.tokens.size()) {
      advice.push_back(fmt::format(
          "{:.0f} tokens a device are too few to keep {} busy; {} would, if the task learns as "
          "well in fewer steps",
          tokens, counted(devices, "device"),
          job_.settings.per_device_batch_size ? fmt::format("--per-device-batch-size {}", each)
                                              : fmt::format("--batch-size {}", each * devices)));
    }
  }
  if (!is_cpu && job_.settings.devices.precision == "fp32") {
    advice.emplace_back("--precision auto uses bf16 or fp16 where the device has it");
  }
  if (packing.token_fill < kGoodFill && !on_windows()) {
    advice.push_back(
        fmt::format("rows of {} tokens are {:.0f}% full; a larger batch{} packs them better",
                    packing.shape.length, 100 * packing.token_fill,
                    packing.shape.length > 128 ? " or a shorter --max-length" : ""));
  }
  if (form.recomputes && !(form.is_loop && hardware_.platform == "tpu")) {
    advice.emplace_back(
        "each layer is computed twice to save memory; a shorter --max-length may make "
        "--recompute needless");
  }
  if (form.is_loop && job_.settings.layers == "loop") {
    advice.emplace_back("--layers unrolled runs faster, after a longer compile");
  }
  return advice;
}

std::optional<std::string> Advisor::on_windows() const {
  const ModelConfig& config = layout_.config();
  const int64_t windows = count_windows(config.form.longest, config.window);
  if (windows <= 2 || layout_.packing().token_fill > 0.5) return std::nullopt;
  return fmt::format(
      "every micro-batch has room for the {} windows of the longest text, and is {:.0f}% full; a "
      "smaller --max-windows cuts such texts, and runs faster",
      windows, 100 * layout_.packing().token_fill);
}

std::string Advisor::on_compiling() const {
  if (!job_.settings.devices.compile_cache) return "--compile-cache on keeps the programs";
  if (hardware_.platform != "cpu" && !layout_.config().form.is_loop) {
    return "--layers loop compiles sooner, and a second run finds the programs in the cache";
  }
  return "a second run finds the programs in the cache, even with another --learning-rate";
}

Bottleneck Advisor::bottleneck(const Timing& timing) const {
  struct Part {
    std::string name;
    double seconds;
    std::string advice;
  };
  const std::vector<std::string> steps = on_steps();
  const Part parts[] = {
      {"training", timing.training,
       steps.empty() ? "only less work helps: --freeze N, a shorter --max-length or fewer --epochs"
                     : steps[0]},
      {"the host", timing.host_wait, "a larger --batch-size gives the devices more at a time"},
      {"compiling", timing.compiling, on_compiling()},
      {"loading", timing.loading,
       "it does not grow with --epochs, and a --model from the Hub is downloaded only once"},
      {"evaluating", timing.evaluating, "a smaller --valid or --test file takes less"},
      {"saving", timing.saving, "give --out a folder on a faster disk"}};
  const Part& largest = *std::ranges::max_element(parts, {}, &Part::seconds);
  return {largest.name, largest.seconds / timing.total(), largest.advice};
}

}  // namespace octavo
