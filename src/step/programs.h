// The programs that the devices run. A step is gradient, exchange and update, from one source: as
// one program when a micro-batch holds the whole step, and as accumulate and apply otherwise.
// Hosts whose devices cannot reach each other add up their sums between those two.
// An adversarial step is accumulate, perturb, accumulate again at the perturbed weights, and apply.
//
// A program reads and writes arrays by name. Beside the Update's state, they are:
//
//   frozen/WEIGHT      a weight that is not trained
//   copies/WEIGHT      a trained one as the model reads it, unless it reads the blocks themselves
//   rounded/BLOCK      a share as a GPU's products read it, which its update writes
//   sums/BLOCK         a block's gradient, whole; and in loss_sum, the loss
//   probes/WEIGHT      the gradient of a frozen weight that the adversary moves
//   perturbed/ARRAY    what the second gradient of an adversarial step takes in place of ARRAY
//   survey             the logits of the whole step, where the objective needs them beforehand
//   batch, update      the bundles of a micro-batch's fields, and of the Update's inputs
//   report             the Update's report, stacked
#pragma once

#include "step/adversary.h"
#include "step/objective.h"
#include "step/sharding.h"

namespace octavo {

// The names of a program's inputs and outputs, and of the values in its report.
struct Wiring {
  Names reads, writes, report;
};

struct WiredProgram : Program {
  Wiring wiring;
};

inline int64_t bytes_in(const Named<Shape>& shapes) { return bytes_of(shapes.values()); }

class Programs {
 public:
  // `parameters` are as the devices hold them, with the word table cut down.
  Programs(Parameters parameters, Objective objective, Update update, const Target& target,
           const Adversary& adversary = {});

  const Parameters& parameters() const { return parameters_; }
  const Objective& objective() const { return objective_; }
  const Update& update() const { return update_; }
  const Sharding& sharding() const { return sharding_; }

  WiredProgram train() const;
  WiredProgram accumulate() const;
  WiredProgram apply() const;   // It sets the sums to zero.
  WiredProgram survey() const;  // Adds a micro-batch's part, on all devices.
  WiredProgram perturb() const;

  Named<Shape> state_shapes() const;
  Named<Shape> frozen_shapes() const;
  Named<Shape> copy_shapes() const;
  Named<Shape> rounded_shapes() const;
  Named<Shape> sum_shapes() const;
  Named<Shape> perturbed_shapes() const;
  // The array that has a weight of that list as the model reads it, if any does.
  std::string readable(const Parameter& weight, const std::string& list = "weights") const;

 private:
  using Arrays = Named<Tensor>;

  Named<Shape> readable_shapes(bool are_frozen) const;
  Named<Shape> batch_shapes() const;
  Named<Shape> probe_shapes() const;
  Arrays gradient(const Arrays& arrays, const Arrays& trained) const;
  Named<Tensor> exchange_and_update(Arrays& arrays, const Arrays& sums) const;

  Parameters parameters_;
  Objective objective_;
  Update update_;
  Target target_;
  Adversary adversary_;
  Sharding sharding_;
};

// It reads each weight under its own name, and `batch`, which has the model's fields.
WiredProgram predict_program(const ModelConfig& config, const PackShape& shape,
                             const Target& target);

}  // namespace octavo
