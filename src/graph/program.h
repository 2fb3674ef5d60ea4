// A traced program: the text that a device compiles, and the shapes that go in and come out.
#pragma once

#include <string>
#include <string_view>

#include "graph/tensor.h"

namespace octavo {

struct Program {
  std::string name;
  std::string text;  // StableHLO.
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
};

// What a program is traced for.
struct Target {
  int replicas = 1;               // The devices that each run a copy of it.
  bool kernels = false;           // Whether fused operations may call our own kernels.
  DType precision = DType::kF32;  // Of the operands of the model's products: that, or narrow.
  bool is_gpu = false;
  // With a CPU's kernels, bf16 is the work of `dense` alone, which rounds its operands as it packs
  // them. Every array stays in fp32, and so does `precision`.
  bool dense_rounds = false;
  bool is_portable = false;  // For another runtime, as portable.h describes.

  // As the user has asked for it.
  DType stated_precision() const { return dense_rounds ? DType::kBF16 : precision; }

  // A GPU's narrow products are so quick that a step's time goes on launching its kernels, and on
  // the bytes between them. There, small operations are joined and results are rounded early.
  bool joins_work() const { return is_gpu && is_narrow(precision); }
};

struct Signature {
  std::string name;
  std::vector<Shape> inputs;
  size_t donated = 0;  // So many leading inputs give their memory to the leading outputs.
};

Program trace_program(const Signature& signature, const Target& target,
                      const std::function<Tensors(const Tensors&)>& body);

// As `trace`, for that target.
Function trace_for(const Target& target, const std::vector<Shape>& shapes,
                   const std::function<Tensors(const Tensors&)>& body);

// The target of the program that this thread is tracing.
const Target& current_target();

// Prints a function as a StableHLO module, the text that every PJRT plugin compiles.
// Each of the first `donated` parameters gives its memory to the result in the same position.
std::string to_stablehlo(std::string_view name, const Function& function, size_t donated = 0);

// A list of integers as an attribute's value.
std::string array_attribute(const Dims& values);

}  // namespace octavo
