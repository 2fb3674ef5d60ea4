#include "doctor/sample_job.h"

#include <cstdlib>

#include "doctor/random_bert.h"
#include "run/worker.h"
#include "train/train.h"

namespace octavo {
namespace {

// Texts of many lengths. The first word gives the class.
std::string random_rows(const Names& words) {
  Random random(0);
  std::string rows = "text,label\n";
  for (int64_t row = 0; row < 4 * SampleJob::kBatchSize; ++row) {
    const uint64_t first = random.below(words.size());
    rows += words[first];
    for (uint64_t more = random.below(60); more > 0; --more) {
      rows += " " + words[random.below(words.size())];
    }
    rows += fmt::format(",{}\n", words[first % 3]);
  }
  return rows;
}

fs::path new_temporary_folder() {
  const fs::path parent = environment("TMPDIR").value_or("/tmp");
  std::string name = parent / "octavo-doctor-XXXXXX";
  if (::mkdtemp(name.data()) != nullptr) return name;
  throw Error("cannot make a folder in {}\nset TMPDIR to one that can be written", parent.string());
}

}  // namespace

SampleJob::SampleJob() : folder_(new_temporary_folder()) {
  Names words;
  for (char letter = 'a'; letter <= 'z'; ++letter) words.emplace_back(1, letter);
  write_random_bert(folder_,
                    {{"hidden_size", 128},
                     {"num_hidden_layers", 3},
                     {"num_attention_heads", 2},
                     {"intermediate_size", 512},
                     {"max_position_embeddings", 64}},
                    words);
  write_file(folder_ / "rows.csv", random_rows(words));
  options_.model = folder_;
  options_.train = options_.valid = {folder_ / "rows.csv"};
  options_.reading.caches_tokens = false;
  options_.batch_size = kBatchSize;
  // So that a longer run goes on where a shorter one has ended.
  options_.schedule = "constant";
  options_.warmup = 0;
  options_.learning_rate = 1e-4;
}

SampleJob::~SampleJob() {
  std::error_code left;
  fs::remove_all(folder_, left);
}

// After one step without clipping, Adam's first moment is a fixed share of the gradient.
SampleJob::FirstStep SampleJob::first_step(Session& session) const {
  TrainOptions options = options_;
  options.valid.clear();
  options.max_grad_norm = 0;
  options.max_steps = 1;
  const DataFiles files(options);
  Worker worker(session, options, files);
  worker.read({});
  worker.plan();
  worker.prepare({});
  Trainer& trainer = worker.trainer();
  const StepReport report = trainer.finish(trainer.step());
  if (report.has_overflowed) throw Error("the gradient overflows fp16");
  FirstStep first{report.loss};
  const auto mean = trainer.downloader("means");
  for (const std::string& name : worker.job().model.parameters.names()) {
    first.gradients.add(name, mean(name));
  }
  return first;
}

SampleJob::Outcome SampleJob::train_to(int64_t steps, const std::string& name,
                                       const Session& session) const {
  TrainOptions options = options_;
  options.max_steps = steps;
  options.out = folder_ / name;
  Outcome outcome;
  const Events events([&](const Event& event) {
    if (const auto* step = event.as<event::Step>()) outcome.losses.push_back(step->loss);
    session.events().emit(event.body);
  });
  Session own(session, events);
  outcome.summary = train(options, own);
  return outcome;
}

}  // namespace octavo
