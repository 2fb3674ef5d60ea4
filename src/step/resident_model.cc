#include "step/resident_model.h"

#include <algorithm>

namespace octavo {
namespace {

// A CPU's time grows with the tokens from the first, and it compiles in a moment. On an accelerator
// it is the other way round.
std::vector<int64_t> usual_sizes(const PackLimits& limits) {
  const bool is_fine = limits.one_row && !limits.is_gpu;
  const int64_t full = limits.full_batch();
  std::vector<int64_t> sizes;
  for (int64_t size = is_fine ? 16 : 256; size < full; size *= is_fine ? 2 : 8) {
    sizes.push_back(size);
  }
  sizes.push_back(full);
  return sizes;
}

}  // namespace

ResidentModel::ResidentModel(Session& session, const ModelConfig& config,
                             const WeightValues& values, int64_t max_length,
                             const CommonOptions& options)
    : config_(config),
      max_length_(max_length),
      limits_(inference_limits(options, session.hardware(), config)),
      rows_({}, config.vocabulary, config.padding_id, /*stays_whole=*/true) {
  config_.form = {.is_loop = prefers_loop(options, session.hardware(), config, /*flops=*/0)};
  compile(session, usual_sizes(limits_));
  session.events().begin(Phase::kLoadingWeights);
  weights_ = session.upload_weights(config_, rows_, values);
}

void ResidentModel::compile(Session& session, std::span<const int64_t> sizes) {
  // A module's head works on a matrix of slots by the longest length, so there a slot costs more.
  const int64_t tokens_a_slot = config_.head.module ? 32 : 8;
  std::deque<std::pair<PredictProgram, Session::Pending>> started;
  for (const int64_t size : sizes) {
    ModelConfig config = config_;
    config.form.longest = config.window > 0 ? size : std::min(size, max_length_);
    const PackShape shape =
        plan_for_any_texts(size, divide_up(size, tokens_a_slot), config.form.longest, limits_);
    const WiredProgram traced = predict_program(config, shape, session.hardware().target);
    started.emplace_back(PredictProgram{{}, shape, traced.wiring.reads}, session.start(traced));
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    auto& [program, pending] = started[i];
    program.run = session.finish(pending);
    if (!session.hardware().holds(program.run.memory_use().total())) {
      throw OutOfDeviceMemory("a device has too little memory to predict {} tokens at once",
                              sizes[i]);
    }
    programs_.emplace(sizes[i], std::move(program));
  }
}

// The smallest that takes all the `rest`, or else that of the size `most`.
const PredictProgram& ResidentModel::program_for(std::span<const int32_t> rest,
                                                 int64_t most) const {
  const int64_t count = std::ssize(rest);
  for (const auto& [size, program] : programs_) {
    const PackShape& shape = program.shape;
    if (size < most && count <= shape.devices * shape.slots && std::ranges::max(rest) <= size &&
        lay_out_in_order(rest, 0, shape).back().example + 1 == count) {
      return program;
    }
  }
  return programs_.at(most);
}

Matrix<float> ResidentModel::operator()(Session& session, const TokenStore& tokens,
                                        event::Predicting before) {
  for (const int32_t id : tokens.used_ids()) require_embedding(id, config_.vocabulary);
  int64_t most = limits_.full_batch();
  for (const int32_t length : tokens.lengths()) {
    while (most < length) most *= 2;
  }
  if (!programs_.contains(most)) compile(session, {&most, 1});
  return compute_logits(session, {config_, rows_, weights_}, tokens, before,
                        [&](int64_t first) -> const PredictProgram& {
                          return program_for(tokens.lengths().subspan(first), most);
                        });
}

}  // namespace octavo
