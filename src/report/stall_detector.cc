#include "report/stall_detector.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/duration.h"
#include "base/system.h"
#include "report/event_log.h"
#include "report/words.h"

namespace octavo {
namespace {

constexpr double kUsualLimit = 5 * 60, kSlowestSteps = 20;
constexpr double kHurriedLimit = 15, kHurriedSteps = 5;
constexpr double kFirstStepLimit = 30 * 60;
constexpr double kLeastToOpen = 2 * 60;  // A TPU takes some tens of seconds, and idles in them.
constexpr double kComputingLimit = 2 * 3600;
constexpr double kClosingLimit = 10;  // Once a run has ended, nothing is lost by not waiting.
constexpr double kLeavingLimit = 60;  // But a launcher takes a host that leaves early for failed.
constexpr double kRemarkSeconds = 30;

}  // namespace

void StallDetector::operator()(const Json& event) {
  const std::string name = event.at("event");
  if (name == "phase") {
    doing_ = event.at("doing");
    is_on_devices_ = event.at("on_devices");
    is_closing_ = !ending_.is_null();
  } else if (name == "devices") {
    devices_ = event;
  } else if (name == "start") {
    folder_ = run_folder_of(event);
    steps_ = event.at("settings").at("steps");
  } else if (name == "step") {
    step_ = event.at("step");
    slowest_step_ = std::max(slowest_step_.value_or(0), quiet_);
  } else if (name == "checkpoint" || name == "resuming") {
    checkpoint_ = event;
    step_ = event.at("step");
  } else if (name == "end") {
    ending_ = event;
    is_closing_ = event.at("status") == "failed";  // Any other must first write its summary.
  }
  if (name != "waiting") quiet_ = idle_ = 0;  // That one is shown, but is no progress.
  if (name != "beat") silent_ = unremarked_ = 0;
}

std::optional<std::string> StallDetector::pass(double seconds, bool is_busy) {
  for (double* count : {&quiet_, &idle_, &silent_, &unremarked_}) *count += seconds;
  if (is_busy) idle_ = 0;
  if (unremarked_ < std::min(kRemarkSeconds, limit() / 2) || is_stuck()) return std::nullopt;
  unremarked_ = 0;
  return fmt::format("after {}, still {}", format_duration(silent_), situation());
}

double StallDetector::limit() const {
  if (is_closing_) return has_company() ? kLeavingLimit : kClosingLimit;
  if (is_hurried_ && slowest_step_ && doing_ == "training") {
    return std::min(timeout_.value_or(INFINITY),
                    std::max(kHurriedLimit, kHurriedSteps * *slowest_step_));
  }
  if (timeout_) return devices_.is_null() ? std::max(*timeout_, kLeastToOpen) : *timeout_;
  if (slowest_step_) return std::max(kUsualLimit, kSlowestSteps * *slowest_step_);
  return doing_ == "training" ? kFirstStepLimit : kUsualLimit;
}

bool StallDetector::is_stuck() const {
  const bool are_devices_the_host = !devices_.is_null() && devices_.at("platform") == "cpu";
  // Asking after another host takes some computing too, so there it counts only in the first step.
  const bool may_be_slow = !has_company() || (doing_ == "training" && !slowest_step_);
  const bool may_compute =
      !is_closing_ && (!is_on_devices_ || (are_devices_the_host && !timeout_ && may_be_slow));
  return idle_ > limit() || quiet_ > std::max(limit(), may_compute ? kComputingLimit : 0);
}

std::string StallDetector::complaint() const {
  const std::string way = way_on();
  const char* cause = "";
  if (has_company()) cause = "another host may have failed, frozen or lost its network\n";
  if (doing_ == "opening the devices") {
    cause = "on a pod or under a launcher, that waits for every host to start the command\n";
  }
  return fmt::format(
      "no progress for {} while {}\n{}if it is only slow, pass a longer --step-timeout{}",
      format_duration(quiet_), situation(), cause, way.empty() ? "" : "\n" + way);
}

Json StallDetector::summary() const {
  Json summary = {{"status", "failed"},
                  {"error", complaint()},
                  {"platform", devices_.at("platform")},
                  {"devices", devices_.at("devices")},
                  {"hosts", devices_.value("hosts", 1)},
                  {"steps", step_},
                  {"peak_rss_mb", peak_rss_mb()},
                  {"checkpoint", checkpoint_.is_null() ? Json() : checkpoint_.at("path")}};
  for (const char* unknown :
       {"stopped_by", "examples", "skipped_steps", "examples_per_second", "tokens_per_second",
        "token_fill", "compiles", "utilisation", "host_wait_seconds", "seconds", "bottleneck",
        "model", "model_step", "valid", "test"}) {
    summary[unknown] = nullptr;
  }
  summary["warnings"] = Json::array();
  return summary;
}

std::string StallDetector::situation() const {
  std::string words = doing_;
  if (steps_ > 0) {
    const bool is_training = doing_ == "training";
    words += fmt::format(", {} step {} of {}", is_training ? "at" : "after",
                         std::min(steps_, step_ + (is_training ? 1 : 0)), steps_);
  }
  if (!devices_.is_null()) words += ", on " + devices_in_words(devices_);
  return words;
}

std::string StallDetector::way_on() const {
  if (!checkpoint_.is_null()) return resuming_in_words(checkpoint_.at("path"));
  return steps_ > 0 ? "there is no checkpoint yet, so the same command starts again" : "";
}

}  // namespace octavo
