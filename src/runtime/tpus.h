// The generations of TPU, with their published figures, and the slices in which they are rented.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.h"

namespace octavo {

// The figures are those of one device: a core of a v2, a v3 or a 7x, and a chip of the others.
struct Tpu {
  std::string_view name;  // As in a slice's name, such as "v5e" in "v5e-8".
  std::string_view kind;  // As libtpu names a device.
  int pci_device;
  int cores;       // On a chip.
  int devices;     // On a chip.
  int dimensions;  // Of the mesh in which chips are linked.
  double bf16_flops;
  int64_t memory;
  double clock;       // Cycles a second.
  double link_bytes;  // Sent a second, over one link to a neighbour.

  // An fp32 product takes six passes in bf16.
  double peak_flops(DType type) const { return type == DType::kBF16 ? bf16_flops : bf16_flops / 6; }
};

std::span<const Tpu> known_tpus();

// Null if the kind is not known.
const Tpu* tpu_of_kind(std::string_view kind);

// For a --precision. Throws InputError if a TPU lacks it.
DType tpu_precision(std::string_view wanted);

constexpr int kChipsOnAHost = 4;

// Some chips of one generation, as Google names them: "v5e-8".
struct TpuSlice {
  explicit TpuSlice(const std::string& name);
  TpuSlice(const Tpu& tpu, int chips) : tpu(&tpu), chips(chips) {}
  // From the smallest.
  static std::vector<TpuSlice> all_of(const Tpu& tpu);

  std::string name() const;
  int devices() const { return chips * tpu->devices; }
  int hosts() const;

  const Tpu* tpu = nullptr;
  int chips = 0;
};

}  // namespace octavo
