#include "onnx/values.h"

#include <algorithm>

#include "onnx/translate.h"

namespace octavo::onnx {

Dims Value::axes(Dims own) const {
  for (int64_t& each : own) each = axis(each);
  return own;
}

Port Value::port(DType type) const {
  Port port{.type = type};
  if (is_batched) port.axes.push_back({.name = kBatchAxis});
  for (const Size& size : dims) {
    port.axes.push_back({size.varies() ? 0 : size.fixed, size == kLength ? kLengthAxis : ""});
  }
  return port;
}

Names names_of(const Values& values) {
  Names names;
  for (const Value& value : values) names.push_back(value.name);
  return names;
}

std::string Shaper::size_of_rows(int64_t axis) {
  return graph_.add("Shape", {rows_}, {attribute("start", axis), attribute("end", axis + 1)});
}

// A vector of that one size, by Horner's rule.
std::string Shaper::computed(const Size& size) {
  if (!size.varies()) return graph_.list({size.fixed});
  const Size factor{size.linear, size.square};
  std::string value = size_of_rows(1);
  if (factor != kOne) value = graph_.add("Mul", {value, computed(factor)});
  return size.fixed == 0 ? value : graph_.add("Add", {value, graph_.list({size.fixed})});
}

std::string Shaper::list(const Sizes& sizes) {
  Dims fixed;
  Names parts;
  for (const Size& size : sizes) {
    fixed.push_back(size.fixed);
    parts.push_back(computed(size));
  }
  if (std::ranges::none_of(sizes, &Size::varies)) return graph_.list(fixed);
  return parts.size() == 1 ? parts[0] : graph_.add("Concat", parts, {attribute("axis", 0)});
}

std::string Shaper::number(const Size& size) {
  if (!size.varies()) return graph_.constant({}, Dims{size.fixed});
  return graph_.add("Squeeze", {computed(size), graph_.list({0})});
}

Value Shaper::filled(const Value& x, const Sizes& dims) {
  if (x.dims == dims) return x;
  return {graph_.add("Expand", {x.name, list(dims)}), dims, x.is_batched};
}

Value Shaper::batched(const Value& x) {
  if (x.is_batched) return x;
  const std::string shape =
      graph_.add("Concat", {size_of_rows(0), list(x.dims)}, {attribute("axis", 0)});
  return {graph_.add("Expand", {x.name, shape}), x.dims, true};
}

// In the shape of a Reshape, 0 keeps the batch and -1 is whatever is left.
Value Shaper::reshaped(const Value& x, const Sizes& dims) {
  if (x.dims == dims) return x;
  Sizes shape = dims;
  const auto varying = std::ranges::find_if(shape, &Size::varies);
  if (varying != shape.end()) *varying = {-1};
  if (x.is_batched) shape.insert(shape.begin(), Size());
  return {graph_.add("Reshape", {x.name, list(shape)}), dims, x.is_batched};
}

Value Shaper::transposed(const Value& x, const Dims& order) {
  Sizes dims;
  Dims moved;  // An axis of size 1 can go anywhere without a copy.
  for (const int64_t axis : order) {
    if (dims.emplace_back(x.dims[axis]) != kOne) moved.push_back(axis);
  }
  if (std::ranges::is_sorted(order)) return x;
  if (graph_.is_weight(x.name)) return {graph_.transposed_weight(x.name), dims};
  if (std::ranges::is_sorted(moved)) return reshaped(x, dims);
  const Dims all = concat({x.is_batched ? Dims{0} : Dims(), x.axes(order)});
  return {graph_.add("Transpose", {x.name}, {attribute("perm", all)}), dims, x.is_batched};
}

}  // namespace octavo::onnx
