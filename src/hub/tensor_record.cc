#include "hub/tensor_record.h"

#include <algorithm>
#include <numeric>

namespace octavo {
namespace {

float from_f32(float value) { return value; }

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float from_f16(uint16_t bits) {
  // With its fields moved to fp32's places, the value is right but for the exponent's bias.
  const uint32_t moved = (bits & 0x7fffU) << 13;
  const bool is_finite = (bits & 0x7c00) != 0x7c00;
  const float size = is_finite ? std::bit_cast<float>(moved) * 0x1p112F
                               : std::bit_cast<float>(moved | 0x7f800000U);
  return (bits & 0x8000) != 0 ? -size : size;
}

struct Axis {
  int64_t size, stored_stride, result_stride;
};

// In the file's order, so that a transposed matrix too is read in runs of neighbouring bytes.
std::vector<Axis> stored_axes(const Dims& dims, const Dims& strides) {
  const Dims result_strides = row_major_strides(dims);
  std::vector<Axis> axes;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] > 1) axes.push_back({dims[i], strides[i], result_strides[i]});
  }
  std::ranges::sort(axes, std::greater(), &Axis::stored_stride);
  // A run is read with its gaps, so elements that lie far apart are read one at a time.
  constexpr int64_t kWidestGap = 256;
  if (axes.empty() || axes.back().stored_stride > kWidestGap) axes.push_back({1, 1, 1});
  return axes;
}

template <class Stored, float (*convert)(Stored)>
void gather(FileReader data, std::span<const Axis> axes, float* result) {
  const auto [size, stored_stride, result_stride] = axes.front();
  if (axes.size() > 1) {
    for (int64_t i = 0; i < size; ++i) {
      gather<Stored, convert>(data.from(i * stored_stride * sizeof(Stored)), axes.subspan(1),
                              result + i * result_stride);
    }
    return;
  }
  std::vector<Stored> run((size - 1) * stored_stride + 1);
  data.read(std::span(run));
  for (int64_t i = 0; i < size; ++i) result[i * result_stride] = convert(run[i * stored_stride]);
}

}  // namespace

int64_t TensorRecord::float_bytes() const {
  if (type == "F32") return 4;
  return type == "F16" || type == "BF16" ? 2 : 0;
}

bool TensorRecord::fits() const {
  // A stride of 0 repeats elements, and must not let a small file ask for any amount of memory.
  const int64_t bytes = std::accumulate(dims.begin(), dims.end(), float_bytes(), checked_product);
  if (strides.size() != dims.size() || bytes > FileReader(data.file()).left()) return false;
  if (bytes == 0) return true;
  int64_t spare = data.left() / float_bytes() - 1;
  for (size_t i = 0; i < dims.size() && spare >= 0; ++i) {
    spare -= checked_product(dims[i] - 1, strides[i]);
  }
  return spare >= 0;
}

Array TensorRecord::read() const {
  std::vector<float> values(element_count(dims));
  if (values.empty()) return {dims, std::move(values)};
  if (type == "F16") {
    gather<uint16_t, from_f16>(data, stored_axes(dims, strides), values.data());
  } else if (type == "BF16") {
    gather<uint16_t, from_bf16>(data, stored_axes(dims, strides), values.data());
  } else if (strides != row_major_strides(dims)) {
    gather<float, from_f32>(data, stored_axes(dims, strides), values.data());
  } else {
    data.from(0).read(std::span(values));
  }
  return {dims, std::move(values)};
}

Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size());
  std::exclusive_scan(dims.rbegin(), dims.rend(), strides.rbegin(), int64_t{1}, checked_product);
  return strides;
}

}  // namespace octavo
