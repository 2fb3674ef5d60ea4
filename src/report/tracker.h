// Starts helpers/track_wandb.py, which follows events.jsonl, and never waits for it. It listens
// before the EventLog, so that what it says of the end is logged before the end.
#pragma once

#include <memory>

#include "base/clock.h"
#include "base/events.h"
#include "base/system.h"

namespace octavo {

class Tracker {
 public:
  // Emits `tracker` once the process has started, and one note at most. `events` must outlive this
  // object.
  Tracker(const Events& events, std::string run_name)
      : events_(events), run_name_(std::move(run_name)) {}

  void operator()(const Event& event);

 private:
  enum class Stage { kBeforeRun, kDue, kFollowing, kLeftAlone };

  void start();
  void check(bool is_end);
  void give_up(std::string_view trouble);
  fs::path log() const { return folder_ / "wandb" / "tracker.log"; }

  const Events& events_;
  std::string run_name_;
  Stage stage_ = Stage::kBeforeRun;
  fs::path folder_;
  // It sends a line break as a sign of life, or else a line that says why it ends. It learns of
  // this process's end when the socket closes.
  std::unique_ptr<File> socket_;
  bool has_answered_ = false;
  Stopwatch since_heard_;
};

}  // namespace octavo
