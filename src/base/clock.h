// Measures time.
#pragma once

namespace octavo {

// For tests, $OCTAVO_CLOCK names a file that stands in for the clock. Its size is the time, in
// hundredths of a second.
class Stopwatch {
 public:
  double seconds() const { return now() - start_; }

 private:
  static double now();
  double start_ = now();
};

// Adds the time that it lives to a total.
class Timed {
 public:
  explicit Timed(double& seconds) : seconds_(seconds) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() { seconds_ += watch_.seconds(); }

 private:
  double& seconds_;
  Stopwatch watch_;
};

}  // namespace octavo
