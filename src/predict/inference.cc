#include "predict/inference.h"

#include <deque>
#include <set>

#include "predict/file_pass.h"
#include "tasks/predictions.h"
#include "tasks/submission.h"

namespace octavo {
namespace {

void write_submission(const PredictOptions& options, const Events& events) {
  const Submission submission(options.like, /*wants_labels=*/options.threshold.has_value());
  if (options.out.size() > 1 ||
      PredictionFile::format_of(options.out[0]) != PredictionFile::Format::kCsv) {
    throw InputError("--like writes CSV\nend the name of --out in .csv, and give only one");
  }
  AtomicFile file(file_or_standard_output(options.out[0]));
  Session session(options, events);
  const FilePass pass(options, Need::kNo, submission.id_column(), session);
  submission.check(pass.task(), pass.split().data, events);
  submission.write(pass.task(), pass.split().data, pass.estimate(), file);
}

}  // namespace

Scores evaluate(const InferenceOptions& options, const Events& events) {
  Session session(options, events);
  const FilePass pass(options, Need::kYes, "", session);
  if (const auto line = pass.task().doubt_on_scoring(pass.split())) events.note(*line);
  Scores scores = score(pass.task(), pass.split(), pass.estimate());
  events.emit(event::Scored{scores});
  return scores;
}

void predict(const PredictOptions& options, const Events& events) {
  for (const fs::path& input : concat({options.data, {options.like}})) {
    std::error_code absent;
    if (std::ranges::any_of(options.out,
                            [&](auto& out) { return fs::equivalent(input, out, absent); })) {
      throw InputError("--out would overwrite the data in {}\nchoose another name", input.string());
    }
  }
  if (!options.like.empty()) return write_submission(options, events);
  std::deque<PredictionFile> files;
  for (const fs::path& out : std::set(options.out.begin(), options.out.end())) {
    files.emplace_back(out);
  }
  // SQuAD's scorer goes by ids, which an empty row lacks. The others go by the order.
  InferenceOptions in_order = options;
  in_order.reading.keeps_empty_rows =
      std::ranges::count(options.out, PredictionFile::Format::kAnswers,
                         PredictionFile::format_of) == 0;
  Session session(options, events);
  const FilePass pass(in_order, Need::kNo, "", session);
  for (const PredictionFile& file : files) file.check(pass.task(), pass.split().data);
  for (PredictionFile& file : files) file.begin(pass.task(), pass.split().data);
  pass.estimate([&](const Dataset& slice, const Estimates& estimates) {
    for (PredictionFile& file : files) file.add(slice, estimates);
  });
  for (PredictionFile& file : files) file.finish();
}

}  // namespace octavo
