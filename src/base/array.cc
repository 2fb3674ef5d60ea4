#include "base/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.h"

namespace octavo {
namespace {

// Leaves out the lowest bits. A tie goes to even.
uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint16_t to_bf16(float value) { return round_off(std::bit_cast<uint32_t>(value), 16); }

uint16_t to_f16(float value) {
  constexpr uint32_t kInfinity = 0x7c00, kNan = 0x7e00, kBiases = (127 - 15) << 23;
  const float size = std::abs(value);
  // Beside a half, fp32 has the steps of the smallest fp16 numbers.
  const uint32_t bits = size < 0x1p-14F
                            ? std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff
                            : std::min(round_off(std::bit_cast<uint32_t>(size) - kBiases, 13),
                                       std::isnan(value) ? kNan : kInfinity);
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

}  // namespace

size_t size_of(DType type) {
  if (type == DType::kBool) return 1;
  if (is_narrow(type)) return 2;
  return type == DType::kF64 ? 8 : 4;
}

bool is_float(DType type) { return is_narrow(type) || type == DType::kF32 || type == DType::kF64; }

bool is_narrow(DType type) { return type == DType::kF16 || type == DType::kBF16; }

std::string to_string(DType type) {
  switch (type) {
    case DType::kBool: return "i1";
    case DType::kI32: return "i32";
    case DType::kU32: return "ui32";
    case DType::kF16: return "f16";
    case DType::kBF16: return "bf16";
    case DType::kF32: return "f32";
    case DType::kF64: return "f64";
  }
  throw Error("unknown element type");
}

int64_t element_count(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

int64_t bytes_of(const std::vector<Shape>& shapes) {
  size_t bytes = 0;
  for (const Shape& shape : shapes) bytes += shape.bytes();
  return static_cast<int64_t>(bytes);
}

std::string to_string(const Shape& shape) {
  return fmt::format("{}[{}]", to_string(shape.type), fmt::join(shape.dims, ", "));
}

Array Array::zeros(const Shape& shape) {
  const auto bytes = std::make_shared<const std::vector<std::byte>>(shape.bytes());
  return {shape, bytes->data(), bytes};
}

Array Array::part(int64_t first, Dims dims) const {
  const Shape shape{shape_.type, std::move(dims)};
  if (first + shape.elements() > shape_.elements()) {
    throw Error("{} has no {} from element {}", to_string(shape_), to_string(shape), first);
  }
  return {shape, bytes().data() + first * size_of(shape.type), owner_};
}

Array joined(const Shape& shape, std::span<const Array> parts) {
  if (parts.size() == 1 && parts[0].shape() == shape) return parts[0];
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(shape.bytes());
  for (const Array& part : parts) {
    bytes->insert(bytes->end(), part.bytes().begin(), part.bytes().end());
  }
  if (bytes->size() > shape.bytes()) throw Error("some arrays overfill {}", to_string(shape));
  bytes->resize(shape.bytes());
  return {shape, bytes->data(), bytes};
}

Array narrowed(const Array& array, DType type) {
  if (type == DType::kF32) return array;
  const auto halves = std::make_shared<std::vector<uint16_t>>(array.shape().elements());
  std::ranges::transform(array.values<float>(), halves->begin(), [type](float value) {
    return type == DType::kBF16 ? to_bf16(value) : to_f16(value);
  });
  return {{type, array.shape().dims}, halves->data(), halves};
}

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void Array::require_elements(size_t count) const {
  if (static_cast<int64_t>(count) != shape_.elements()) {
    throw Error("{} values do not fill an array of {}", count, to_string(shape_));
  }
}

void Array::require_type(DType type) const {
  if (type != shape_.type) {
    throw Error("an array of {} was read as {}", to_string(shape_), to_string(type));
  }
}

double relative_error(const Array& actual, const Array& expected) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < expected.shape().elements(); ++i) {
    error += std::pow(actual.values<float>()[i] - expected.values<float>()[i], 2);
    size += std::pow(expected.values<float>()[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace octavo
