#include "models/word_head.h"

#include "graph/autodiff.h"
#include "graph/fused.h"

namespace octavo {
namespace {

// Each row's cross-entropy, and 1 where no word has a higher logit than the right one. Its gradient
// takes one pass over the logits, where that of the operations apart would take several.
Tensors losses_and_hits(const Tensor& logits, const Tensor& ids) {
  const auto is_right = [words = logits.dim(1)](const Tensor& right_ids) {
    return equal(iota(DType::kI32, words), unsqueeze(right_ids, -1));
  };
  const Tensor still = stop_gradient(logits), most = row_max(still);
  const Tensor total = most + log(row_sum(exp(still - most)));
  const Tensor right = row_sum(select(is_right(ids), still, 0));
  const Tensor losses =
      with_rule({total - right}, {logits, total, ids}, [=](auto& x, auto&, auto& dy) {
        return Tensors{dy[0] * (exp(x[0] - x[1]) - convert(is_right(x[2]), x[0].type())), {}, {}};
      })[0];
  return {losses, 1 - convert(less(right, most), logits.type())};
}

}  // namespace

Tensor score_guesses(const Tensor& x, const Tensor& table, const Tensor& bias, const Batch& batch) {
  const Tensors scored = losses_and_hits(dense(x, table, bias), batch.fields["picked_ids"]);
  const Tensor of_slot = unsqueeze(batch.slot_examples, -1);
  const Tensor is_own = equal(of_slot, batch.fields["picked_examples"]) & less(-1, of_slot);
  const auto sum_of = [&](const Tensor& each) {
    return row_sum(select(is_own, reshape(each, {-1}), 0));
  };
  return concatenate({sum_of(scored[0]), sum_of(scored[1]), row_sum(convert(is_own, x.type()))});
}

}  // namespace octavo
