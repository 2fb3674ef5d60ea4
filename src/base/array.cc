#include "base/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.h"

namespace octavo {

size_t size_of(DType type) {
  if (type == DType::kBool) return 1;
  if (type == DType::kBF16) return 2;
  return type == DType::kF64 ? 8 : 4;
}

bool is_float(DType type) {
  return type == DType::kBF16 || type == DType::kF32 || type == DType::kF64;
}

std::string to_string(DType type) {
  switch (type) {
    case DType::kBool: return "i1";
    case DType::kI32: return "i32";
    case DType::kU32: return "ui32";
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
  std::ranges::transform(array.values<float>(), halves->begin(), [](float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);  // A tie goes to even.
  });
  return {{DType::kBF16, array.shape().dims}, halves->data(), halves};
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

}  // namespace octavo
