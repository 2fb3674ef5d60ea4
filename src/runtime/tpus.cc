#include "runtime/tpus.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "runtime/gpus.h"

namespace octavo {
namespace {

constexpr int kMostChips = 256;
constexpr int64_t kMiB = 1 << 20;

// libtpu keeps some memory for itself, so each size is a little under the advertised one.
// From v5e on, a clock is inferred from the published peak.
constexpr Tpu kTpus[] = {
    {"v2", "TPU v2", 0x27, 2, 2, 2, 23e12, 7'660 * kMiB, 0.7e9, 31e9},
    {"v3", "TPU v3", 0x27, 2, 2, 2, 62e12, 15'850 * kMiB, 0.94e9, 41e9},
    {"v4", "TPU v4", 0x5e, 2, 1, 3, 275e12, 31'480 * kMiB, 1.05e9, 45e9},
    {"v5e", "TPU v5 lite", 0x63, 1, 1, 2, 197e12, 16'120 * kMiB, 1.5e9, 45e9},
    {"v5p", "TPU v5", 0x62, 2, 1, 3, 459e12, 98'030 * kMiB, 1.75e9, 90e9},
    {"v6e", "TPU v6 lite", 0x6f, 1, 1, 2, 920e12, 31'990 * kMiB, 1.75e9, 90e9},
    {"tpu7x", "TPU7x", 0x76, 2, 2, 3, 1155e12, 97'000 * kMiB, 2.2e9, 45e9},
};

}  // namespace

std::span<const Tpu> known_tpus() { return kTpus; }

const Tpu* tpu_of_kind(std::string_view kind) {
  const auto* found = std::ranges::find(kTpus, kind, &Tpu::kind);
  return found != std::end(kTpus) ? found : nullptr;
}

DType tpu_precision(std::string_view wanted) {
  if (wanted == "fp16") throw InputError("a TPU has bf16, and no fp16\nleave out --precision");
  return wanted == "fp32" ? DType::kF32 : DType::kBF16;
}

TpuSlice::TpuSlice(const std::string& name) {
  std::string usual = ascii_lower(name);
  if (constexpr std::string_view kAlias = "v5litepod"; usual.starts_with(kAlias)) {
    usual.replace(0, kAlias.size(), "v5e");
  }
  for (const Tpu& known : known_tpus()) {
    for (const TpuSlice& slice : all_of(known)) {
      if (slice.name() == usual) *this = slice;
    }
  }
  if (tpu != nullptr) return;
  throw InputError(
      "--target {} is no TPU slice or GPU that Octavo knows\n"
      "give one such as v5e-8 (Kaggle), v5e-1 or v6e-1 (Colab), v2-8, v3-8, v4-8, v5p-8 or v6e-8, "
      "or a pod up to v5e-256\nfor GPUs, give {}",
      quote(name), GpuSet::names());
}

std::vector<TpuSlice> TpuSlice::all_of(const Tpu& tpu) {
  std::vector<TpuSlice> slices;
  if (tpu.cores == 1) slices.emplace_back(tpu, 1);
  for (int chips = kChipsOnAHost; chips <= kMostChips; chips *= 2) slices.emplace_back(tpu, chips);
  return slices;
}

std::string TpuSlice::name() const { return fmt::format("{}-{}", tpu->name, chips * tpu->cores); }

// Whatever the generation, one host has up to eight cores.
int TpuSlice::hosts() const { return chips * tpu->cores <= 8 ? 1 : chips / kChipsOnAHost; }

}  // namespace octavo
