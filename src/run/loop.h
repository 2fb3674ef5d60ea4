// The training loop: steps, evaluations and checkpoints, each when the agenda says.
#pragma once

#include "run/agenda.h"
#include "run/best_models.h"
#include "run/checkpoint.h"

namespace octavo {

// What the steps of one command add up to.
struct Throughput {
  int64_t examples = 0, tokens = 0, computed_tokens = 0;
  double flops = 0;

  void add(const Step& step) {
    examples += step.count;
    tokens += step.tokens;
    computed_tokens += step.computed_tokens;
    flops += step.flops;
  }
};

class Loop {
 public:
  // Where the loop begins.
  struct Start {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
    Json record;  // For its checkpoints.
    RunState state, saved;
    fs::path checkpoint;  // That holds `saved`, if any.
    TimeShare share;
  };

  // Adds its seconds to `timing`. The references must outlive this object.
  Loop(Worker& worker, BestModels& best_models, Timing& timing, const Stopwatch& watch, Start start)
      : events_(worker.session().events()),
        worker_(worker),
        job_(worker.loaded_job()),
        best_models_(best_models),
        timing_(timing),
        agenda_(events_, job_, watch, start.state, start.share),
        record_(std::move(start.record)),
        state_(std::move(start.state)),
        saved_(std::move(start.saved)),
        checkpoint_(std::move(start.checkpoint)) {}

  // Until the run is over or out of time. Throws Interrupted at a request to stop.
  void train();
  // Each does nothing if it has been done since the last step.
  void evaluate();
  void save();

  bool is_over() const;
  int64_t last_step() const { return agenda_.end(); }
  const RunState& state() const { return state_; }
  const fs::path& checkpoint() const { return checkpoint_; }
  const Throughput& throughput() const { return throughput_; }

 private:
  void rank_model_of_time_limit();
  void follow_fit();
  void train_until_pause();
  void finish(const Step& step, Stopwatch& lap);
  void rehearse_saving();

  const Events& events_;
  Worker& worker_;
  const Job& job_;
  BestModels& best_models_;
  Timing& timing_;
  Agenda agenda_;
  Json record_;
  RunState state_, saved_;
  fs::path checkpoint_;
  Throughput throughput_;
};

}  // namespace octavo
