#include "models/traced_graph.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "graph/autodiff.h"
#include "graph/control.h"

namespace octavo {
namespace {

constexpr size_t kMostNodes = 4000, kMostAxes = 7;
constexpr int64_t kLargestSize = int64_t{1} << 24;
constexpr double kMostElements = 0x1p31;  // For each example.

int64_t whole_number(const Json& json, int64_t least, int64_t most) {
  if (!json.is_number_integer() || json.get<double>() < static_cast<double>(least) ||
      json.get<double>() > static_cast<double>(most)) {
    throw Damage("{} is not a whole number from {} to {}", to_line(json), least, most);
  }
  return json;
}

Dims within_limits(Dims dims, int64_t examples) {
  double elements = 1 / static_cast<double>(examples);
  for (const int64_t size : dims) elements *= static_cast<double>(size);
  if (dims.size() > kMostAxes) throw Damage("a value has {} axes", dims.size());
  if (elements <= kMostElements) return dims;
  throw InputError(
      "the module would hold a value of the shape [{}], which is too large\n"
      "pass a smaller --max-length",
      fmt::join(dims, ", "));
}

// One node, with the values that it reads.
struct Call {
  const Json& node;
  Tensors in;
  const TracedGraph::Bindings& bindings;

  const Tensor& operator[](size_t index) const { return in.at(index); }

  // A number; "examples"; or [k], for the length plus k.
  int64_t size(const Json& json) const {
    if (json == "examples") return bindings.examples;
    if (!json.is_array()) return whole_number(json, 1, kLargestSize);
    return bindings.length + whole_number(json.at(0), 1 - TracedGraph::kLeastLength, kLargestSize);
  }
  Dims shape() const {
    Dims dims;
    for (const Json& json : node.at("shape")) dims.push_back(size(json));
    return within_limits(dims, bindings.examples);
  }
  int axis() const {
    return static_cast<int>(whole_number(node.at("axis"), 0, in.at(0).rank() - 1));
  }
  float fraction(const char* key) const {
    const double value = node.at(key);
    if (value < 0 || value >= 1 || static_cast<float>(value) >= 1) {
      throw Damage("its {} is {}", key, value);
    }
    return static_cast<float>(value);
  }
  const Tensor& with_axes(size_t index, int least, int most = kMostAxes) const {
    if (in.at(index).rank() < least || in[index].rank() > most) {
      throw Damage("it cannot take {}", to_string(in[index].shape()));
    }
    return in[index];
  }
};

Tensor as_number(const Tensor& truth) { return convert(truth, DType::kF32); }

Tensor constant(const Call& call) {
  std::vector<double> values;
  for (const Json& value : call.node.at("values")) {
    values.push_back(static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX)));
  }
  const Dims dims = call.shape();
  return values.size() == 1 ? full({DType::kF32, dims}, values[0]) : reshape(floats(values), dims);
}

Tensor transposed(const Call& call) {
  Dims order;
  for (const Json& axis : call.node.at("order")) order.push_back(whole_number(axis, 0, kMostAxes));
  return transpose(call[0], order);
}

Tensor sliced(const Call& call) {
  const int64_t size = call[0].dim(call.axis()), count = call.size(call.node.at("size"));
  return slice(call[0], whole_number(call.node.at("start"), 0, size - count), count, call.axis());
}

Tensor concatenated(const Call& call) {
  for (size_t i = 0; i < call.in.size(); ++i) call.with_axes(i, call[0].rank(), call[0].rank());
  return concatenate(call.in, call.axis());
}

// [..., i, k] and [..., k, j]
Tensor matrix_product(const Call& call) {
  const std::string batch = std::string("abcde").substr(0, call.with_axes(0, 2).rank() - 2);
  return einsum(fmt::format("{0}ik,{0}kj->{0}ij", batch), call[0], call[1]);
}

// The mask of an element depends on its example and its indices, and on no size.
Tensor dropped(const Call& call) {
  const Tensor& x = call.with_axes(0, 2);
  Dropout dropout = call.bindings.noise.dropout(
      static_cast<int>(whole_number(call.node.at("site"), 0, kMostNodes)), call.fraction("rate"));
  if (!dropout.keys) return x;
  for (int axis = 1; axis + 1 < x.rank(); ++axis) {
    dropout.keys = fold(unsqueeze(dropout.keys, -1), iota(DType::kU32, x.dim(axis)));
  }
  return dropout(x);
}

Tensor sigmoid(const Tensor& x) { return 0.5 + 0.5 * tanh(0.5 * x); }

Tensor reversed_rows(const Tensor& x) {
  const Tensor from_last = static_cast<double>(x.dim(0) - 1) - iota(DType::kI32, x.dim(0));
  return reshape(take_rows(reshape(x, {x.dim(0), -1}), from_last), x.dims());
}

// One layer and direction of an LSTM or a GRU, with PyTorch's order of gates. It reads the inputs'
// part of the gates, [examples, length, gates x width]; whether each place has a token, [examples,
// length, 1]; its own weight and bias; and the first state, [examples, width], of which an LSTM has
// two. It gives the states after each place, side by side. A place with no token keeps them.
Tensor recurrent(const Call& call) {
  const bool is_backward = call.node.at("backward");
  const auto in_order = [&](const Tensor& x) { return is_backward ? reversed_rows(x) : x; };
  const auto by_place = [&](size_t index) {
    return in_order(transpose(call.with_axes(index, 3, 3), {1, 0, 2}));
  };
  Tensors first{call.with_axes(4, 2, 2)};
  const bool is_lstm = call.in.size() > 5;
  if (is_lstm) first.push_back(call.with_axes(5, 2, 2));
  const int gates = is_lstm ? 4 : 3;
  const Tensor &weight = call.with_axes(2, 2, 2), &bias = call.with_axes(3, 1, 1);
  if (weight.dims() != Dims{gates * first[0].dim(1), first[0].dim(1)}) {
    throw Damage("its weight does not fit");
  }

  const auto step = [&](const Tensors& state, const Tensors& place) {
    const Tensors x = split(place[0], gates);
    const Tensors h = split(einsum("ni,oi->no", state[0], weight) + bias, gates);
    Tensors next;
    if (is_lstm) {
      const Tensor cell =
          sigmoid(x[1] + h[1]) * state[1] + sigmoid(x[0] + h[0]) * tanh(x[2] + h[2]);
      next = {sigmoid(x[3] + h[3]) * tanh(cell), cell};
    } else {
      const Tensor keeps = sigmoid(x[1] + h[1]);
      next = {(1 - keeps) * tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]) + keeps * state[0]};
    }
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] = select(equal(place[1], 0), state[i], next[i]);
    }
    return Scanned{next, {concatenate(next)}};
  };
  return transpose(in_order(scan(step, first, {by_place(0), by_place(1)}).outputs[0]), {1, 0, 2});
}

using Operation = Tensor (*)(const Call&);

// All values are fp32, and a truth is 0 or 1.
const std::map<std::string, Operation, std::less<>>& operations() {
  static const std::map<std::string, Operation, std::less<>> all{
      {"input",
       [](const Call& c) {
         return c.bindings.input(c.node.at("name"),
                                 whole_number(c.node.at("index"), 0, kLargestSize));
       }},
      {"constant", constant},
      {"iota", [](const Call& c) { return iota(DType::kF32, c.size(c.node.at("size"))); }},
      {"exp", [](const Call& c) { return exp(c[0]); }},
      {"log", [](const Call& c) { return log(c[0]); }},
      {"sqrt", [](const Call& c) { return sqrt(c[0]); }},
      {"tanh", [](const Call& c) { return tanh(c[0]); }},
      {"erf", [](const Call& c) { return erf(c[0]); }},
      {"sin", [](const Call& c) { return sin(c[0]); }},
      {"cos", [](const Call& c) { return cos(c[0]); }},
      {"trunc", [](const Call& c) { return as_number(convert(stop_gradient(c[0]), DType::kI32)); }},
      {"detach", [](const Call& c) { return stop_gradient(c[0]); }},
      {"add", [](const Call& c) { return c[0] + c[1]; }},
      {"sub", [](const Call& c) { return c[0] - c[1]; }},
      {"mul", [](const Call& c) { return c[0] * c[1]; }},
      {"div", [](const Call& c) { return c[0] / c[1]; }},
      {"equal", [](const Call& c) { return as_number(equal(c[0], c[1])); }},
      {"less", [](const Call& c) { return as_number(less(c[0], c[1])); }},
      {"where", [](const Call& c) { return select(equal(c[0], 0), c[2], c[1]); }},
      {"reshape", [](const Call& c) { return reshape(c[0], c.shape()); }},
      {"broadcast", [](const Call& c) { return broadcast_to(c[0], c.shape()); }},
      {"transpose", transposed},
      {"slice", sliced},
      {"concatenate", concatenated},
      {"sum", [](const Call& c) { return sum(c[0], {c.axis()}); }},
      {"max", [](const Call& c) { return row_max(c.with_axes(0, 1)); }},
      {"matmul", matrix_product},
      {"dense", [](const Call& c) { return dense(c.with_axes(0, 2), c.with_axes(1, 2, 2), c[2]); }},
      {"dropout", dropped},
      {"recurrent", recurrent}};
  return all;
}

}  // namespace

TracedGraph::TracedGraph(const Json& nodes) : nodes_(std::make_shared<Json>(nodes)) {
  if (!nodes.is_array() || nodes.empty() || nodes.size() > kMostNodes) {
    throw Damage("a graph is not a list of 1 to {} operations", kMostNodes);
  }
}

Tensor TracedGraph::operator()(const Bindings& bindings) const {
  Tensors values;
  for (const Json& node : *nodes_) {
    const auto damage = [&](const std::exception& error) {
      return Damage("at operation {}, {}", values.size(), split_at(error.what(), "\n").at(0));
    };
    try {
      Call call{node, {}, bindings};
      for (const Json& index : node.value("in", Json::array())) {
        call.in.push_back(values[whole_number(index, 0, std::ssize(values) - 1)]);
      }
      const auto operation = operations().find(node.at("op").get<std::string>());
      if (operation == operations().end()) throw Damage("{} is unknown", to_line(node["op"]));
      const Tensor value = operation->second(call);
      within_limits(value.dims(), bindings.examples);
      values.push_back(value);
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      throw damage(error);
    }
  }
  return values.back();
}

std::vector<int64_t> TracedGraph::inputs(std::string_view name) const {
  std::vector<int64_t> indices;
  for (const Json& node : *nodes_) {
    if (node.at("op") == "input" && node.at("name").get<std::string>() == name) {
      indices.push_back(whole_number(node.at("index"), 0, kLargestSize));
    }
  }
  return indices;
}

Tensor filler(const Dims& dims) {
  return 0.5 + 0.4 * sin(reshape(iota(DType::kF32, element_count(dims)), dims));
}

}  // namespace octavo
