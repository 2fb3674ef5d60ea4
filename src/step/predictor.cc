#include "step/predictor.h"

#include <algorithm>
#include <deque>
#include <numeric>

namespace octavo {

Predictor::Predictor(Session& session, const TokenStore& tokens, const Prediction& prediction)
    : session_(session),
      config_(prediction.config),
      tokens_(tokens),
      rows_(rows_used(config_, tokens)) {
  if (tokens.size() > 0) compilation_.emplace(session, tokens, rows_, prediction);
}

// Copies each example's logits from its slot, or from its tokens.
void Predictor::collect(const Layout& layout, const Buffer& output, const TokenStore& part,
                        Matrix<float>& logits) const {
  const std::vector<Array> shards = session_.hosts().gather(output.download_each());
  const bool pools = !config_.head.is_per_token();
  for (const Placement& at : layout) {
    const int64_t rows = pools ? 1 : part.lengths()[at.example];
    const auto values = shards[at.device].values<float>().subspan(
        (pools ? at.slot : at.start) * logits.columns(), rows * logits.columns());
    if (!all_finite(values)) {
      throw Diverged(
          "the model's output is not finite\n{}train it again with a lower --learning-rate",
          session_.hardware().target.precision == DType::kF16
              ? "pass --precision fp32, whose range is wider, or "
              : "");
    }
    std::ranges::copy(values, logits[pools ? at.example : part.start(at.example)].data());
  }
}

void Predictor::wait_for_program() {
  if (compilation_ && !program_) program_ = compilation_->finish();
}

Matrix<float> Predictor::operator()(const Named<Buffer>& weights, const TokenStore& part,
                                    event::Predicting before) {
  const int64_t count = part.size();
  const bool pools = !config_.head.is_per_token();
  Matrix<float> logits(pools ? count : part.token_count(), config_.head.outputs);
  if (count == 0) return logits;
  wait_for_program();
  session_.events().begin(Phase::kEvaluating);
  const PackShape& shape = compilation_->shape();
  const Hardware& hardware = session_.hardware();

  LargeVector<int32_t> examples(count);
  std::iota(examples.begin(), examples.end(), 0);
  const BatchFields fields = model_fields(config_);
  std::deque<std::pair<Layout, Buffer>> running;
  for (int64_t started = 0, done = 0; done < count;) {
    session_.hosts().throw_if_stop_agreed();
    // The next micro-batch is packed while the last one runs.
    while (started < count && running.size() < 2) {
      const Layout layout = lay_out_in_order(part.lengths(), started, shape);
      const auto [own, own_shape] = share_of(layout, shape, hardware.host, hardware.hosts);
      const Buffer batch =
          session_.devices().upload(pack(fields, own, own_shape, examples, part, rows_));
      Buffers inputs;
      for (const std::string& name : compilation_->wiring().reads) {
        inputs.push_back(name == "batch" ? batch : weights[name]);
      }
      running.emplace_back(layout, (*program_)(inputs)[0]);
      started = layout.back().example + 1;
    }
    collect(running.front().first, running.front().second, part, logits);
    done = running.front().first.back().example + 1;
    running.pop_front();
    session_.events().emit(event::Predicting{before.done + done, before.total});
  }
  session_.events().begin(Phase::kScoring);
  return logits;
}

}  // namespace octavo
