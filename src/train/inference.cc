#include "train/inference.h"

#include "tasks/answers.h"
#include "tasks/predictions.h"
#include "tasks/submission.h"
#include "train/ensemble.h"

namespace octavo {
namespace {

void write_submission(const PredictOptions& options, const Events& events) {
  const Submission submission(options.like);
  if (PredictionFile::format_of(options.out) != PredictionFile::Format::kCsv) {
    throw InputError("--like writes CSV\nend the name of --out in .csv");
  }
  AtomicFile file(file_or_standard_output(options.out));
  Engine engine(options, events);
  const Ensemble models(options, Need::kNo, submission.id_column(), engine);
  submission.check(models.task(), models.split().data);
  submission.write(models.task(), models.split().data, models.estimate(), file);
}

}  // namespace

Json evaluate(const InferenceOptions& options, const Events& events) {
  Engine engine(options, events);
  const Ensemble models(options, Need::kYes, "", engine);
  const TaskSpec& task = models.task().spec();
  if (task.kind == TaskKind::kQa && task.thresholds.empty() &&
      count_unanswerable(models.split().data) > 0) {
    events.note(
        "some questions have no answer, but the model answers all; --threshold 0 lets it decline");
  }
  Json scores = score(models.task(), models.split(), models.estimate());
  events.emit("scores", {{"scores", scores}});
  return scores;
}

void predict(const PredictOptions& options, const Events& events) {
  for (const fs::path& input : concat({options.data, {options.like}})) {
    if (std::error_code absent; fs::equivalent(input, options.out, absent)) {
      throw InputError("--out would overwrite the data in {}\nchoose another name", input.string());
    }
  }
  if (!options.like.empty()) return write_submission(options, events);
  PredictionFile file(options.out);
  Engine engine(options, events);
  const Ensemble models(options, Need::kNo, "", engine);
  file.check(models.task(), models.split().data);
  file.begin(models.task(), models.split().data);
  models.estimate(
      [&](const Dataset& slice, const Estimates& estimates) { file.add(slice, estimates); });
  file.finish();
}

}  // namespace octavo
