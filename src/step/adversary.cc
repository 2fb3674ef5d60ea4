#include "step/adversary.h"

#include "graph/fused_update.h"
#include "graph/ops.h"

namespace octavo {

Adversary::Adversary(const RecipeOptions& options) : moves_words_(options.adversarial == "fgm") {
  const double usual = moves_words_ ? RecipeOptions::kFgmSize : RecipeOptions::kAwpSize;
  if (options.is_adversarial()) size_ = options.adversarial_size.value_or(usual);
}

bool Adversary::perturbs(const Parameter& weight) const {
  if (!*this) return false;
  if (moves_words_) return weight.is_word_table();
  return !weight.rule.is_frozen && weight.is_matrix() && weight.role == WeightSpec::Role::kMatrix;
}

Tensor Adversary::perturbed(const Tensor& weight, const Tensor& gradient) const {
  const Tensor length = moves_words_ ? full({}, size_) : size_ * sqrt(sum_of_squares({weight}));
  const Tensor squares = sum_of_squares({gradient});
  return weight + gradient * select(equal(squares, 0), 0, length * rsqrt(squares));
}

}  // namespace octavo
