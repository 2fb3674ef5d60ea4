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
#include "optim/update.h"

namespace octavo {

struct Block {
  std::vector<Parameter> weights;
  Shape whole;  // A matrix has rows of zeros added, until the devices can share them evenly.
  Shape share;  // What one device holds.

  const std::string& name() const { return weights[0].name; }
  const WeightRule& rule() const { return weights[0].rule; }
  bool is_matrix() const { return whole.dims.size() == 2; }
  // Each weight's rows of a tensor that has the shape `whole`.
  Named<Tensor> parts(const Tensor& all) const;
};

class Sharding {
 public:
  // Of those that are not frozen.
  Sharding(const Parameters& parameters, const Target& target);

  const std::vector<Block>& blocks() const { return blocks_; }
  // Of each block, by its name.
  Named<Shape> shapes(Shape Block::*part) const;
  bool has_copies() const { return target_.replicas > 1 || target_.precision != DType::kF32; }

  // ---- In a program

  // This device's shares, with those of matrices in the target's precision.
  Named<Tensor> round(const Named<Tensor>& shares) const;
  // Each weight as the model reads it, from this device's shares, rounded or not.
  Named<Tensor> gather(const Named<Tensor>& shares) const;
  // Whole blocks, from a gradient for each weight.
  Named<Tensor> join(const Named<Tensor>& gradients) const;
  // Sums the devices' whole blocks and their losses. Matrices travel in the target's precision.
  Gradients exchange(const Named<Tensor>& blocks, const Tensor& loss) const;

  // ---- On the host

  // Each device's share of a block, from the weights that `read` gives.
  std::vector<Array> share_out(const Block& block,
                               const std::function<Array(const Parameter&)>& read) const;
  // Gives the weights, from the shares that `read` gives. It holds a block from the first of its
  // weights to the last.
  std::function<Array(const std::string& weight)> collector(
      std::function<std::vector<Array>(const Block&)> read) const;

 private:
  struct Place {
    size_t block;
    int64_t first;  // Element.
    Dims dims;
  };

  Target target_;
  std::vector<Block> blocks_;
  Named<Place> places_;  // Of each weight.
};

}  // namespace octavo
