// How much of the disk a run takes.
#include "run/run_folder.h"

#include "base/folder.h"
#include "base/strings.h"
#include "models/model.h"

namespace octavo {
namespace {

int64_t prediction_file_bytes(const Job& job, const std::shared_ptr<const Split>& split) {
  return split ? split->data.rows() * (64 + 24 * job.model.config.head.outputs) : 0;
}

// events.jsonl, with the mistakes and plots of each new best model; tensorboard/; and the report,
// with its draft.
int64_t log_bytes(const Job& job) {
  constexpr int64_t kStepBytes = 384, kMistakesBytes = 50'000, kReportBytes = 100'000;
  constexpr double kMostBests = 100;
  const double share =
      job.settings.evaluations.per_step(job.order().steps_per_epoch(), /*step_seconds=*/1);
  const double bests = std::min(kMostBests, 1 + share * static_cast<double>(job.schedule.steps));
  return kStepBytes * job.schedule.steps + 2 * kReportBytes +
         (job.corpus.valid ? static_cast<int64_t>(bests) * kMistakesBytes : 0);
}

}  // namespace

DiskUse disk_use(const Job& job, const StepLayout& layout) {
  const Programs programs = layout.programs();
  int64_t trained = 0;
  for (const auto& [name, weight] : programs.parameters()) {
    if (!weight.rule.is_frozen) trained += element_count(weight.dims);
  }
  int64_t model = bytes_in(weight_shapes(job.model.config, DType::kF32));
  // A tokenizer.json that is made from the other files takes up to three times their bytes.
  const TokenizerFiles& tokenizer = job.model.base->tokenizer_files;
  for (const auto& [name, file] : tokenizer) {
    model += bytes_under(fs::canonical(file)) * (tokenizer.contains("tokenizer.json") ? 1 : 4);
  }

  if (job.model.config.adapters) model += 2 * trained * int64_t{sizeof(float)};

  // Those that are kept, those that a checkpoint would go back to, and the one being written.
  const int64_t models =
      job.corpus.valid ? std::min(2 * job.settings.keep + 1, job.schedule.steps + 1) : 2;
  const int64_t checkpoint =
      std::ssize(programs.update().lists()) * trained * int64_t{sizeof(float)};
  const int64_t each = model + prediction_file_bytes(job, job.corpus.valid);
  const int64_t rest = prediction_file_bytes(job, job.corpus.test) + log_bytes(job);
  return {.most = 2 * checkpoint + models * each + rest,
          .at_end = checkpoint + std::min(models, job.settings.keep) * each + rest};
}

void require_disk_space(int64_t bytes, const fs::path& folder, int64_t held) {
  std::error_code unknown;
  const fs::space_info space = fs::space(nearest_existing(folder), unknown);
  if (unknown || space.capacity == 0) return;  // Some network file systems do not say.
  const int64_t room = static_cast<int64_t>(space.available) + held;
  if (bytes <= room) return;
  throw InputError(
      "the run's checkpoints and models need {}, and {} has room for {}\n"
      "make room, give --out a folder on a larger disk, or pass --freeze N or a lower --keep",
      in_bytes(bytes), folder.string(), in_bytes(room));
}

}  // namespace octavo
