// The model on the devices, and the step that trains it.
#pragma once

#include <deque>

#include "hub/safetensors.h"
#include "job/job.h"
#include "step/compile_to_fit.h"
#include "step/feed.h"
#include "step/session.h"

namespace octavo {

// A step that has been started.
struct Step : PackedStep {
  Buffer report;  // The loss and the gradient's norm. Reading them waits for the step.
  bool is_adversarial = false;
  double host_wait_seconds = 0;  // At most so long did the devices stand idle before it.
};

struct StepReport {
  float loss = 0, grad_norm = 0;
  bool has_overflowed = false;  // Its update was skipped, and its norm is not finite.
};

// Where a Trainer goes on from.
struct Restart {
  int64_t step = 0;
  double unused_rows_scale = 1;
  Counters counters;
  OCTAVO_JSON_MEMBERS(step, unused_rows_scale, counters)

  std::function<Array(const std::string& name, const Dims& dims)> read;  // A checkpoint's tensor.
};

// So many steps may be queued, and so the devices have work while the host is held up.
constexpr size_t kStepsAhead = 4;

class Trainer {
 public:
  // While the step compiles, it puts the job's weights on the devices, or those of a checkpoint.
  // `session`, `job` and the compilation's layout must outlive this object.
  Trainer(Session& session, const LoadedJob& job, StepCompilation<Session>& compilation,
          const std::optional<Restart>& from = {}, const std::shared_ptr<const Split>& taught = {});

  int64_t device_bytes() const { return device_bytes_; }

  int64_t steps_started() const { return steps_; }
  // Starts the next step, by default at the schedule's rate, and returns without waiting for it.
  Step step(std::optional<double> learning_rate = {}, const std::optional<ScheduleFit>& fit = {});
  // Waits for a step. Throws Diverged if it was not finite.
  StepReport finish(const Step& step) const;

  // Reads one of the Update's lists, weight by weight. A value that is not finite is an error.
  std::function<Array(const std::string& weight)> downloader(const std::string& list) const;
  // What each replica holds of the array LIST/BLOCK.
  std::vector<Array> shares(const std::string& array) const;

  // For a checkpoint. The host holds one block at a time.
  TensorStream snapshot() const;
  double unused_rows_scale() const { return decay_; }
  Counters counters() const;

  // The current weights or their average, with the word table whole. They last until the next step.
  WeightValues weights() const;

  // The current weights as the model reads them, with the word table that `rows` describes. It may
  // have rows that training never used.
  Named<Buffer> weights_for(const UsedRows& rows) const;

 private:
  // A program, with the places of its arrays in `held_`.
  struct Call {
    Executable executable;
    std::vector<Buffer*> inputs, outputs;
  };
  using Source = std::function<Array(const Parameter&)>;

  // Reads a list as it starts.
  Source source(const std::optional<Restart>& from, const std::string& list) const;
  void upload_state(const std::optional<Restart>& from);
  void upload_scratch(const std::optional<Restart>& from);
  void wire(const CompiledStep<Executable>& compiled);
  // Uploads the scratch, and tries a step. If that runs out of memory, it frees all.
  bool has_room_to_start(const std::optional<Restart>& from);
  // Hosts whose devices cannot reach each other add up the sums that `call` reads. Unless it writes
  // them too, each host's own must stay, and the call that is returned reads from `totals`.
  Call on_totals(Call call, std::deque<Buffer>& totals) const;
  void launch(Step& step);

  Session& session_;
  const LoadedJob& job_;
  const StepLayout& layout_;
  const Programs programs_;  // Their arrays, but for `batch`, are the same in any layout.
  Feed feed_;

  std::map<std::string, Buffer> held_;  // By the names in programs.h.
  Buffer fence_;       // On a GPU, it keeps the step's temporary arrays in one place.
  Named<Call> calls_;  // StepLayout::step_programs, and under perturbed/ some of them again.
  std::vector<Buffer*> sums_;
  Names report_;
  int64_t device_bytes_ = 0;

  Stopwatch since_launch_;
  int64_t steps_ = 0;
  double decay_ = 1;                      // As RunState::unused_rows_scale.
  std::optional<WeightRule> table_rule_;  // If the word table is trained.
  Counters first_counters_;
};

// The steps that the devices have been given, and whose reports the host has yet to read.
class RunningSteps {
 public:
  // `finish` gets each step in order, and waits for its report.
  explicit RunningSteps(std::function<void(const Step&)> finish) : finish_(std::move(finish)) {}

  // Finishes the earlier steps that have ended, and any that this one is too far ahead of.
  void add(Step step) {
    steps_.push_back(std::move(step));
    while (steps_.size() > kStepsAhead || (steps_.size() > 1 && steps_.front().report.is_ready())) {
      finish_oldest();
    }
  }

  void finish_all() {
    while (!steps_.empty()) finish_oldest();
  }

 private:
  void finish_oldest() {
    finish_(steps_.front());
    steps_.pop_front();
  }

  std::function<void(const Step&)> finish_;
  std::deque<Step> steps_;
};

// The message says where the step's `examples` are in their files.
[[noreturn]] void report_divergence(const Job& job, std::string_view what, int64_t step,
                                    DType precision, std::span<const int32_t> examples = {});

}  // namespace octavo
