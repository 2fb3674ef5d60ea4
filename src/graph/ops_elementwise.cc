#include <bit>
#include <numbers>

#include "base/error.h"
#include "graph/ops.h"

namespace octavo {
namespace {

// Floats are written as their bits, which is exact and covers the infinities.
std::string literal(DType type, double value) {
  switch (type) {
    case DType::kBool: return value != 0 ? "true" : "false";
    case DType::kF16:
    case DType::kBF16: {
      const Array narrow = narrowed(Array::scalar(static_cast<float>(value)), type);
      return fmt::format("0x{:02X}{:02X}", std::to_integer<int>(narrow.bytes()[1]),
                         std::to_integer<int>(narrow.bytes()[0]));
    }
    case DType::kF32:
      return fmt::format("0x{:08X}", std::bit_cast<uint32_t>(static_cast<float>(value)));
    case DType::kF64: return fmt::format("0x{:016X}", std::bit_cast<uint64_t>(value));
    default: return std::to_string(static_cast<int64_t>(value));
  }
}

Dims common_dims(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  const size_t offset = a.size() - b.size();
  for (size_t i = 0; i < b.size(); ++i) {
    if (a[offset + i] == 1) a[offset + i] = b[i];
  }
  return a;  // broadcast_to refuses the sizes that disagree.
}

// Brings two operands to one type and to dimensions that also cover `dims`.
Tensors align(std::string_view op, const Operand& a, const Operand& b, Dims dims = {}) {
  const DType type = (a.tensor ? a : b).tensor.type();
  Tensors both;
  for (const Operand* operand : {&a, &b}) {
    both.push_back(operand->tensor ? operand->tensor : full({type, {}}, operand->number));
    dims = common_dims(dims, both.back().dims());
  }
  if (both[1].type() != type) {
    throw Error("{}: expected operands of one type, got {} and {}", op, to_string(both[0].shape()),
                to_string(both[1].shape()));
  }
  return {broadcast_to(both[0], dims), broadcast_to(both[1], dims)};
}

// The derivative of an operation with one result: x are the inputs, and dy is the gradient of y.
using SimpleRule = Tensors (*)(const Tensors& x, const Tensor& y, const Tensor& dy);

Tensor elementwise(const char* op, const Tensors& inputs, DType type, SimpleRule rule = nullptr) {
  Node node{.op = op, .inputs = inputs, .shapes = {{type, inputs[0].dims()}}};
  if (rule != nullptr) {
    node.rule = [rule](auto& x, auto& y, auto& dy) { return rule(x, y[0], dy[0]); };
  }
  return add_node(std::move(node))[0];
}

Tensor unary(const char* op, const Tensor& x, SimpleRule rule) {
  return elementwise(op, {x}, x.type(), rule);
}

Tensor binary(const char* op, const Operand& a, const Operand& b, SimpleRule rule = nullptr) {
  const Tensors inputs = align(op, a, b);
  return elementwise(op, inputs, inputs[0].type(), rule);
}

Tensor compare(std::string_view direction, const Operand& a, const Operand& b) {
  const Tensors inputs = align("compare", a, b);
  return add_node(
      {.op = "stablehlo.compare",
       .inputs = inputs,
       .shapes = {{DType::kBool, inputs[0].dims()}},
       .attributes = fmt::format("comparison_direction = #stablehlo<comparison_direction {}>",
                                 direction)})[0];
}

// The gradient goes to the operand that was chosen, and on a tie to the first.
Tensors to_chosen(const Tensors& x, const Tensor& y, const Tensor& dy) {
  const Tensor first = equal(x[0], y);
  return {select(first, dy, 0), select(first, 0, dy)};
}

}  // namespace

Tensor full(const Shape& shape, double value) {
  const Tensor scalar =
      add_node({.op = "stablehlo.constant",
                .shapes = {{shape.type, {}}},
                .attributes = fmt::format("value = dense<{}> : tensor<{}>",
                                          literal(shape.type, value), to_string(shape.type))})[0];
  return broadcast_to(scalar, shape.dims);
}

Tensor zeros_like(const Tensor& x) { return full(x.shape(), 0); }

Tensor integers(std::span<const int32_t> values) {
  return add_node({.op = "stablehlo.constant",
                   .shapes = {{DType::kI32, {std::ssize(values)}}},
                   .attributes = fmt::format("value = dense<[{}]> : tensor<{}xi32>",
                                             fmt::join(values, ", "), values.size())})[0];
}

Tensor floats(std::span<const double> values) {
  std::vector<int32_t> bits;
  for (const double value : values) {
    bits.push_back(std::bit_cast<int32_t>(static_cast<float>(value)));
  }
  return bitcast(integers(bits), DType::kF32);
}

Tensor iota(DType type, int64_t count) {
  return add_node({.op = "stablehlo.iota",
                   .shapes = {{type, {count}}},
                   .attributes = "iota_dimension = 0 : i64"})[0];
}

Tensor operator+(const Operand& a, const Operand& b) {
  return binary("stablehlo.add", a, b, [](auto&, auto&, auto& dy) { return Tensors{dy, dy}; });
}

Tensor operator-(const Operand& a, const Operand& b) {
  return binary("stablehlo.subtract", a, b, [](auto&, auto&, auto& dy) {
    return Tensors{dy, -dy};
  });
}

Tensor operator*(const Operand& a, const Operand& b) {
  return binary("stablehlo.multiply", a, b, [](auto& x, auto&, auto& dy) {
    return Tensors{dy * x[1], dy * x[0]};
  });
}

Tensor operator/(const Operand& a, const Operand& b) {
  return binary("stablehlo.divide", a, b, [](auto& x, auto& y, auto& dy) {
    const Tensor da = dy / x[1];
    return Tensors{da, -da * y};
  });
}

Tensor operator-(const Tensor& x) {
  return unary("stablehlo.negate", x, [](auto&, auto&, auto& dy) { return Tensors{-dy}; });
}

Tensor maximum(const Operand& a, const Operand& b) {
  return binary("stablehlo.maximum", a, b, to_chosen);
}

Tensor minimum(const Operand& a, const Operand& b) {
  return binary("stablehlo.minimum", a, b, to_chosen);
}

Tensor exp(const Tensor& x) {
  return unary("stablehlo.exponential", x,
               [](auto&, auto& y, auto& dy) { return Tensors{dy * y}; });
}

Tensor expm1(const Tensor& x) {
  return unary("stablehlo.exponential_minus_one", x,
               [](auto&, auto& y, auto& dy) { return Tensors{dy * (y + 1)}; });
}

Tensor log(const Tensor& x) {
  return unary("stablehlo.log", x, [](auto& x, auto&, auto& dy) { return Tensors{dy / x[0]}; });
}

Tensor tanh(const Tensor& x) {
  // 1 - y * y has no digits left where y is near 1, and Adam would make much of that noise.
  return unary("stablehlo.tanh", x, [](auto& x, auto&, auto& dy) {
    const Tensor e = exp(-2 * abs(x[0]));
    return Tensors{dy * 4 * e / ((1 + e) * (1 + e))};
  });
}

Tensor erf(const Tensor& x) {
  return unary("chlo.erf", x, [](auto& x, auto&, auto& dy) {
    return Tensors{dy * (2 * std::numbers::inv_sqrtpi) * exp(-x[0] * x[0])};
  });
}

Tensor sin(const Tensor& x) {
  return unary("stablehlo.sine", x,
               [](auto& x, auto&, auto& dy) { return Tensors{dy * cos(x[0])}; });
}

Tensor cos(const Tensor& x) {
  return unary("stablehlo.cosine", x,
               [](auto& x, auto&, auto& dy) { return Tensors{-dy * sin(x[0])}; });
}

Tensor abs(const Tensor& x) { return maximum(x, -x); }

Tensor sqrt(const Tensor& x) {
  return unary("stablehlo.sqrt", x, [](auto&, auto& y, auto& dy) { return Tensors{dy * 0.5 / y}; });
}

Tensor rsqrt(const Tensor& x) {
  return unary("stablehlo.rsqrt", x,
               [](auto& x, auto& y, auto& dy) { return Tensors{dy * -0.5 * y / x[0]}; });
}

Tensor operator&(const Operand& a, const Operand& b) { return binary("stablehlo.and", a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return binary("stablehlo.xor", a, b); }
Tensor operator>>(const Operand& a, const Operand& b) {
  return binary("stablehlo.shift_right_logical", a, b);
}

Tensor equal(const Operand& a, const Operand& b) { return compare("EQ", a, b); }
Tensor less(const Operand& a, const Operand& b) { return compare("LT", a, b); }
Tensor is_finite(const Tensor& x) { return elementwise("stablehlo.is_finite", {x}, DType::kBool); }

Tensor select(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  const Tensors both = align("select", if_true, if_false, condition.dims());
  return elementwise("stablehlo.select",
                     {broadcast_to(condition, both[0].dims()), both[0], both[1]}, both[0].type(),
                     [](auto& x, auto&, auto& dy) {
                       return Tensors{{}, select(x[0], dy, 0), select(x[0], 0, dy)};
                     });
}

Tensor convert(const Tensor& x, DType type) {
  if (x.type() == type) return x;
  return elementwise("stablehlo.convert", {x}, type,
                     [](auto& x, auto&, auto& dy) { return Tensors{convert(dy, x[0].type())}; });
}

Tensor bitcast(const Tensor& x, DType type) {
  return x.type() == type ? x : elementwise("stablehlo.bitcast_convert", {x}, type);
}

Tensors barrier(const Tensors& xs) {
  return add_node({.op = "stablehlo.optimization_barrier",
                   .inputs = xs,
                   .shapes = shapes_of(xs),
                   .rule = [](auto&, auto&, auto& dy) { return dy; }});
}

Tensor widen(const Tensor& x) { return is_narrow(x.type()) ? convert(x, DType::kF32) : x; }

}  // namespace octavo
