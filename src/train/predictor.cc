#include "train/predictor.h"

#include <algorithm>
#include <deque>
#include <numeric>

namespace octavo {

Predictor::Predictor(Engine& engine, const TokenStore& tokens, const Prediction& prediction)
    : engine_(engine),
      config_(prediction.config),
      tokens_(tokens),
      rows_(tokens, config_.vocabulary, config_.padding_id) {
  if (tokens.size() > 0) compilation_.emplace(engine, tokens, rows_, prediction);
}

// Copies each example's logits from its slot, or from its tokens.
void Predictor::collect(const Layout& layout, const Buffer& output, Matrix<float>& logits) const {
  std::vector<Array> shards;
  for (int device = 0; device < engine_.devices().count(); ++device) {
    shards.push_back(output.download(device));
  }
  const bool pools = config_.head.pooling != Pooling::kNone;
  for (const Placement& at : layout) {
    const int64_t rows = pools ? 1 : tokens_.lengths()[at.example];
    const auto values = shards[at.device].values<float>().subspan(
        (pools ? at.slot : at.start) * logits.columns(), rows * logits.columns());
    if (!all_finite(values)) {
      throw Error("the model's output is not finite\ntrain it again with a lower --learning-rate");
    }
    std::ranges::copy(values, logits[pools ? at.example : tokens_.start(at.example)].data());
  }
}

void Predictor::wait_for_program() {
  if (compilation_ && !program_) program_ = compilation_->finish();
}

Matrix<float> Predictor::operator()(const Buffers& weights) {
  const int64_t count = tokens_.size();
  const bool pools = config_.head.pooling != Pooling::kNone;
  Matrix<float> logits(pools ? count : std::ssize(tokens_.all_ids()), config_.head.outputs);
  if (count == 0) return logits;
  wait_for_program();
  engine_.events().begin("evaluating", Wait::kDevices);
  const PackShape& shape = compilation_->shape();

  std::vector<int32_t> examples(count);
  std::iota(examples.begin(), examples.end(), 0);
  std::deque<std::pair<Layout, Buffer>> running;
  for (int64_t started = 0, done = 0; done < count;) {
    engine_.events().throw_if_stop_requested();
    // The next micro-batch is packed while the last one runs.
    while (started < count && running.size() < 2) {
      const Layout layout = lay_out_in_order(tokens_.lengths(), started, shape);
      const Buffer batch = engine_.devices().upload(pack(layout, shape, examples, tokens_, rows_));
      running.emplace_back(layout, (*program_)(concat({weights, {batch}}))[0]);
      started += std::ssize(layout);
    }
    collect(running.front().first, running.front().second, logits);
    done += std::ssize(running.front().first);
    running.pop_front();
    engine_.events().emit("predicting", {{"done", done}, {"total", count}});
  }
  engine_.events().begin("scoring and writing the predictions");
  return logits;
}

}  // namespace octavo
