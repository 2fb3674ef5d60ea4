// Work on other threads of the host.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>

#include "base/clock.h"
#include "base/system.h"

namespace octavo {

// Runs task(0) to task(count - 1) on all cores, in any order. If any throw, the lowest one's
// exception is rethrown, so the error does not depend on the threads.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

// Work on a thread of its own that cannot be interrupted, such as a compile.
template <class Result>
class Background {
 public:
  // `work` must own all that it uses, since an error does not wait for it.
  explicit Background(std::function<Result()> work)
      : future_(std::make_unique<Future>(std::async(std::launch::async, [work = std::move(work)] {
          const Stopwatch watch;
          Result result = work();
          return std::pair(std::move(result), watch.seconds());
        }))) {}
  Background(Background&&) noexcept = default;

  ~Background() {
    if (future_ && future_->valid() && std::uncaught_exceptions() > 0 && !wait(0)) {
      static_cast<void>(future_.release());  // Its destructor would wait.
    }
  }

  // Whether it has ended, after waiting at most so long.
  bool wait(double seconds) const {
    return future_->wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
  }
  double seconds_since_start() const { return watch_.seconds(); }

  // The result and the seconds that it took, or else the work's exception. Only once.
  std::pair<Result, double> take() { return future_->get(); }

 private:
  using Future = std::future<std::pair<Result, double>>;

  Stopwatch watch_;
  std::unique_ptr<Future> future_;
};

}  // namespace octavo
