#include "graph/collectives.h"

#include <numeric>

#include "base/error.h"
#include "graph/ops.h"
#include "graph/program.h"
#include "graph/reductions.h"

namespace octavo {
namespace {

int replica_count() { return current_target().replicas; }

std::string all_replicas() {
  Dims numbers(replica_count());
  std::iota(numbers.begin(), numbers.end(), 0);
  return fmt::format("replica_groups = dense<[[{}]]> : tensor<1x{}xi64>", fmt::join(numbers, ", "),
                     numbers.size());
}

}  // namespace

Tensors all_reduce(const Tensors& xs) {
  if (replica_count() == 1) return xs;
  return add_node({.op = "stablehlo.all_reduce",
                   .inputs = xs,
                   .shapes = shapes_of(xs),
                   .attributes = all_replicas(),
                   .regions = {combiner(xs.at(0).type(), operator+)},
                   .rule = [](auto&, auto&, auto& dy) { return all_reduce(dy); }});
}

Tensor all_gather(const Tensor& x) {
  if (replica_count() == 1) return x;
  Shape whole = x.shape();
  whole.dims.at(0) *= replica_count();
  return add_node(
      {.op = "stablehlo.all_gather",
       .inputs = {x},
       .shapes = {whole},
       .attributes = "all_gather_dim = 0 : i64, " + all_replicas(),
       .rule = [](auto&, auto&, auto& dy) { return Tensors{reduce_scatter(dy[0])}; }})[0];
}

Tensor reduce_scatter(const Tensor& x) {
  if (replica_count() == 1) return x;
  if (x.dim(0) % replica_count() != 0) {
    throw Error("reduce_scatter: {} devices cannot share the rows of {}", replica_count(),
                to_string(x.shape()));
  }
  Shape share = x.shape();
  share.dims[0] /= replica_count();
  return add_node({.op = "stablehlo.reduce_scatter",
                   .inputs = {x},
                   .shapes = {share},
                   .attributes = "scatter_dimension = 0 : i64, " + all_replicas(),
                   .regions = {combiner(x.type(), operator+)},
                   .rule = [](auto&, auto&, auto& dy) { return Tensors{all_gather(dy[0])}; }})[0];
}

}  // namespace octavo
