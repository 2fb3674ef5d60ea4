#include "export/comparison.h"

#include <cmath>

#include "export/onnx_runtime.h"
#include "models/word_head.h"
#include "step/predictor.h"

namespace octavo {
namespace {

constexpr std::string_view kProbeText =
    "The parcel arrived two days late, and nobody in Lisbon could tell Maria why. She wasn't "
    "angry: the book was good, and it had cost only $12. Would you order from them again? ";
constexpr int64_t kLongestProbe = 512;

TokenStore probe_texts(const Tokenizer& tokenizer, int64_t longest) {
  std::string endless;
  for (int64_t i = 0; i < longest; i += 16) endless += kProbeText;
  TokenStore store;
  const auto add = [&](std::string_view text, std::optional<std::string_view> pair) {
    const Encoding encoding = tokenizer.encode(text, pair, longest);
    std::vector<int32_t> ids(encoding.tokens.size());
    std::ranges::transform(encoding.tokens, ids.begin(), &Token::id);
    store.append(ids, encoding.second_type);
  };
  for (const size_t letters : {32, 52, 76}) add(kProbeText.substr(0, letters), std::nullopt);
  if (longest >= tokenizer.overhead(/*is_pair=*/true) + 2) {
    add(kProbeText.substr(141), kProbeText.substr(0, 76));
  }
  add(endless, std::nullopt);
  return store;
}

Matrix<float> rescaled_rows(Matrix<float> outputs, const Rescaling& rescaling) {
  std::vector<double> values(outputs.columns());
  for (int64_t row = 0; rescaling && row < outputs.rows(); ++row) {
    rescaling.apply(outputs[row], values);
    std::ranges::transform(values, outputs[row].begin(),
                           [](double value) { return static_cast<float>(value); });
  }
  return outputs;
}

// A sum over the guesses would grow with the text, and a near tie could turn a right guess.
std::vector<float> to_compare(const Matrix<float>& outputs, const HeadConfig& head) {
  if (head.kind != HeadKind::kMaskedWords) return outputs.to_vector();
  std::vector<float> losses(outputs.rows());
  for (int64_t row = 0; row < outputs.rows(); ++row) {
    losses[row] = outputs[row][kLossSum] / std::max(1.F, outputs[row][kGuesses]);
  }
  return losses;
}

}  // namespace

Probe::Probe(const TrainedModel& model, int64_t max_length, const CommonOptions& options,
             Session& session)
    : model_(model),
      tokens_(probe_texts(model.base.tokenizer, std::min(max_length, kLongestProbe))),
      expected_(rescaled_rows(Predictor(session, model.config, tokens_, options)(model.weights),
                              model.task.rescaling)) {}

double Probe::difference(const fs::path& graph) const {
  const HeadConfig& head = model_.config.head;
  const std::vector<float> expected = to_compare(expected_, head);
  const std::vector<float> actual =
      to_compare(run_in_onnx_runtime(graph, model_.config, tokens_), head);
  if (!all_finite(actual)) return std::numeric_limits<double>::infinity();
  float largest = 1, difference = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    largest = std::max(largest, std::abs(expected[i]));
    difference = std::max(difference, std::abs(actual[i] - expected[i]));
  }
  return difference / largest;
}

Json compare_metrics(const FilePass& scored, ModelConfig config, int64_t window,
                     const fs::path& graph) {
  const Task& task = scored.task();
  const Split& split = scored.split();
  config.window = window;
  const Matrix<float> logits = rescaled_rows(run_in_onnx_runtime(graph, config, split.data.tokens),
                                             task.spec().rescaling.inverse());
  const Scores before = score(task, split, scored.estimate());
  const Scores after = score(task, split, task.decode(split, logits));
  Json json{{"count", before.count}};
  for (const auto& [name, value] : before.defined()) {
    json[name] = {{"before", value}, {"after", after[name]}, {"change", after[name] - value}};
  }
  return json;
}

}  // namespace octavo
