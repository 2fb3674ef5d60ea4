// The steps that the devices have been given, and whose reports the host has yet to read.
#pragma once

#include <deque>

#include "step/trainer.h"

namespace octavo {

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

}  // namespace octavo
