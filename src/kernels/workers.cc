#include "kernels/workers.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace octavo::kernels {
namespace {

using Job = std::function<void()>;

// Helpers that have finished a job, and look for another for a moment before they go back to their
// pool. A kernel of one short text is over sooner than a sleeping thread wakes.
class Lingerers {
 public:
  // Whether one of them will take it.
  bool offer(const Job& job) {
    const std::scoped_lock lock(mutex_);
    if (idle_ == 0) return false;
    --idle_;
    jobs_.push_back(job);
    ++offered_;
    return true;
  }

  // Nothing, once it has waited long enough.
  Job next() {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kMoment(25);  // Any longer, and XLA misses its thread.
    const Clock::time_point end = Clock::now() + kMoment;
    std::unique_lock lock(mutex_);
    for (++idle_; jobs_.empty(); lock.lock()) {
      if (Clock::now() > end) {
        --idle_;
        return {};
      }
      lock.unlock();
      while (offered_ == 0 && Clock::now() <= end) std::this_thread::yield();
    }
    --offered_;
    Job job = std::move(jobs_.back());
    jobs_.pop_back();
    return job;
  }

 private:
  std::mutex mutex_;
  int idle_ = 0;  // Those for whom there is no job yet.
  std::vector<Job> jobs_;
  std::atomic<int> offered_ = 0;  // The number of jobs, to look at without the lock.
};

}  // namespace

void Workers::for_each(int64_t count, const std::function<void(int64_t)>& task) const {
  struct Progress {
    std::atomic<int64_t> claimed = 0;
    std::atomic<int64_t> finished = 0;
  };
  // A helper may start after this call has returned. It then claims nothing, and so never touches
  // `task`, but it does need the counters.
  const auto progress = std::make_shared<Progress>();
  const Job work = [progress, count, &task] {
    for (int64_t next = progress->claimed++; next < count; next = progress->claimed++) {
      task(next);
      ++progress->finished;
    }
  };
  static Lingerers& lingerers = *new Lingerers;  // They may outlast the statics.
  for (int64_t helper = 1; helper < std::min<int64_t>(threads, count); ++helper) {
    if (lingerers.offer(work)) continue;
    spawn([work] {
      for (Job job = work; job; job = lingerers.next()) job();
    });
  }
  work();
  while (progress->finished < count) std::this_thread::yield();
}

}  // namespace octavo::kernels
