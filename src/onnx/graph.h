// An ONNX graph, built node by node, and its file. A value is its name.
#pragma once

#include <set>

#include "base/file.h"
#include "base/strings.h"
#include "models/weights.h"

namespace octavo::onnx {

// Each gives an attribute as the file has it.
std::string attribute(const std::string& name, int64_t value);
std::string attribute(const std::string& name, const Dims& values);
std::string attribute(const std::string& name, const std::string& value);
std::string float_attribute(const std::string& name, float value);

// ONNX's number for a type. Every integer is int64, as tokenizers give them.
int64_t type_code(DType type);

struct Axis {
  int64_t size = 0;  // 0 if it varies.
  std::string name;  // Of one that varies.
};

// An input or an output.
struct Port {
  std::string name;
  DType type = DType::kF32;
  std::vector<Axis> axes;
};

// What a Scan does at each place.
struct Body {
  std::vector<Port> inputs, outputs;                // Without names.
  std::function<Names(const Names& inputs)> build;  // It may read any earlier value too.
};

class Graph {
 public:
  void input(const Port& port) { inputs_.push_back(port); }
  void output(const Port& port, const std::string& value);
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  // A node with one result. What the graph computes already is not added again.
  std::string add(const std::string& op, const Names& inputs, const Names& attributes = {});
  Names scan(const Names& inputs, Names attributes, const Body& body);

  // Equal constants have one name.
  std::string constant(const Dims& dims, std::span<const float> values);
  std::string constant(const Dims& dims, std::span<const int64_t> values);
  std::string list(const Dims& values) { return constant({std::ssize(values)}, values); }

  // Its values are read only when the file is written.
  std::string weight(const std::string& name, const Dims& dims);
  bool is_weight(const std::string& value) const { return weights_.contains(value); }
  // A matrix that the file holds transposed, which is how a quantiser expects it.
  std::string transposed_weight(const std::string& value);

  // Leaves out whatever no output needs. The weights go into a second file, whose name ends in
  // _data, if that is asked for or if they are more than protobuf can hold.
  void write(const fs::path& path, const WeightValues& values, bool wants_second_file) const;

 private:
  struct Step {
    Names reads, results;
    std::string bytes;
  };
  struct Weight {
    std::string source;
    Dims dims;  // In the file.
    bool is_transposed = false;

    size_t bytes() const { return Shape{DType::kF32, dims}.bytes(); }
    void write(const WeightValues& values, AtomicFile& file) const;
  };
  // Nodes that can see each other's results.
  struct Scope {
    std::vector<Step> steps;
    std::map<std::string, std::string> known;  // The result of each operation on its inputs.
  };
  struct Pruned {
    std::string nodes;
    std::set<std::string> reads;
  };

  std::string new_name(std::string_view kind) { return fmt::format("{}_{}", kind, names_++); }
  void append(const std::string& op, const Names& inputs, const Names& results,
              const Names& attributes);
  std::string constant(DType type, const Dims& dims, std::span<const std::byte> bytes);
  Pruned pruned(const std::vector<Port>& outputs) const;

  std::vector<Port> inputs_, outputs_;
  Scope scope_;
  std::map<std::string, std::string> constants_;  // The name of each, by the rest of its bytes.
  Named<Weight> weights_;
  int64_t names_ = 0;
};

// Of the weights that are not in the graph's own file.
inline fs::path second_file(const fs::path& graph) { return graph.string() + "_data"; }

}  // namespace octavo::onnx
