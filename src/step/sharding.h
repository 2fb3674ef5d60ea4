// How the optimiser holds the weights that it trains: in fp32, as blocks.
//
// A matrix is a block, of whose rows each device holds and updates a share. Biases and norms are
// too small for that: those that learn alike are one block, end to end, whole on every device.
// Weights that a loop reads as one stack are one block too, if they learn alike, and so are
// the matrices that a GPU reads in one product.
// The model reads copies, gathered in the target's precision. On one device in fp32 it reads the
// blocks themselves, and each weight is one.
#pragma once

#include "graph/program.h"
#include "models/weights.h"
#include "step/adamw.h"

namespace octavo {

struct Block {
  std::vector<size_t> weights;  // Their places among those that are trained.
  WeightRule rule;
  Shape whole;  // A matrix has rows of zeros added, until the devices can share them evenly.
  Shape share;  // What one device holds.

  bool is_matrix() const { return whole.dims.size() == 2; }
};

class Sharding {
 public:
  // `rules` has an entry for each of `trained`.
  Sharding(std::vector<WeightSpec> trained, const std::vector<WeightRule>& rules,
           const Target& target);

  const std::vector<WeightSpec>& specs() const { return specs_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  bool has_copies() const { return target_.replicas > 1 || target_.precision != DType::kF32; }

  // ---- In a program

  // This device's shares, with those of matrices in the target's precision.
  Tensors round(Tensors shares) const;
  // Each weight as the model reads it, from this device's shares, rounded or not.
  Tensors gather(const Tensors& shares) const;
  // Whole blocks, from a gradient for each weight.
  Tensors join(const Tensors& gradients) const;
  // Sums the devices' whole blocks and their losses. Matrices travel in the target's precision.
  Gradients exchange(Tensors blocks, const Tensor& loss) const;

  // ---- On the host

  // Each device's share of a block, from the weights that `read` gives.
  std::vector<Array> share_out(const Block& block,
                               const std::function<Array(size_t weight)>& read) const;
  // Gives the weights, from the shares that `read` gives. It holds a block from the first of its
  // weights to the last.
  std::function<Array(size_t weight)> collector(
      std::function<std::vector<Array>(size_t block)> read) const;

 private:
  struct Place {
    size_t block;
    int64_t first;  // Element.
  };

  // The rows of each of a block's weights, and then those added, if any.
  Dims row_counts(const Block& block) const;

  std::vector<WeightSpec> specs_;
  Target target_;
  std::vector<Block> blocks_;
  std::vector<Place> places_;  // Of each weight.
};

}  // namespace octavo
