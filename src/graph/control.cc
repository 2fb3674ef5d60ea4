#include "graph/control.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "graph/autodiff.h"
#include "graph/ops.h"
#include "graph/portable.h"
#include "graph/program.h"

namespace octavo {
namespace {

Shape slice_shape(const Tensor& stack) {
  return {stack.type(), {stack.dims().begin() + 1, stack.dims().end()}};
}

// The start of slice `index` of `stack`, as one scalar for each axis.
Tensors slice_start(const Tensor& stack, const Tensor& index) {
  Tensors start(stack.rank(), zeros_like(index));
  start[0] = index;
  return start;
}

Tensor get_slice(const Tensor& stack, const Tensor& index) {
  Dims sizes = stack.dims();
  sizes[0] = 1;
  const Tensor slice = add_node({.op = "stablehlo.dynamic_slice",
                                 .inputs = concat({{stack}, slice_start(stack, index)}),
                                 .shapes = {{stack.type(), sizes}},
                                 .attributes = "slice_sizes = " + array_attribute(sizes)})[0];
  return reshape(slice, slice_shape(stack).dims);
}

Tensor set_slice(const Tensor& stack, const Tensor& index, const Tensor& slice) {
  return add_node({.op = "stablehlo.dynamic_update_slice",
                   .inputs = concat({{stack, unsqueeze(slice, 0)}, slice_start(stack, index)}),
                   .shapes = {stack.shape()}})[0];
}

enum class Direction { kForward, kBackward };

// A scan without a derivative. `step` maps (carry, slices, constants) to (carry, outputs).
Scanned loop(const Function& step, const Tensors& carry, const Tensors& xs,
             const Tensors& constants, Direction direction) {
  const int64_t length = xs[0].dim(0);
  Tensors stacks;
  for (size_t i = carry.size(); i < step.results.size(); ++i) {
    Shape shape = step.results[i].shape();
    shape.dims.insert(shape.dims.begin(), length);
    stacks.push_back(full(shape, 0));
  }
  const Tensors state = concat({{full({DType::kI32, {}}, 0)}, carry, stacks, xs, constants});

  const Function condition = trace(shapes_of(state), [&](const Tensors& state) {
    return Tensors{less(state[0], static_cast<double>(length))};
  });
  const Function body = trace(shapes_of(state), [&](const Tensors& state) {
    TensorReader old(state);
    const Tensor count = old.one();
    const Tensors old_carry = old.take(carry.size());
    Tensors filled = old.take(stacks.size());
    const Tensors inputs = old.take(xs.size());
    const Tensors fixed = old.rest();

    const Tensor index =
        direction == Direction::kForward ? count : static_cast<double>(length - 1) - count;
    Tensors slices;
    for (const Tensor& input : inputs) slices.push_back(get_slice(input, index));
    TensorReader results(step(concat({old_carry, slices, fixed})));
    const Tensors new_carry = results.take(carry.size());
    for (Tensor& stack : filled) stack = set_slice(stack, index, results.one());
    return concat({{count + 1}, new_carry, filled, inputs, fixed});
  });

  TensorReader last(add_node({.op = "stablehlo.while",
                              .inputs = state,
                              .shapes = shapes_of(state),
                              .regions = {condition, body}}));
  last.one();
  return {.carry = last.take(carry.size()), .outputs = last.take(stacks.size())};
}

// The values of a step that its gradient needs and that only the forward loop knows: those that
// depend on the carry. The rest, dropout masks among them, are rebuilt from slices and constants.
Tensors values_to_save(const Function& step, const Tensors& carry, const Tensors& gradients) {
  std::set<Tensor> carried(carry.begin(), carry.end());
  const auto is_carried = [&](const Tensor& x) { return carried.contains(x); };
  for (const Tensor& first : walk(step).nodes) {
    if (std::ranges::none_of(first.node().inputs, is_carried)) continue;
    for (const Tensor& result : results_of(first)) carried.insert(result);
  }
  const auto is_view = [](const Tensor& x) {
    return x.node().op == "stablehlo.broadcast_in_dim" || x.node().op == "stablehlo.reshape";
  };
  return walk(gradients, [&](const Tensor& x) { return is_carried(x) && !is_view(x); }).boundary;
}

// The two loop bodies of a scan that can be differentiated.
struct ScanSteps {
  // (carry, slices, constants) -> (carry, outputs, saved)
  Function forward;
  // (d carry, d constants so far; saved, slices, d outputs; constants)
  //     -> (d carry, d constants so far; d slices)
  Function backward;
};

ScanSteps differentiate(const Function& traced, size_t carries, size_t slices) {
  const Tensors inputs = placeholders(shapes_of(traced.parameters));
  const Function step{inputs, traced(inputs)};
  TensorReader input(inputs);
  const Tensors carry = input.take(carries);
  const Tensors slice = input.take(slices);
  const Tensors constants = input.rest();

  const Tensors d_results = placeholders(shapes_of(step.results));
  const Tensors d_inputs = pull_back(step.results, inputs, d_results);
  const Tensors saved = values_to_save(step, carry, d_inputs);

  TensorReader d_result(d_results);
  const Tensors d_new_carry = d_result.take(carries);
  TensorReader d_input(d_inputs);
  const Tensors d_carry = d_input.take(carries);
  const Tensors d_slice = d_input.take(slices);
  const Tensors totals = placeholders(shapes_of(constants));
  Tensors new_totals;
  for (const Tensor& total : totals) new_totals.push_back(total + d_input.one());

  return {.forward = {inputs, concat({step.results, saved})},
          .backward = {concat({d_new_carry, totals, saved, slice, d_result.rest(), constants}),
                       concat({d_carry, new_totals, d_slice})}};
}

}  // namespace

Scanned scan(const std::function<Scanned(const Tensors& carry, const Tensors& slices)>& body,
             const Tensors& carry, const Tensors& xs) {
  if (xs.empty()) throw Error("scan: expected at least one tensor to scan over");
  std::vector<Shape> shapes = shapes_of(carry);
  for (const Tensor& x : xs) {
    if (x.rank() == 0 || x.dim(0) != xs[0].dim(0)) {
      throw Error("scan: expected one length along the first axis, got {} and {}",
                  to_string(xs[0].shape()), to_string(x.shape()));
    }
    shapes.push_back(slice_shape(x));
  }
  const Function traced = trace(shapes, [&](const Tensors& inputs) {
    TensorReader input(inputs);
    const Tensors old_carry = input.take(carry.size());
    const Scanned next = body(old_carry, input.rest());
    if (shapes_of(next.carry) != shapes_of(carry)) throw Error("scan: the carry changed its shape");
    return concat({next.carry, next.outputs});
  });
  if (is_portable()) {
    TensorReader results(whole_scan(traced, carry, xs));
    return {.carry = results.take(carry.size()), .outputs = results.rest()};
  }
  const Tensors constants(traced.parameters.begin() + std::ssize(shapes), traced.parameters.end());

  const size_t carries = carry.size();
  const size_t slices = xs.size();
  const size_t outputs = traced.results.size() - carries;
  const ScanSteps steps = differentiate(traced, carries, slices);
  const auto rule = [=, backward = steps.backward](auto& x, auto& y, auto& dy) {
    TensorReader input(x);
    input.take(carries);
    const Tensors stacks = input.take(slices);
    const Tensors fixed = input.rest();
    const Tensors saved(y.begin() + carries + outputs, y.end());
    TensorReader d_result(dy);
    Tensors d_last = d_result.take(carries);
    for (const Tensor& constant : fixed) d_last.push_back(zeros_like(constant));

    const Scanned d = loop(backward, d_last, concat({saved, stacks, d_result.take(outputs)}), fixed,
                           Direction::kBackward);
    TensorReader d_first(d.carry);
    return concat({d_first.take(carries), d.outputs, d_first.rest()});
  };

  // Where no gradient is taken, the compiler drops the saved stacks as dead.
  const Scanned forward = loop(steps.forward, carry, xs, constants, Direction::kForward);
  TensorReader results(
      with_rule(concat({forward.carry, forward.outputs}), concat({carry, xs, constants}), rule));
  return {.carry = results.take(carries), .outputs = results.take(outputs)};
}

Tensors recompute(const std::function<Tensors(const Tensors&)>& body, const Tensors& xs) {
  const Function function = trace(shapes_of(xs), body);
  Tensors inputs = function.parameters;
  std::ranges::copy(xs, inputs.begin());
  return with_rule(function(inputs), inputs, [function](auto& x, auto&, auto& dy) {
    // The barrier keeps the compiler from merging the second computation with the first.
    TensorReader released(barrier(concat({x, dy})));
    const Tensors again = released.take(x.size());
    return pull_back(function(again), again, released.rest());
  });
}

}  // namespace octavo
