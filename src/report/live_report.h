// Keeps a run's report.html up to date. It listens after the EventLog, whose file it starts from.
#pragma once

#include "base/system.h"
#include "report/history.h"

namespace octavo {

class LiveReport {
 public:
  void operator()(const Json& event);

 private:
  fs::path folder_;
  std::optional<History> history_;
  Stopwatch since_written_;
  double writing_seconds_ = 0;
};

}  // namespace octavo
