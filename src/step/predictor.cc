#include "step/predictor.h"

#include <algorithm>
#include <deque>
#include <numeric>

namespace octavo {
namespace {

// Copies each example's logits from its slot, or from its tokens.
void collect(const Session& session, const Layout& layout, const Buffer& output,
             const TokenStore& tokens, bool pools, Matrix<float>& logits) {
  const std::vector<Array> shards = session.hosts().gather(output.download_each());
  for (const Placement& at : layout) {
    const int64_t rows = pools ? 1 : tokens.lengths()[at.example];
    const auto values = shards[at.device].values<float>().subspan(
        (pools ? at.slot : at.start) * logits.columns(), rows * logits.columns());
    if (!all_finite(values)) {
      throw Diverged(
          "the model's output is not finite\n{}train it again with a lower --learning-rate",
          session.hardware().target.precision == DType::kF16
              ? "pass --precision fp32, whose range is wider, or "
              : "");
    }
    std::ranges::copy(values, logits[pools ? at.example : tokens.start(at.example)].data());
  }
}

}  // namespace

Matrix<float> compute_logits(const Session& session, const UploadedModel& model,
                             const TokenStore& tokens, event::Predicting before,
                             const std::function<const PredictProgram&(int64_t)>& program_from) {
  const int64_t count = tokens.size();
  const bool pools = !model.config.head.is_per_token();
  Matrix<float> logits(pools ? count : tokens.token_count(), model.config.head.outputs);
  if (count == 0) return logits;
  session.events().begin(Phase::kEvaluating);
  const Hardware& hardware = session.hardware();

  LargeVector<int32_t> examples(count);
  std::iota(examples.begin(), examples.end(), 0);
  const BatchFields fields = model_fields(model.config);
  std::deque<std::pair<Layout, Buffer>> running;
  for (int64_t started = 0, done = 0; done < count;) {
    session.hosts().throw_if_stop_agreed();
    // The next micro-batch is packed while the last one runs.
    while (started < count && running.size() < 2) {
      const PredictProgram& program = program_from(started);
      const Layout layout = lay_out_in_order(tokens.lengths(), started, program.shape);
      const auto [own, own_shape] = share_of(layout, program.shape, hardware.host, hardware.hosts);
      const Buffer batch =
          session.devices().upload(pack(fields, own, own_shape, examples, tokens, model.rows));
      Buffers inputs;
      for (const std::string& name : program.reads) {
        inputs.push_back(name == "batch" ? batch : model.weights[name]);
      }
      running.emplace_back(layout, program.run(inputs)[0]);
      started = layout.back().example + 1;
    }
    collect(session, running.front().first, running.front().second, tokens, pools, logits);
    done = running.front().first.back().example + 1;
    running.pop_front();
    session.events().emit(event::Predicting{before.done + done, before.total});
  }
  session.events().begin(Phase::kScoring);
  return logits;
}

Predictor::Predictor(Session& session, const TokenStore& tokens, const Prediction& prediction)
    : session_(session),
      config_(prediction.config),
      tokens_(tokens),
      rows_(rows_used(config_, tokens)) {
  if (tokens.size() > 0) compilation_.emplace(session, tokens, rows_, prediction);
}

void Predictor::wait_for_program() {
  if (!compilation_ || program_) return;
  Executable compiled = compilation_->finish();
  program_ = {std::move(compiled), compilation_->shape(), compilation_->wiring().reads};
}

Matrix<float> Predictor::operator()(const Named<Buffer>& weights, const TokenStore& part,
                                    event::Predicting before) {
  wait_for_program();
  return compute_logits(session_, {config_, rows_, weights}, part, before,
                        [&](int64_t) -> const PredictProgram& { return *program_; });
}

}  // namespace octavo
