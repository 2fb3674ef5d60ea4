// ThreadSanitizer cannot see into XLA, and so not that it orders a kernel after those whose results
// it reads, and a job after its scheduling. These tell it. In any other build they do nothing.
#pragma once

#include <functional>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace octavo {

#ifdef __SANITIZE_THREAD__
inline char xla_order;
inline void hand_to_xla() { __tsan_release(&xla_order); }
inline void take_from_xla() { __tsan_acquire(&xla_order); }
#else
inline void hand_to_xla() {}
inline void take_from_xla() {}
#endif

// A job for XLA's pool. Moving it there is the last that its own thread does with it.
class PoolJob {
 public:
  explicit PoolJob(std::function<void()> job) : job_(std::move(job)) {}
  PoolJob(PoolJob&& other) noexcept : job_(std::move(other.job_)) { hand_to_xla(); }

  void operator()() const {
    take_from_xla();
    job_();
  }

 private:
  std::function<void()> job_;
};

}  // namespace octavo
