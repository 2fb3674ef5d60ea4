#include "report/event_log.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

namespace octavo {
namespace {

// These only show that something is going on.
constexpr std::string_view kPassing[] = {"download", "reading", "predicting",
                                         "waiting",  "phase",   "beat"};

// Not a line that a kill has torn, nor one of work that the checkpoint does not hold.
bool still_holds(std::string_view line, const Json& resumed) {
  const Json event = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!event.is_object()) return false;
  const Json name = event.value("event", Json());
  const bool is_evaluation = name == "evaluation" || name == "saved";
  return event.value("step", Json(0)) <= resumed.at(is_evaluation ? "evaluated" : "step");
}

void rewind_log(const fs::path& path, const Json& resumed) {
  const MappedFile old(path);
  AtomicFile rewound(path);
  std::string_view rest = old.bytes();
  for (size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
    if (still_holds(rest.substr(0, end), resumed)) rewound.write(rest.substr(0, end + 1));
  }
  rewound.commit();
}

}  // namespace

void EventLog::operator()(const Json& event) {
  const std::string name = event.at("event");
  // Saving is a phase, so a checkpoint's steps are on the disk before it is.
  if (name == "phase" && file_) file_->sync();
  if (std::ranges::count(kPassing, name) > 0) return;
  held_ += to_line(event) + "\n";
  if (name == "start") {
    const fs::path path = event.at("log").get<std::string>();
    if (const Json& resumed = event.at("resumed"); !resumed.is_null() && fs::exists(path)) {
      rewind_log(path, resumed);
    }
    file_ = std::make_unique<File>(path, O_WRONLY | O_CREAT | O_APPEND);
  }
  if (file_) file_->write(std::exchange(held_, {}));
}

}  // namespace octavo
