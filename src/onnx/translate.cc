// A rule for each operation that a model's forward pass can have.
#include "onnx/translate.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/portable.h"
#include "graph/program.h"
#include "onnx/values.h"

namespace octavo::onnx {
namespace {

// Those that ONNX has under another name. They broadcast.
const Named<std::string>& renamed_operations() {
  static const Named<std::string> all{{"stablehlo.add", "Add"},
                                      {"stablehlo.subtract", "Sub"},
                                      {"stablehlo.multiply", "Mul"},
                                      {"stablehlo.divide", "Div"},
                                      {"stablehlo.negate", "Neg"},
                                      {"stablehlo.maximum", "Max"},
                                      {"stablehlo.minimum", "Min"},
                                      {"stablehlo.exponential", "Exp"},
                                      {"stablehlo.log", "Log"},
                                      {"stablehlo.tanh", "Tanh"},
                                      {"chlo.erf", "Erf"},
                                      {"stablehlo.sine", "Sin"},
                                      {"stablehlo.cosine", "Cos"},
                                      {"stablehlo.sqrt", "Sqrt"},
                                      {"stablehlo.and", "And"},
                                      {"stablehlo.select", "Where"},
                                      {kGeluOp, "Gelu"}};
  return all;
}

template <class T>
std::vector<T> at_axes(const std::vector<T>& all, const Dims& axes) {
  std::vector<T> some;
  for (const int64_t axis : axes) some.push_back(all[axis]);
  return some;
}

Dims other_axes(size_t rank, const Dims& taken) {
  Dims others(rank);
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](int64_t axis) { return std::ranges::count(taken, axis) > 0; });
  return others;
}

bool any_is_batched(const Values& values) {
  return std::ranges::any_of(values, &Value::is_batched);
}

// Of a reduction or a scatter.
bool takes_maximum(const Traced& y) {
  return y.node().regions[0].results[0].node().op == "stablehlo.maximum";
}

class Translator {
 public:
  Translator(Graph& graph, const std::string& rows) : graph_(graph), shaper_(graph, rows) {}

  // The results have a batch, and are filled. `arguments` are for the first parameters, and any
  // others are known already.
  Values operator()(const AtEachLength<Function>& traces, const Values& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) values_[traces[0].parameters[i]] = arguments[i];
    for (const Traced& first : nodes_of(traces)) {
      Reader<Value> results(results_of_node(first));
      for (const Tensor& result : octavo::results_of(first.tensor())) {
        values_[result] = results.one();
      }
    }
    return batched(filled(results_of(traces)));
  }

 private:
  using Translation = Value (Translator::*)(const Traced& y);

  Values results_of_node(const Traced& y) {
    static const Named<Translation> rules{{"stablehlo.constant", &Translator::constant},
                                          {"stablehlo.bitcast_convert", &Translator::from_bits},
                                          {"stablehlo.iota", &Translator::iota},
                                          {"stablehlo.convert", &Translator::convert},
                                          {"stablehlo.compare", &Translator::compare},
                                          {"stablehlo.rsqrt", &Translator::rsqrt},
                                          {"stablehlo.broadcast_in_dim", &Translator::broadcast},
                                          {"stablehlo.reshape", &Translator::reshape},
                                          {"stablehlo.transpose", &Translator::transpose},
                                          {"stablehlo.slice", &Translator::slice},
                                          {"stablehlo.concatenate", &Translator::concatenate},
                                          {"stablehlo.reduce", &Translator::reduce},
                                          {"stablehlo.dot_general", &Translator::product},
                                          {"stablehlo.gather", &Translator::gather},
                                          {"stablehlo.scatter", &Translator::scatter},
                                          {kTanhGeluOp, &Translator::tanh_gelu},
                                          {kSoftmaxOp, &Translator::softmax},
                                          {kLayerNormOp, &Translator::layer_norm},
                                          {kRunningSumOp, &Translator::running_sum}};
    const std::string& op = y.node().op;
    if (rules.contains(op)) return {(this->*rules[op])(y)};
    if (renamed_operations().contains(op)) return {elementwise(renamed_operations()[op], held(y))};
    if (op == kScanOp) return scan(y);
    if (op != kPassThroughOp) throw Error("the operation {} has no rule for ONNX", op);
    const Values inputs = held(y);
    return {inputs.end() - std::ssize(y.node().shapes), inputs.end()};
  }

  // ---- A node's inputs

  Values held(const Traced& y) const {
    Values inputs;
    for (const Tensor& x : y.node().inputs) inputs.push_back(values_.at(x));
    return inputs;
  }

  Values filled(const std::vector<Traced>& xs) {
    Values values;
    for (const Traced& x : xs) values.push_back(shaper_.filled(values_.at(x.tensor()), x.dims()));
    return values;
  }

  Value first_input(const Traced& y) { return filled({y.inputs()[0]})[0]; }

  Values batched(Values values) {
    for (Value& value : values) value = shaper_.batched(value);
    return values;
  }

  // ---- Sources

  Value constant(const Traced& y) {
    if (const std::optional<Size> size = y.varying_number()) {
      return typed({shaper_.number(*size)}, y);
    }
    const std::vector<double> all = y.elements();
    const Dims& dims = y.tensor().dims();
    return {y.tensor().type() == DType::kF32
                ? graph_.constant(dims, std::vector<float>(all.begin(), all.end()))
                : graph_.constant(dims, Dims(all.begin(), all.end())),
            y.dims()};
  }

  // A list of floats is traced as the integers that have their bits.
  Value from_bits(const Traced& y) {
    std::vector<float> floats;
    for (const double bits : y.inputs()[0].elements()) {
      floats.push_back(std::bit_cast<float>(static_cast<int32_t>(bits)));
    }
    return {graph_.constant(y.tensor().dims(), floats), y.dims()};
  }

  Value iota(const Traced& y) {
    const Names range{shaper_.number({}), shaper_.number(y.dims()[0]), shaper_.number(kOne)};
    return typed({graph_.add("Range", range), y.dims()}, y);
  }

  Value typed(const Value& integers, const Traced& like) {
    return like.tensor().type() == DType::kI32 ? integers : cast(integers, like);
  }

  // ---- Element by element

  Value elementwise(const std::string& op, const Values& xs, const Names& attributes = {}) {
    // A layer without a bias adds zeros, and what only steers a gradient selects one value twice.
    if (op == "Add" && xs[1].name == graph_.constant({}, std::array{0.F})) return xs[0];
    if (op == "Where" && xs[1].name == xs[2].name) return xs[1];
    Sizes dims;
    for (const Value& x : xs) {
      if (x.dims.size() > dims.size()) dims.insert(dims.begin(), x.dims.size() - dims.size(), kOne);
      std::transform(x.dims.rbegin(), x.dims.rend(), dims.rbegin(), dims.rbegin(),
                     [](const Size& own, const Size& other) { return own == kOne ? other : own; });
    }
    return {graph_.add(op, names_of(xs), attributes), dims, any_is_batched(xs)};
  }

  Value cast(const Value& x, const Traced& like) {
    return elementwise("Cast", {x}, {attribute("to", type_code(like.tensor().type()))});
  }

  Value convert(const Traced& y) { return cast(held(y)[0], y); }

  Value compare(const Traced& y) {
    const std::string& direction = y.node().attributes;
    if (direction.ends_with(" EQ>")) return elementwise("Equal", held(y));
    if (direction.ends_with(" LT>")) return elementwise("Less", held(y));
    throw Error("the {} has no rule for ONNX", direction);
  }

  Value rsqrt(const Traced& y) { return elementwise("Reciprocal", {elementwise("Sqrt", held(y))}); }

  Value tanh_gelu(const Traced& y) {
    return elementwise("Gelu", held(y), {attribute("approximate", "tanh")});
  }

  // ---- Along the last axis

  Value softmax(const Traced& y) { return elementwise("Softmax", filled(y.inputs())); }

  Value layer_norm(const Traced& y) {
    const auto epsilon = static_cast<float>(parse_number(y.node().attributes).value());
    return elementwise("LayerNormalization", filled(y.inputs()),
                       {float_attribute("epsilon", epsilon)});
  }

  Value running_sum(const Traced& y) {
    return elementwise("CumSum", {first_input(y), {shaper_.number({-1})}});
  }

  // ---- Shapes

  // New axes come first, so they would lie before the batch.
  Value broadcast(const Traced& y) {
    Value x = held(y)[0];
    if (!x.is_batched) return x;
    return shaper_.reshaped(x, concat({Sizes(y.tensor().rank() - x.dims.size(), kOne), x.dims}));
  }

  Value reshape(const Traced& y) { return shaper_.reshaped(first_input(y), y.dims()); }

  Value transpose(const Traced& y) {
    return shaper_.transposed(first_input(y), y.integers("permutation"));
  }

  Value slice(const Traced& y) {
    const Value x = first_input(y);
    const Names inputs{x.name, shaper_.list(y.sizes("start_indices")),
                       shaper_.list(y.sizes("limit_indices")),
                       graph_.list(x.axes(other_axes(x.dims.size(), {})))};
    return {graph_.add("Slice", inputs), y.dims(), x.is_batched};
  }

  Value concatenate(const Traced& y) {
    Values parts = filled(y.inputs());
    if (any_is_batched(parts)) parts = batched(parts);
    const std::string axis = attribute("axis", parts[0].axis(y.integers("dimension")[0]));
    return {graph_.add("Concat", names_of(parts), {axis}), y.dims(), parts[0].is_batched};
  }

  // ---- Reductions and products

  Value reduce(const Traced& y) {
    const Value x = first_input(y);
    const Names inputs{x.name, graph_.list(x.axes(y.integers("dimensions")))};
    const char* op = takes_maximum(y) ? "ReduceMax" : "ReduceSum";
    return {graph_.add(op, inputs, {attribute("keepdims", 0)}), y.dims(), x.is_batched};
  }

  // [shared..., rows, summed] x [shared..., summed, columns]
  Value product(const Traced& y) {
    const Values x = filled(y.inputs());
    const auto as_matrices = [&](const Value& operand, const std::string& side) {
      const Dims shared = y.integers(side + "_batching_dimensions");
      Dims first = y.integers(side + "_contracting_dimensions");
      Dims second = other_axes(operand.dims.size(), concat({shared, first}));
      if (side == "lhs") std::swap(first, second);
      const Sizes matrix{product_of(at_axes(operand.dims, first)),
                         product_of(at_axes(operand.dims, second))};
      return shaper_.reshaped(shaper_.transposed(operand, concat({shared, first, second})),
                              concat({at_axes(operand.dims, shared), matrix}));
    };
    const Value right = as_matrices(x[1], "rhs");
    // A dense layer keeps its input's axes, so that a runtime can fuse it with what follows.
    const bool is_dense =
        !right.is_batched && right.dims.size() == 2 && x[1].dims.size() == 2 &&
        y.integers("lhs_contracting_dimensions") == Dims{std::ssize(x[0].dims) - 1};
    const Value left = is_dense ? x[0] : as_matrices(x[0], "lhs");
    Value result{graph_.add("MatMul", {left.name, right.name}), left.dims, any_is_batched(x)};
    result.dims.back() = right.dims.back();
    return shaper_.reshaped(result, y.dims());
  }

  // ---- Rows

  // Indices into a weight are not clamped, so a runtime refuses an unknown id or too long a text.
  Value gather(const Traced& y) {
    const Values x = filled(y.inputs());
    const Value& table = x[0];
    Value indices = x[1];
    if (!graph_.is_weight(table.name)) {
      Size last = table.dims[0];
      --last.fixed;
      indices = elementwise("Clip", {indices, {shaper_.number({})}, {shaper_.number(last)}});
    }
    if (!table.is_batched || !indices.is_batched) {
      return {graph_.add("Gather", {table.name, indices.name}, {attribute("axis", table.axis(0))}),
              y.dims(), any_is_batched(x)};
    }
    indices = shaper_.reshaped(indices, concat({indices.dims, {kOne}}));
    return {graph_.add("GatherND", {table.name, indices.name}, {attribute("batch_dims", 1)}),
            y.dims(), true};
  }

  Value scatter(const Traced& y) {
    const Values x = batched(filled(y.inputs()));
    const Size count = product_of(x[1].dims);
    const Value rows = shaper_.reshaped(x[2], {count, x[0].dims[1]});
    const Value indices = shaper_.filled(shaper_.reshaped(x[1], {count, kOne}), rows.dims);
    const Names how{attribute("axis", 1), attribute("reduction", takes_maximum(y) ? "max" : "add")};
    return {graph_.add("ScatterElements", {x[0].name, indices.name, rows.name}, how), y.dims(),
            true};
  }

  // ---- Loops

  Values scan(const Traced& y) {
    const int64_t carries = y.integers("carries")[0], slices = y.integers("slices")[0];
    const AtEachLength<Function> step = y.region();
    const auto with_batch = [](const Traced& x) { return Value{"", x.dims(), true}; };
    std::vector<Traced> inputs = y.inputs(), parameters = parameters_of(step);
    inputs.erase(inputs.begin() + carries + slices, inputs.end());

    Body body;
    Values arguments, results;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& argument = arguments.emplace_back(with_batch(parameters[i]));
      body.inputs.push_back(argument.port(parameters[i].tensor().type()));
    }
    for (const Traced& result : results_of(step)) {
      body.outputs.push_back(with_batch(result).port(result.tensor().type()));
    }
    body.build = [&](const Names& names) {
      for (size_t i = 0; i < names.size(); ++i) arguments[i].name = names[i];
      return names_of((*this)(step, arguments));
    };
    Reader<std::string> names(graph_.scan(
        names_of(batched(filled(inputs))),
        {attribute("num_scan_inputs", slices), attribute("scan_input_axes", Dims(slices, 1)),
         attribute("scan_output_axes", Dims(body.outputs.size() - carries, 1))},
        body));
    for (const Traced& result : y.results()) results.push_back({names.one(), result.dims(), true});
    return results;
  }

  Graph& graph_;
  Shaper shaper_;
  std::map<Tensor, Value> values_;  // Of the first trace's tensors.
};

}  // namespace

std::vector<Translated> translate(Graph& graph, const Named<std::string>& rows,
                                  const Named<Shape>& weights, const TextFunction& function) {
  Named<Tensor> results;
  AtEachLength<Function> traces;
  std::ranges::transform(kTracedLengths, traces.begin(), [&](int64_t length) {
    const std::vector row(rows.size(), Shape{DType::kI32, {length}});
    const auto body = [&](const Tensors& parameters) {
      TensorReader given(parameters);
      const Named<Tensor> text = rows.naming(given.take(rows.size()));
      results = function(text, Weights::bound_to(weights.naming(given.rest())));
      return results.values();
    };
    return trace_for({.is_portable = true}, concat({row, weights.values()}), body);
  });

  Values arguments;
  for (const std::string& row : rows.values()) arguments.push_back({row, {kLength}, true});
  for (const auto& [name, shape] : weights) {
    Value& weight = arguments.emplace_back(Value{graph.weight(name, shape.dims)});
    for (const int64_t size : shape.dims) weight.dims.push_back({size});
  }
  std::vector<Translated> outputs;
  for (const auto& [name, value] :
       results.naming(Translator(graph, arguments[0].name)(traces, arguments))) {
    outputs.push_back({value.port(results[name].type()), value.name});
    outputs.back().port.name = name;
  }
  return outputs;
}

}  // namespace octavo::onnx
