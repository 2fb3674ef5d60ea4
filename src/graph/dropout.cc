#include "graph/dropout.h"

#include "graph/dropout_hash.h"

namespace octavo {

Tensor fold(const Tensor& keys, const Operand& counters) {
  const Tensor counter = counters.tensor ? convert(counters.tensor, DType::kU32)
                                         : full({DType::kU32, {}}, counters.number);
  Tensor x = keys + counter * dropout_hash::kStride;
  x = (x ^ (x >> 16)) * dropout_hash::kFirst;
  x = (x ^ (x >> 13)) * dropout_hash::kSecond;
  return x ^ (x >> 16);
}

Tensor Dropout::operator()(const Tensor& x) const {
  return rate == 0 ? x : select(drops(iota(DType::kU32, x.dim(-1))), 0, x * scale());
}

Tensor Dropout::drops(const Tensor& counters) const {
  const Tensor hashes = fold(full({DType::kU32, {}}, dropout_hash::kStride), counters);
  const Tensors factors = barrier({unsqueeze(keys, -1), hashes * 2 + 1});
  return less(factors[0] * factors[1], dropout_hash::threshold(rate));
}

}  // namespace octavo
