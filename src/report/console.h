// Standard error as lasting lines, and one line of progress below them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/system.h"

namespace octavo {

struct Progress {
  std::string title;
  std::optional<double> fraction;    // Without it there is no bar.
  std::vector<std::string> details;  // The most useful first: a narrow terminal drops the last.
};

// In a terminal, progress is a bar that is redrawn in place. In a log it is a whole line now and
// then.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear(); }

  void line(std::string_view text);

  // Shown only if it is time to, or if `now`.
  void progress(const Progress& progress, bool now = false);

  // A line in the place of the bar that another thread's Console may have drawn.
  void interject(std::string_view text) const;

  // Takes the bar off the screen.
  void clear();

 private:
  bool is_terminal_;
  bool has_bar_ = false;
  Stopwatch since_shown_;
};

// The bar and as many details as fit in `columns`.
std::string draw_bar(const Progress& progress, int columns);

}  // namespace octavo
