// The numbers of the fields are those of onnx.proto.
#include "onnx/graph.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/protobuf.h"
#include "base/strings.h"

namespace octavo::onnx {
namespace {

using protobuf::field;

constexpr int64_t kOpset = 20, kFormatVersion = 9;  // ONNX Runtime has read them since 1.17.
constexpr size_t kLargestMessage = 2'000'000'000;
constexpr int64_t kPage = 4096;  // A runtime can map the weights that begin at a multiple of it.

enum AttributeType : int64_t { kFloat = 1, kInteger = 2, kText = 3, kGraph = 5, kIntegers = 7 };

std::string typed_attribute(const std::string& name, AttributeType type, const std::string& value) {
  return field(1, name) + value + field(20, type);
}

template <class List>
std::string repeated(uint64_t number, const List& values) {
  std::string bytes;
  for (const auto& value : values) bytes += field(number, value);
  return bytes;
}

// What comes before so many bytes of a field.
std::string opening(uint64_t number, size_t bytes) {
  return protobuf::varint(number << 3 | 2) + protobuf::varint(bytes);
}

std::string declarations(uint64_t number, const std::vector<Port>& ports) {
  std::string bytes;
  for (const Port& port : ports) {
    std::string shape;
    for (const Axis& axis : port.axes) {
      const std::string varying = axis.name.empty() ? "" : field(2, axis.name);
      shape += field(1, axis.size > 0 ? field(1, axis.size) : varying);
    }
    const std::string tensor = field(1, type_code(port.type)) + field(2, shape);
    bytes += field(number, field(1, port.name) + field(2, field(1, tensor)));
  }
  return bytes;
}

std::string tensor_header(DType type, const Dims& dims) {
  return repeated(1, dims) + field(2, type_code(type));
}

std::string place_elsewhere(const fs::path& file, int64_t offset, size_t bytes) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  return entry("location", file.filename()) + entry("offset", std::to_string(offset)) +
         entry("length", std::to_string(bytes)) + field(14, 1);
}

}  // namespace

std::string attribute(const std::string& name, int64_t value) {
  return typed_attribute(name, kInteger, field(3, value));
}

std::string attribute(const std::string& name, const Dims& values) {
  return typed_attribute(name, kIntegers, repeated(8, values));
}

std::string attribute(const std::string& name, const std::string& value) {
  return typed_attribute(name, kText, field(4, value));
}

std::string float_attribute(const std::string& name, float value) {
  return typed_attribute(name, kFloat, protobuf::float_field(2, value));
}

int64_t type_code(DType type) {
  switch (type) {
    case DType::kF32: return 1;
    case DType::kI32: return 7;
    case DType::kBool: return 9;
    default: throw Error("an ONNX graph cannot hold the type {}", to_string(type));
  }
}

void Graph::output(const Port& port, const std::string& value) {
  append("Identity", {value}, {outputs_.emplace_back(port).name}, {});
}

void Graph::append(const std::string& op, const Names& inputs, const Names& results,
                   const Names& attributes) {
  scope_.steps.push_back({inputs, results,
                          repeated(1, inputs) + repeated(2, results) + field(3, results[0]) +
                              field(4, op) + repeated(5, attributes)});
}

std::string Graph::add(const std::string& op, const Names& inputs, const Names& attributes) {
  std::string& result = scope_.known[op + repeated(1, inputs) + repeated(5, attributes)];
  if (result.empty()) {
    result = new_name(op);
    append(op, inputs, {result}, attributes);
  }
  return result;
}

Names Graph::scan(const Names& inputs, Names attributes, const Body& body) {
  Scope outer = std::exchange(scope_, {.known = scope_.known});
  std::vector<Port> takes = body.inputs, gives = body.outputs;
  Names arguments, results;
  for (Port& port : takes) port.name = arguments.emplace_back(new_name("argument"));
  Reader<std::string> values(body.build(arguments));
  for (Port& port : gives) {
    port.name = new_name("result");
    append("Identity", {values.one()}, {port.name}, {});
    results.push_back(new_name("Scan"));
  }
  const Pruned inner = pruned(gives);
  scope_ = std::move(outer);

  const std::string graph =
      inner.nodes + field(2, new_name("body")) + declarations(11, takes) + declarations(12, gives);
  attributes.push_back(typed_attribute("body", kGraph, field(6, graph)));
  append("Scan", inputs, results, attributes);
  Names& reads = scope_.steps.back().reads;
  reads.insert(reads.end(), inner.reads.begin(), inner.reads.end());
  return results;
}

std::string Graph::constant(DType type, const Dims& dims, std::span<const std::byte> bytes) {
  std::string& name = constants_[tensor_header(type, dims) + field(9, std::string(as_text(bytes)))];
  if (name.empty()) name = new_name("constant");
  return name;
}

std::string Graph::constant(const Dims& dims, std::span<const float> values) {
  return constant(DType::kF32, dims, std::as_bytes(values));
}

std::string Graph::constant(const Dims& dims, std::span<const int64_t> values) {
  return constant(DType::kI32, dims, std::as_bytes(values));
}

std::string Graph::weight(const std::string& name, const Dims& dims) {
  weights_.add(name, {name, dims});
  return name;
}

std::string Graph::transposed_weight(const std::string& value) {
  const Weight own = weights_[value];
  if (own.is_transposed) return own.source;
  std::string name = value + ".T";
  if (!is_weight(name)) weights_.add(name, {own.source, {own.dims[1], own.dims[0]}, true});
  return name;
}

Graph::Pruned Graph::pruned(const std::vector<Port>& outputs) const {
  Pruned kept;
  for (const Port& port : outputs) kept.reads.insert(port.name);
  const auto is_read = [&](const std::string& value) { return kept.reads.contains(value); };
  Names nodes;
  for (size_t left = scope_.steps.size(); left > 0; --left) {
    const Step& step = scope_.steps[left - 1];
    if (std::ranges::none_of(step.results, is_read)) continue;
    kept.reads.insert(step.reads.begin(), step.reads.end());
    nodes.push_back(step.bytes);
  }
  std::ranges::reverse(nodes);
  kept.nodes = repeated(1, nodes);
  return kept;
}

void Graph::Weight::write(const WeightValues& values, AtomicFile& file) const {
  if (!is_transposed) {
    return values(source, [&](const Array& piece) { file.write(as_text(piece.bytes())); });
  }
  const int64_t rows = dims[0], columns = dims[1];
  std::vector<float> turned(rows * columns);
  int64_t column = 0;
  values(source, [&](const Array& piece) {
    const std::span<const float> own = piece.values<float>();
    for (size_t first = 0; first < own.size(); first += rows, ++column) {
      for (int64_t row = 0; row < rows; ++row) turned[row * columns + column] = own[first + row];
    }
  });
  file.write(as_text(std::as_bytes(std::span(turned))));
}

// The weights come last in the graph, and the graph last in the file, so they can pass through one
// at a time.
void Graph::write(const fs::path& path, const WeightValues& values, bool wants_second_file) const {
  const Pruned needed = pruned(outputs_);
  std::string graph =
      needed.nodes + field(2, "model") + declarations(11, inputs_) + declarations(12, outputs_);
  for (const auto& [tensor, name] : constants_) {
    if (needed.reads.contains(name)) graph += field(5, field(8, name) + tensor);
  }
  Named<Weight> weights;
  size_t weight_bytes = 0;
  for (const auto& [name, weight] : weights_) {
    if (needed.reads.contains(name)) weight_bytes += weights.add(name, weight).bytes();
  }

  const bool is_apart = wants_second_file || graph.size() + weight_bytes > kLargestMessage;
  Names before;  // What precedes each weight's values.
  size_t tail = 0;
  for (const auto& [name, weight] : weights) {
    const std::string header = field(8, name) + tensor_header(DType::kF32, weight.dims);
    if (is_apart) {
      const int64_t offset = round_up(static_cast<int64_t>(tail), kPage);
      graph += field(5, header + place_elsewhere(second_file(path), offset, weight.bytes()));
      before.emplace_back(offset - tail, '\0');
    } else {
      const std::string start = header + opening(9, weight.bytes());
      before.push_back(opening(5, start.size() + weight.bytes()) + start);
    }
    tail += before.back().size() + weight.bytes();
  }

  const std::string model = field(1, kFormatVersion) + field(2, "Octavo") +
                            field(3, OCTAVO_VERSION) + field(8, field(2, kOpset)) +
                            opening(7, graph.size() + (is_apart ? 0 : tail)) + graph;
  if (is_apart) write_file(path, model);
  AtomicFile file(is_apart ? second_file(path) : path);
  if (!is_apart) file.write(model);
  for (Reader<std::string> openings(before); const auto& [name, weight] : weights) {
    file.write(openings.one());
    weight.write(values, file);
  }
  file.commit();
}

}  // namespace octavo::onnx
