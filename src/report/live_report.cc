#include "report/live_report.h"

#include "report/event_log.h"
#include "report/pages.h"

namespace octavo {

void LiveReport::operator()(const Json& event) {
  constexpr double kSeconds = 10, kMostShare = 0.002;  // Of the run's time, on a slow disk too.
  const Json& name = event.at("event");
  if (name == "start") {
    folder_ = run_folder_of(event);
    history_ = History::read(folder_);
  } else if (history_) {
    (*history_)(event);
  }
  // A phase may be long, so what came before it is shown sooner.
  const double wait = std::max(name == "phase" ? 1 : kSeconds, writing_seconds_ / kMostShare);
  if (!history_ || (name != "start" && name != "end" && since_written_.seconds() < wait)) return;
  since_written_ = {};
  write_file(folder_ / "report.html", run_page(*history_, /*is_live=*/name != "end"));
  writing_seconds_ = since_written_.seconds();
  if (name == "end") history_.reset();
}

}  // namespace octavo
