// A head and a loss of your own: attention pooling, and the focal loss (Lin et al., 2017).
// The program has all of octavo's commands, and so its packing, devices, checkpoints and progress.
//
//   own_head train --model M --train train.csv --valid valid.csv --out run
//   own_head predict --model run/model --data new.csv --out predictions.csv
#include <octavo.h>

namespace {

using namespace octavo;

// Learns how much each token of a text should count.
class AttentionPooling {
 public:
  AttentionPooling(const Weights& weights, int64_t width, int64_t outputs)
      : hidden_(weights / "hidden", width, width),
        score_(weights / "score", width, 1, /*has_bias=*/false),
        output_(weights / "output", width, outputs) {}

  Tensor operator()(const HeadInputs& in) const {
    const Tensor scores = reshape(score_(tanh(hidden_(in.tokens))), {1, -1});
    // Texts are packed end to end, so each softmax must see its own text's tokens alone.
    const Tensor shares = softmax(select(in.members, scores, kMasked));  // [slots, tokens]
    const Tensor pooled = einsum("st,tw->sw", shares, in.tokens);        // [slots, width]
    return output_(in.noise.dropout(/*site=*/0, /*rate=*/0.1F)(pooled));
  }

 private:
  Dense hidden_, score_, output_;
};

// The cross-entropy, with less weight on the examples that the model has right already.
// logits: [slots, classes], targets: [slots, 1] -> [slots, 1]
Tensor focal_loss(const Tensor& logits, const Tensor& targets) {
  const Tensor is_target = equal(targets, iota(targets.type(), logits.dim(1)));
  const Tensor log_p = row_sum(select(is_target, log_softmax(logits), 0));
  const Tensor doubt = 1 - exp(log_p);
  return -(doubt * doubt * log_p);
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(
      argc, argv,
      {.name = "attention-focal", .head = head_of<AttentionPooling>(), .loss = focal_loss});
}
