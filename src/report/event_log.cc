#include "report/event_log.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

namespace octavo {
namespace {

// Not one of work that the checkpoint does not hold.
bool still_holds(const Json& line, const event::Resumed& resumed) {
  const Json& name = line.at("event");
  const bool is_evaluation = name == event::Evaluation::kName || name == event::Mistakes::kName ||
                             name == event::Appraisal::kName || name == event::Saved::kName;
  return line.value("step", Json(0)) <= (is_evaluation ? resumed.evaluated : resumed.step);
}

// The lines stay as they were written, by whichever release.
void rewind_log(const fs::path& path, const event::Resumed& resumed) {
  AtomicFile rewound(path);
  read_log(path, [&](const Json& event) {
    if (still_holds(event, resumed)) rewound.write(to_line(event) + "\n");
  });
  rewound.commit();
}

}  // namespace

void EventLog::operator()(const Event& event) {
  // Saving is a phase, so a checkpoint's steps are on the disk before it is.
  if (event.is<event::PhaseBegan>() && file_) file_->sync();
  if (event.is<event::Download, event::Reading, event::Predicting, event::Waiting,
               event::PhaseBegan, event::Beat>()) {
    return;
  }
  held_ += to_line(event.to_json()) + "\n";
  if (const auto* start = event.as<event::Start>()) {
    if (start->resumed && fs::exists(start->log)) rewind_log(start->log, *start->resumed);
    file_ = std::make_unique<File>(start->log, O_WRONLY | O_CREAT | O_APPEND);
  }
  if (file_) file_->write(std::exchange(held_, {}));
  if (file_ && event.is<event::Checkpoint>()) reopen_log(file_);
}

Observer event_stream(const fs::path& path) {
  return [file = std::make_shared<File>(path, O_WRONLY | O_CREAT | O_APPEND)](
             const Event& event) mutable {
    try {
      if (file && !event.is<event::Beat>()) file->write(to_line(event.to_json()) + "\n");
    } catch (const Error&) {  // The loss of a follower is no reason to end a run.
      file.reset();
    }
  };
}

void reopen_log(std::unique_ptr<File>& log) {
  const fs::path path = log->path();
  log.reset();
  log = std::make_unique<File>(path, O_WRONLY | O_CREAT | O_APPEND);
}

}  // namespace octavo
