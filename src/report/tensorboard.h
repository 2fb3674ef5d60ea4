// Writes a run's curves as TensorBoard's events. It listens after the EventLog: a command that
// resumes writes the file anew from that log, so that each step is in it once.
#pragma once

#include <memory>

#include "base/json.h"

namespace octavo {

class TensorBoard {
 public:
  void operator()(const Json& event);

 private:
  void start(const Json& event);

  std::unique_ptr<File> file_;
};

}  // namespace octavo
