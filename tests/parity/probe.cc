// Shows what `octavo train` does not: the logits at the start, the examples of each step, and the
// first step's gradients.
//
//   parity_probe FLAGS-OF-TRAIN
//
// It writes logits.json, batches.json and gradients.safetensors into --out, and for a masked-LM
// head masks.json.
#include <CLI/CLI.hpp>
#include <iostream>

#include "batch/masking.h"
#include "cli/flags.h"
#include "hub/safetensors.h"
#include "models/model.h"
#include "run/worker.h"

namespace octavo {
namespace {

Array scaled(const Array& array, double factor) {
  std::vector<float> values;
  for (const float value : array.values<float>()) {
    values.push_back(static_cast<float>(value * factor));
  }
  return {array.shape().dims, values};
}

// After one step without clipping, Adam's first moment is (1 - beta1) times the gradient.
void write_gradients(const LoadedJob& job, const StepLayout& layout, const Trainer& trainer) {
  std::vector<Parameter> trained = job.model.parameters.values();
  std::erase_if(trained, [](const Parameter& weight) { return weight.rule.is_frozen; });
  const auto mean = trainer.downloader("means");
  std::vector<NamedDims> tensors;
  for (const WeightSpec& spec : trained) tensors.push_back({spec.name, spec.stored_dims()});
  const auto gradients = [&](size_t i, const PieceWriter& write) {
    const Array gradient = scaled(mean(trained[i].name), 1 / (1 - job.settings.adam_beta1));
    if (!trained[i].is_word_table()) return write(gradient);
    job.initial(trained[i].name, layout.rows().restorer(gradient, 0, write));
  };
  write_safetensors(job.settings.out / "gradients.safetensors", tensors, gradients);
}

void write_logits(const LoadedJob& job, Session& session) {
  const Matrix<float> logits = Predictor(session, job.model.config, job.corpus.train->data.tokens,
                                         job.settings)(job.initial);
  Json rows;
  for (int64_t row = 0; row < logits.rows(); ++row) rows.push_back(logits[row]);
  write_json(job.settings.out / "logits.json", rows);
}

// Each example's tokens, and their masks in the first two epochs and in evaluation.
void write_masks(const LoadedJob& job) {
  const TokenStore& tokens = job.corpus.train->data.tokens;
  const Masking masking{job.model.config.mask_id.value(), job.model.config.vocabulary};
  const uint64_t seed = job.settings.seed;
  Json examples;
  for (int32_t example = 0; example < tokens.size(); ++example) {
    Json own = {{"tokens", tokens[example]}};
    for (const std::optional<Random>& epoch :
         {{draws_of_epoch(seed, 0)}, {draws_of_epoch(seed, 1)}, std::optional<Random>()}) {
      const MaskedText masked = mask(tokens, example, masking, epoch);
      own["masks"].push_back({{"tokens", masked.tokens}, {"places", masked.places}});
    }
    examples.push_back(own);
  }
  write_json(job.settings.out / "masks.json", examples);
}

void probe(TrainOptions options) {
  options.max_grad_norm = 0;
  const Events events;
  Session session(options, events);
  const DataFiles files(options);
  Worker worker(session, options, files);
  worker.read({});
  worker.plan();
  worker.prepare({});
  const LoadedJob& job = worker.loaded_job();
  Trainer& trainer = worker.trainer();
  write_logits(job, session);
  if (job.model.config.head.kind == HeadKind::kMaskedWords) write_masks(job);
  Json batches = Json::array({trainer.step().examples});
  write_gradients(job, worker.layout(), trainer);
  for (int64_t step = 1; step < job.schedule.steps; ++step) {
    const Step started = trainer.step();
    trainer.finish(started);
    batches.push_back(started.examples);
  }
  write_json(options.out / "batches.json", batches);
}

}  // namespace
}  // namespace octavo

int main(int argc, char** argv) {
  try {
    octavo::TrainOptions options;
    CLI::App app;
    octavo::add_flags(app, options.settings());
    app.parse(argc, argv);
    octavo::probe(options);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
