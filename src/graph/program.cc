#include "graph/program.h"

#include <utility>

namespace octavo {
namespace {

thread_local Target traced_target;

class TargetScope {
 public:
  explicit TargetScope(const Target& target) : outer_(std::exchange(traced_target, target)) {}
  TargetScope(const TargetScope&) = delete;
  TargetScope& operator=(const TargetScope&) = delete;
  ~TargetScope() { traced_target = outer_; }

 private:
  Target outer_;
};

}  // namespace

Program trace_program(const Signature& signature, const Target& target,
                      const std::function<Tensors(const Tensors&)>& body) {
  const TargetScope scope(target);
  const Tensors inputs = placeholders(signature.inputs);
  const Function function{inputs, body(inputs)};
  return {.name = signature.name,
          .text = to_stablehlo(signature.name, function, signature.donated),
          .inputs = signature.inputs,
          .outputs = shapes_of(function.results)};
}

Function trace_for(const Target& target, const std::vector<Shape>& shapes,
                   const std::function<Tensors(const Tensors&)>& body) {
  const TargetScope scope(target);
  return trace(shapes, body);
}

const Target& current_target() { return traced_target; }

}  // namespace octavo
