// Adversarial training. A step takes its gradient, moves some weights up that gradient, and adds
// the gradient that it finds there, with the same examples and the same dropout.
//
//   fgm   moves the word table by a given length (Miyato et al., 2017)
//   awp   moves each trained matrix but that table by a share of its norm (Wu et al., 2020)
#pragma once

#include "job/recipe_options.h"
#include "models/weights.h"

namespace octavo {

class Adversary {
 public:
  // None.
  Adversary() = default;
  explicit Adversary(const RecipeOptions& options);

  explicit operator bool() const { return size_ > 0; }
  bool perturbs(const Parameter& weight) const;
  // From the gradient of the whole step, at any scale.
  Tensor perturbed(const Tensor& weight, const Tensor& gradient) const;

 private:
  double size_ = 0;
  bool moves_words_ = false;
};

}  // namespace octavo
