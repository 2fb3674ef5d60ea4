// What the operations that reduce have in common.
#pragma once

#include <numeric>

#include "graph/ops.h"

namespace octavo {

inline Dims axes_between(int64_t begin, int64_t end) {
  Dims axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

using Combine = Tensor (*)(const Operand&, const Operand&);

// The region that tells a reduction how to combine two scalars.
inline Function combiner(DType type, Combine combine) {
  const Shape scalar{type, {}};
  return trace({scalar, scalar}, [&](const Tensors& x) { return Tensors{combine(x[0], x[1])}; });
}

}  // namespace octavo
