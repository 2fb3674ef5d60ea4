#include "graph/fused_update.h"

#include <map>

#include "graph/kernel_call.h"
#include "graph/ops.h"
#include "graph/program.h"

namespace octavo {

Tensor sum_of_squares(const Tensors& xs) {
  Tensor total = full({xs.empty() ? DType::kF32 : xs[0].type(), {}}, 0);
  std::map<Dims, Tensor> alike;  // A GPU reduces those of one shape together.
  for (const Tensor& x : xs) {
    if (use_kernel(x)) {
      total = total +
              call_kernel({.name = "sum_of_squares", .inputs = {x}, .results = {total.shape()}})[0];
    } else if (current_target().is_gpu) {
      Tensor& squares = alike[x.dims()];
      squares = squares ? squares + x * x : x * x;
    } else {
      total = total + sum(x * x);
    }
  }
  for (const auto& [dims, squares] : alike) total = total + sum(squares);
  return total;
}

AdamWeight adamw_update(const AdamWeight& old, const Tensor& gradient, const AdamStep& step,
                        const AdamConstants& constants) {
  const auto [beta1, beta2, epsilon] = constants;
  const Tensors state{old.weight, old.mean, old.square};
  require_shapes("adamw_update", shapes_of(state) == std::vector(3, gradient.shape()),
                 concat({state, {gradient}}));
  if (use_kernel(gradient)) {
    const Tensors next = call_kernel(
        {.name = "adamw",
         .inputs = concat({state,
                           {gradient, convert(step.enabled, DType::kI32), step.gradient_scale,
                            step.decay, step.step_size, step.square_correction}}),
         .results = shapes_of(state),
         .settings = {{"mean_rate", 1 - beta1}, {"square_rate", 1 - beta2}, {"epsilon", epsilon}},
         .in_place = state.size()});
    return {next[0], next[1], next[2]};
  }

  const Tensor g = gradient * step.gradient_scale;
  const Tensor mean = old.mean + (g - old.mean) * (1 - beta1);
  const Tensor square = old.square + (g * g - old.square) * (1 - beta2);
  const Tensor size = sqrt(square) * step.square_correction + epsilon;
  const Tensor weight = old.weight * step.decay - step.step_size * mean / size;
  return {select(step.enabled, weight, old.weight), select(step.enabled, mean, old.mean),
          select(step.enabled, square, old.square)};
}

}  // namespace octavo
