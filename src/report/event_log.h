// Writes a run's events to events.jsonl, an object a line, each as it happens.
#pragma once

#include <memory>

#include "base/json.h"

namespace octavo {

// The file is named by the `start` event. Until then, events are held back. A run that resumes
// first takes out the events that it is about to repeat.
class EventLog {
 public:
  void operator()(const Json& event);

 private:
  std::unique_ptr<File> file_;
  std::string held_;
};

}  // namespace octavo
