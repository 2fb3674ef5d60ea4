#include "kernels/dense.h"

#include <cstring>
#include <vector>

#include "kernels/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense.cc"
#include <hwy/foreach_target.h>  // Must come before any other header of Highway.

#include "kernels/bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {
namespace {

// A block of the result is summed in slices of `depth`. A slice of b is packed once, and stays in
// the second-level cache while a passes by in strips of `rows`.
struct Pace {
  int64_t depth, rows;
};
// Deep slices spare passes over the result. But a transposed a is gathered again for each block, so
// there they are shallow, and leave room for wide blocks.
constexpr Pace kDirect{768, 2 * kTileRows}, kTransposed{kLanes >= 16 ? 288 : 208, 48};

void add_lines(View x, std::vector<const float*>& lines) {
  if (x.column_stride != 1) x = x.transposed();
  const int64_t in_a_row = divide_up(x.columns, kLineFloats);
  lines.resize(lines.size() + x.rows * in_a_row);
  auto line = lines.end() - x.rows * in_a_row;
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t j = 0; j < in_a_row; ++j) *line++ = x.data + i * x.row_stride + j * kLineFloats;
  }
}

Panels panels_of(const View& b, Scratch& memory) { return {b, memory}; }

// A transposed a is gathered first. Read in place, it would touch another page at each step.
void multiply_in_fp32(const View& strip, const Panels& b, const Result& c, Wanted wanted) {
  if (strip.column_stride == 1) return multiply(strip, b, c, wanted);
  const View a = strip;
  thread_local Scratch memory;
  const int64_t whole = a.rows / kTileRows * kTileRows;
  float* tiles = memory.floats(whole * a.columns);
  for (int64_t k = 0; k < a.columns; ++k) {
    for (int64_t i = 0; i < whole; i += kTileRows) {
      std::memcpy(tiles + i * a.columns + k * kTileRows, &a.at(i, k), kTileRows * sizeof(float));
    }
  }
  for (int64_t i = 0; i < a.rows; i += kTileRows) {
    const View rows = i < whole ? View{tiles + i * a.columns, kTileRows, a.columns, 1, kTileRows}
                                : a.part({i, a.rows - i}, {0, a.columns});
    multiply(rows, b, c.part(i, {0, c.columns}), wanted);
  }
}

// What differs between the kinds of arithmetic.
struct Method {
  int64_t in_a_float, slice_unit;  // Of the operands' numbers.
  Panels (*pack)(const View& b, Scratch& memory);
  void (*multiply)(const View& a, const Panels& b, const Result& c, Wanted wanted);
};

Method method_of(Arithmetic arithmetic) {
  switch (arithmetic) {
    case Arithmetic::kEmulatedBf16:
      return {2, kGroup, paired_panels<EmulatedPairs>, multiply_in_pairs<EmulatedPairs>};
    case Arithmetic::kAvx512Bf16:
      return {2, kGroup, paired_panels<Pairs>, multiply_in_pairs<Pairs>};
    case Arithmetic::kAmx: return {2, kGroup, paired_panels<Pairs>, multiply_by_amx};
    default: return {1, 4, panels_of, multiply_in_fp32};
  }
}

// c = start + a b, as tasks that each compute a block of c. The threads decide the blocks, but not
// the slices, and so not the bytes.
class Product {
 public:
  Product(const View& a, const View& b, const Result& c, Arithmetic arithmetic,
          const Workers& workers)
      : a_(a),
        b_(b),
        c_(c),
        method_(method_of(arithmetic)),
        pace_(a.column_stride == 1 ? kDirect : kTransposed),
        slices_{a.columns, method_.slice_unit,
                divide_up(a.columns, pace_.depth * method_.in_a_float)},
        blocks_(choose_tiling({.rows = a.rows,
                               .columns = c.columns,
                               .depth = divide_up(slices_[0].count, method_.in_a_float),
                               .tile_rows = kTileRows,
                               .tile_columns = kTileColumns,
                               .threads = workers.threads})) {}

  int64_t tasks() const { return blocks_.down.parts * blocks_.across.parts; }

  void run(int64_t task) const {
    thread_local Scratch memory;
    const Run rows = blocks_.down[task % blocks_.down.parts];
    const Run columns = blocks_.across[task / blocks_.down.parts];
    for (int64_t slice = 0; slice < slices_.parts; ++slice) {
      const Result c = slice == 0 ? c_ : c_.added_to_itself();
      const Run next = slice + 1 < slices_.parts ? slices_[slice + 1] : Run{0, 0};
      multiply_strips(a_.part(rows, slices_[slice]),
                      method_.pack(b_.part(slices_[slice], columns), memory),
                      c.part(rows.first, columns), b_.part(next, columns));
    }
  }

 private:
  // Each strip fetches the memory of the next, and its share of the slice of b that comes next.
  void multiply_strips(const View& a, const Panels& b, const Result& c, View next_b) const {
    if (next_b.column_stride != 1) next_b = next_b.transposed();
    const Cut shares{next_b.rows, 1, divide_up(a.rows, pace_.rows)};
    thread_local std::vector<const float*> lines;
    const Run rows{0, a.rows}, depth{0, a.columns}, columns{0, c.columns};
    for (int64_t top = 0; top < a.rows; top += pace_.rows) {
      const Run strip = rows.part(top, pace_.rows), next = rows.part(strip.end(), pace_.rows);
      lines.clear();
      if (next.count > 0) {
        add_lines(a.part(next, depth), lines);
        add_lines(View{c.data, a.rows, c.columns, c.stride, 1}.part(next, columns), lines);
      }
      add_lines(next_b.part(shares[top / pace_.rows], {0, next_b.columns}), lines);
      method_.multiply(a.part(strip, depth), b, c.part(top, columns), lines);
    }
  }

  View a_, b_;
  Result c_;
  Method method_;
  Pace pace_;
  Cut slices_;
  Tiling blocks_;
};

void sum_columns(const View& x, float* sums) {
  std::fill_n(sums, x.columns, 0.0F);
  for (int64_t i = 0; i < x.rows; ++i) {
    for_each_vector(0, x.columns, [&](auto at) HWY_ATTR {
      at.store(at.load(sums) + at.load(&x.at(i, 0)), sums);
    });
  }
}

// Packing a weight would take longer than multiplying a few rows by it. So this computes the
// transpose of y, for which the rows are packed and the weight is read once, where it lies.
void dense_of_few_rows(const Dense& in, Run outputs, const float* bias, float* y) {
  thread_local Scratch memory;
  const int64_t width = round_up(in.rows, kLanes);
  float* turned = memory.floats(outputs.count * width);
  for (int64_t j = 0; j < outputs.count; ++j) {
    for (int64_t i = 0; i < width; i += kLanes) {
      store(splat(bias[outputs.first + j]), turned + j * width + i);
    }
  }
  const Product product(
      View::row_major(in.weight, in.outputs, in.inputs).part(outputs, {0, in.inputs}),
      View::row_major(in.x, in.rows, in.inputs).transposed(),
      Result{turned, in.rows, width}.added_to_itself(), in.arithmetic, {});
  for (int64_t task = 0; task < product.tasks(); ++task) product.run(task);
  const View result{turned, in.rows, outputs.count, 1, width};
  for (int64_t j = 0; j < outputs.count; j += kLanes) {
    transpose_columns(result, j, y + outputs.first + j, in.outputs);
  }
}

void dense_forward(const Dense& in, const float* bias, float* y, const Workers& workers) {
  constexpr int64_t kFewRows = 128;
  if (in.rows <= kFewRows && in.outputs % kLanes == 0) {
    const Cut outputs{in.outputs, kLanes, std::min<int64_t>(workers.threads, in.outputs / kLanes)};
    return workers.for_each(outputs.parts,
                            [&](int64_t i) { dense_of_few_rows(in, outputs[i], bias, y); });
  }
  const Product product(View::row_major(in.x, in.rows, in.inputs),
                        View::row_major(in.weight, in.outputs, in.inputs).transposed(),
                        {y, in.outputs, in.outputs, bias}, in.arithmetic, workers);
  workers.for_each(product.tasks(), [&](int64_t task) { product.run(task); });
}

Product input_gradient(const Dense& in, const DenseGradient& d, const Workers& workers) {
  return {View::row_major(d.dy, in.rows, in.outputs),
          View::row_major(in.weight, in.outputs, in.inputs),
          {d.dx, in.inputs, in.inputs},
          in.arithmetic,
          workers};
}

void dense_to_input(const Dense& in, const DenseGradient& d, const Workers& workers) {
  const Product dx = input_gradient(in, d, workers);
  workers.for_each(dx.tasks(), [&](int64_t task) { dx.run(task); });
}

// All in one list of tasks, so that threads wait for each other once, and the small ones come last.
void dense_backward(const Dense& in, const DenseGradient& d, const Workers& workers) {
  const View dy = View::row_major(d.dy, in.rows, in.outputs);
  const Product d_weight(dy.transposed(), View::row_major(in.x, in.rows, in.inputs),
                         {d.d_weight, in.inputs, in.inputs}, in.arithmetic, workers);
  const Product dx = input_gradient(in, d, workers);
  const Cut d_bias{in.outputs, kLineFloats,
                   std::min<int64_t>(workers.threads, divide_up(in.outputs, kLineFloats))};
  workers.for_each(d_weight.tasks() + dx.tasks() + d_bias.parts, [&](int64_t task) {
    if (task < d_weight.tasks()) return d_weight.run(task);
    task -= d_weight.tasks();
    if (task < dx.tasks()) return dx.run(task);
    const Run columns = d_bias[task - dx.tasks()];
    sum_columns(dy.part({0, in.rows}, columns), d.d_bias + columns.first);
  });
}

}  // namespace
}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::kernels {

HWY_EXPORT(dense_forward);
HWY_EXPORT(dense_backward);
HWY_EXPORT(dense_to_input);

Arithmetic bf16_arithmetic() {
  if (!__builtin_cpu_supports("avx512bf16")) return Arithmetic::kEmulatedBf16;
  return amx::is_available() ? Arithmetic::kAmx : Arithmetic::kAvx512Bf16;
}

void dense(const Dense& in, const float* bias, float* y, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(dense_forward)(in, bias, y, workers);
}

void dense_gradient(const Dense& in, const DenseGradient& d, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(dense_backward)(in, d, workers);
}

void dense_input_gradient(const Dense& in, const DenseGradient& d, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(dense_to_input)(in, d, workers);
}

}  // namespace octavo::kernels
#endif
