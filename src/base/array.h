// Shapes, and arrays in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace octavo {

enum class DType { kBool, kI32, kU32, kF16, kBF16, kF32, kF64 };

size_t size_of(DType type);
bool is_float(DType type);
// Whether it is bf16 or fp16.
bool is_narrow(DType type);
std::string to_string(DType type);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, int32_t>) {
    return DType::kI32;
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return DType::kU32;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kF32;
  } else {
    static_assert(std::is_same_v<T, double>, "no DType holds this type");
    return DType::kF64;
  }
}

using Dims = std::vector<int64_t>;

int64_t element_count(const Dims& dims);

struct Shape {
  DType type = DType::kF32;
  Dims dims;

  int64_t elements() const { return element_count(dims); }
  size_t bytes() const { return elements() * size_of(type); }
  bool operator==(const Shape&) const = default;
};

int64_t bytes_of(const std::vector<Shape>& shapes);

// For example "f32[32, 384]".
std::string to_string(const Shape& shape);

// An immutable row-major array. Copies share the bytes.
class Array {
 public:
  Array() = default;

  // Views `data`, which `owner` keeps alive.
  Array(Shape shape, const void* data, std::shared_ptr<const void> owner)
      : shape_(std::move(shape)), data_(data), owner_(std::move(owner)) {}

  template <class T>
  Array(Dims dims, std::vector<T> values) : shape_{dtype_of<T>(), std::move(dims)} {
    require_elements(values.size());
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    data_ = owner->data();
    owner_ = std::move(owner);
  }

  template <class T>
  static Array scalar(T value) {
    return Array({}, std::vector<T>{value});
  }
  static Array zeros(const Shape& shape);

  const Shape& shape() const { return shape_; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_), shape_.bytes()};
  }

  // A view of the elements from `first` on, with other dimensions.
  Array part(int64_t first, Dims dims) const;

  template <class T>
  std::span<const T> values() const {
    require_type(dtype_of<T>());
    return {static_cast<const T*>(data_), static_cast<size_t>(shape_.elements())};
  }

 private:
  void require_elements(size_t count) const;
  void require_type(DType type) const;

  Shape shape_;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

// Takes an array in consecutive blocks of rows, so that a large one is never whole in memory.
using PieceWriter = std::function<void(const Array&)>;

// The bytes of `parts`, end to end, and then zeros to fill `shape`.
Array joined(const Shape& shape, std::span<const Array> parts);

// An fp32 array in `type`, which is that or narrow. It rounds to the nearest, as devices do.
Array narrowed(const Array& array, DType type);

bool all_finite(std::span<const float> values);

// The norm of the difference of two fp32 arrays, over that of the expected one.
double relative_error(const Array& actual, const Array& expected);

}  // namespace octavo
