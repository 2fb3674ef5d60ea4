// The operations that move or combine elements.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "graph/autodiff.h"
#include "graph/ops.h"
#include "graph/program.h"
#include "graph/reductions.h"

namespace octavo {
namespace {

// Reduces `axes`. `rule` sees the result and its gradient with those axes kept, at size 1.
Tensor reduce(const Tensor& x, const Dims& axes, Combine combine, double identity,
              Tensor (*rule)(const Tensor& x, const Tensor& y, const Tensor& dy)) {
  Dims kept = x.dims();
  Dims dropped;
  for (const int64_t axis : axes) kept.at(axis) = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dropped.push_back(x.dim(axis));
  }
  return add_node({.op = "stablehlo.reduce",
                   .inputs = {x, full({x.type(), {}}, identity)},
                   .shapes = {{x.type(), dropped}},
                   .attributes = "dimensions = " + array_attribute(axes),
                   .regions = {combiner(x.type(), combine)},
                   .rule = [kept, rule](auto& x, auto& y, auto& dy) {
                     return Tensors{rule(x[0], reshape(y[0], kept), reshape(dy[0], kept))};
                   }})[0];
}

// The axes of `term` that `letters` name.
Dims axes_of(std::string_view term, std::string_view letters) {
  Dims axes;
  for (const char letter : letters) axes.push_back(static_cast<int64_t>(term.find(letter)));
  return axes;
}

// The letters of `term` that are in `with` and not in `without`.
std::string letters_of(std::string_view term, std::string_view with, std::string_view without) {
  std::string letters;
  for (const char letter : term) {
    if (with.find(letter) != with.npos && without.find(letter) == without.npos) letters += letter;
  }
  return letters;
}

Tensor scatter_rows(const Tensors& table_indices_rows, Combine combine, Rule rule) {
  const Shape& table = table_indices_rows[0].shape();
  return add_node({.op = "stablehlo.scatter",
                   .inputs = table_indices_rows,
                   .shapes = {table},
                   .attributes = fmt::format(
                       "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{0}], "
                       "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], "
                       "index_vector_dim = {0}>",
                       table_indices_rows[1].rank()),
                   .regions = {combiner(table.type, combine)},
                   .rule = std::move(rule)})[0];
}

// The tensor of which these are all the parts, in order, or else none.
Tensor what_was_split(const Tensors& parts) {
  return is_split(parts[0]) && parts == results_of(parts[0]) ? parts[0].node().inputs[0] : Tensor();
}

}  // namespace

Tensor reshape(const Tensor& x, Dims dims) {
  if (const auto free = std::ranges::find(dims, -1); free != dims.end()) {
    *free = x.shape().elements() / -element_count(dims);
  }
  if (element_count(dims) != x.shape().elements()) {
    throw Error("reshape: {} does not have the elements of [{}]", to_string(x.shape()),
                fmt::join(dims, ", "));
  }
  if (dims == x.dims()) return x;
  return add_node(
      {.op = "stablehlo.reshape",
       .inputs = {x},
       .shapes = {{x.type(), dims}},
       .rule = [](auto& x, auto&, auto& dy) { return Tensors{reshape(dy[0], x[0].dims())}; }})[0];
}

Tensor unsqueeze(const Tensor& x, int axis) {
  Dims dims = x.dims();
  dims.insert(dims.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, dims);
}

Tensor transpose(const Tensor& x, const Dims& permutation) {
  const Dims identity = axes_between(0, x.rank());
  if (!std::ranges::is_permutation(permutation, identity)) {
    throw Error("transpose: [{}] is not an order of the axes of {}", fmt::join(permutation, ", "),
                to_string(x.shape()));
  }
  if (permutation == identity) return x;
  Dims dims(x.rank());
  Dims inverse(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    dims[axis] = x.dims()[permutation[axis]];
    inverse[permutation[axis]] = axis;
  }
  return add_node({.op = "stablehlo.transpose",
                   .inputs = {x},
                   .shapes = {{x.type(), dims}},
                   .attributes = "permutation = " + array_attribute(permutation),
                   .rule = [inverse](auto&, auto&, auto& dy) {
                     return Tensors{transpose(dy[0], inverse)};
                   }})[0];
}

Tensor broadcast_to(const Tensor& x, const Dims& dims) {
  if (x.dims() == dims) return x;
  const int64_t added = std::ssize(dims) - x.rank();
  const auto stretches = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (added < 0 || !std::equal(x.dims().begin(), x.dims().end(), dims.begin() + added, stretches)) {
    throw Error("broadcast: {} does not stretch to [{}]", to_string(x.shape()),
                fmt::join(dims, ", "));
  }
  Dims repeated;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (axis < added || x.dims()[axis - added] != dims[axis]) repeated.push_back(axis);
  }
  return add_node({.op = "stablehlo.broadcast_in_dim",
                   .inputs = {x},
                   .shapes = {{x.type(), dims}},
                   .attributes = "broadcast_dimensions = " +
                                 array_attribute(axes_between(added, std::ssize(dims))),
                   .rule = [repeated](auto& x, auto&, auto& dy) {
                     return Tensors{reshape(sum(dy[0], repeated), x[0].dims())};
                   }})[0];
}

Tensors split(const Tensor& x, const Dims& sizes, int axis) {
  if (axis < 0) axis += x.rank();
  if (std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) != x.dim(axis)) {
    throw Error("split: axis {} of {} does not have the parts [{}]", axis, to_string(x.shape()),
                fmt::join(sizes, ", "));
  }
  if (sizes.size() == 1) return {x};
  Tensors slices;
  Shape shape = x.shape();
  Dims start(x.rank()), limit = x.dims();
  for (const int64_t size : sizes) {
    shape.dims[axis] = size;
    limit[axis] = start[axis] + size;
    slices.push_back(
        add_node({.op = "stablehlo.slice",
                  .inputs = {x},
                  .shapes = {shape},
                  .attributes = fmt::format("start_indices = {}, limit_indices = {}, strides = {}",
                                            array_attribute(start), array_attribute(limit),
                                            array_attribute(Dims(x.rank(), 1)))})[0]);
    start[axis] = limit[axis];
  }
  return with_rule(slices, {x},
                   [axis](auto&, auto&, auto& dy) { return Tensors{concatenate(dy, axis)}; });
}

Tensors split(const Tensor& x, int64_t parts) {
  return split(x, Dims(parts, x.dim(-1) / parts), -1);
}

Tensor slice(const Tensor& x, int64_t first, int64_t count, int axis) {
  Dims sizes{first, count, x.dim(axis) - first - count};
  std::erase(sizes, 0);
  return split(x, sizes, axis)[first > 0 ? 1 : 0];
}

Tensor pad(const Tensor& x, int64_t before, int64_t after, int axis, double value) {
  const auto margin = [&](int64_t size) {
    Shape shape = x.shape();
    shape.dims.at(axis < 0 ? axis + x.rank() : axis) = size;
    return size > 0 ? Tensors{full(shape, value)} : Tensors();
  };
  return concatenate(concat({margin(before), {x}, margin(after)}), axis);
}

bool is_split(const Tensor& x) {
  return x.node().op == kPassThroughOp && x.node().inputs.back().node().op == "stablehlo.slice";
}

Tensor concatenate(const Tensors& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Shape shape = parts.at(0).shape();
  if (axis < 0) axis += parts[0].rank();
  Dims sizes;
  for (const Tensor& part : parts) {
    shape.dims[axis] = sizes.emplace_back(part.dim(axis));
    if (part.shape() != shape) {
      throw Error("concatenate: {} and {} differ in more than axis {}", to_string(parts[0].shape()),
                  to_string(part.shape()), axis);
    }
  }
  shape.dims[axis] = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  const Rule rule = [=](auto&, auto&, auto& dy) { return split(dy[0], sizes, axis); };
  if (const Tensor whole = what_was_split(parts); whole && whole.shape() == shape) {
    return with_rule({whole}, parts, rule)[0];  // The compiler would copy it.
  }
  return add_node({.op = "stablehlo.concatenate",
                   .inputs = parts,
                   .shapes = {shape},
                   .attributes = fmt::format("dimension = {} : i64", axis),
                   .rule = rule})[0];
}

Tensor stack(const Tensors& parts) {
  // Joined before they get their new axis, parts that were just split cost nothing.
  Tensors rows = parts;
  for (Tensor& row : rows) row = row.rank() > 0 ? row : unsqueeze(row, 0);
  return reshape(concatenate(rows, 0), concat({Dims{std::ssize(parts)}, parts.at(0).dims()}));
}

Tensor sum(const Tensor& x, const Dims& axes) {
  if (axes.empty()) return x;
  return reduce(x, axes, operator+, 0,
                [](auto& x, auto&, auto& dy) { return broadcast_to(dy, x.dims()); });
}

Tensor sum(const Tensor& x) { return sum(x, axes_between(0, x.rank())); }

Tensor row_sum(const Tensor& x) { return unsqueeze(sum(x, {x.rank() - 1}), -1); }

Tensor row_mean(const Tensor& x) { return row_sum(x) * (1 / static_cast<double>(x.dim(-1))); }

Tensor row_max(const Tensor& x) {
  const auto share_among_ties = [](const Tensor& x, const Tensor& y, const Tensor& dy) {
    const Tensor chosen = convert(equal(x, y), x.type());
    return chosen * (dy / row_sum(chosen));
  };
  const double lowest = -std::numeric_limits<double>::infinity();
  return unsqueeze(reduce(x, {x.rank() - 1}, maximum, lowest, share_among_ties), -1);
}

Tensor einsum(std::string_view equation, const Tensor& a, const Tensor& b, bool rounds) {
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  const std::string left(equation.substr(0, comma));
  const std::string right(equation.substr(comma + 1, arrow - comma - 1));
  const std::string out(equation.substr(arrow + 2));

  const std::string summed = letters_of(left, right, out);
  const std::string batch = letters_of(left, right, summed);
  // The order in which dot_general yields its axes.
  const std::string product = batch + letters_of(left, out, right) + letters_of(right, out, left);

  const std::string letters = left + right;
  Dims sizes = a.dims();
  sizes.insert(sizes.end(), b.dims().begin(), b.dims().end());
  bool fits = a.type() == b.type() && std::ssize(left) == a.rank() &&
              std::ssize(right) == b.rank() && std::ranges::is_permutation(product, out) &&
              letters.size() == product.size() + batch.size() + 2 * summed.size();
  for (size_t i = 0; fits && i < letters.size(); ++i) {
    fits = sizes[i] == sizes[letters.find(letters[i])];
  }
  if (!fits) {
    throw Error("einsum: {} does not fit {} and {}", equation, to_string(a.shape()),
                to_string(b.shape()));
  }

  Dims dims;
  for (const int64_t axis : axes_of(letters, product)) dims.push_back(sizes[axis]);
  const auto list = [](std::string_view term, std::string_view names) {
    return fmt::format("[{}]", fmt::join(axes_of(term, names), ", "));
  };
  // By default an accelerator would round fp32 operands to fewer bits.
  const bool narrow = is_narrow(a.type());
  const Tensor result = add_node(
      {.op = "stablehlo.dot_general",
       .inputs = {a, b},
       .shapes = {{narrow && !rounds ? DType::kF32 : a.type(), dims}},
       .attributes = fmt::format(
           "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = {0}, "
           "rhs_batching_dimensions = {1}, lhs_contracting_dimensions = {2}, "
           "rhs_contracting_dimensions = {3}>, precision_config = [{4}, {4}]",
           list(left, batch), list(right, batch), list(left, summed), list(right, summed),
           narrow ? "#stablehlo<precision DEFAULT>" : "#stablehlo<precision HIGHEST>"),
       .rule = [=](auto& x, auto&, auto& dy) {
         const auto gradient = [&](const std::string& own, const std::string& other, int index) {
           const DType type = x[0].type();
           const bool rounds_early = current_target().joins_work() && batch.empty();
           return convert(einsum(fmt::format("{},{}->{}", product, other, own),
                                 convert(dy[0], type), x[index], rounds_early),
                          type);
         };
         return Tensors{gradient(left, right, 1), gradient(right, left, 0)};
       }})[0];
  return transpose(result, axes_of(product, out));
}

Tensor take_rows(const Tensor& table, const Tensor& indices) {
  Dims dims = indices.dims();
  dims.push_back(table.dim(1));
  const Tensor rows = add_node(
      {.op = "stablehlo.gather",
       .inputs = {table, indices},
       .shapes = {{table.type(), dims}},
       .attributes = fmt::format("dimension_numbers = #stablehlo.gather<offset_dims = [{0}], "
                                 "collapsed_slice_dims = [0], start_index_map = [0], "
                                 "index_vector_dim = {0}>, slice_sizes = {1}",
                                 indices.rank(), array_attribute({1, table.dim(1)}))})[0];
  return with_rule({widen(rows)}, {table, indices}, [](auto& x, auto&, auto& dy) {
    const Tensor zeros = full({dy[0].type(), x[0].dims()}, 0);
    return Tensors{convert(add_rows(zeros, x[1], dy[0]), x[0].type())};
  })[0];
}

Tensor add_rows(const Tensor& table, const Tensor& indices, const Tensor& rows) {
  return scatter_rows({table, indices, rows}, operator+, [](auto& x, auto&, auto& dy) {
    return Tensors{dy[0], {}, take_rows(dy[0], x[1])};
  });
}

Tensor max_rows(const Tensor& table, const Tensor& indices, const Tensor& rows) {
  return scatter_rows({table, indices, rows}, maximum, nullptr);
}

}  // namespace octavo
