// Standard error as lasting lines, and one line of progress below them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/system.h"

namespace octavo {

struct Progress {
  std::string title;
  std::optional<double> fraction;    // Without it there is no bar.
  std::vector<std::string> details;  // The most useful first: a narrow terminal drops the last.
};

// How every Console shows progress, as --progress names it:
//   bar    redrawn in place
//   lines  a whole line now and then, with the time of day
//   json   a line of Progress's members after the character 0x1e, for a program that draws its own
//   off
//   quiet  no lasting lines either, but for those of `interject`
//   auto   a bar in a terminal, and else lines
void set_progress_style(std::string_view name);

// What takes a bar off the screen, or nothing if none is drawn. A signal handler may call it.
const char* bar_eraser();

class Console {
 public:
  Console() = default;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear(); }

  void line(std::string_view text);

  // Shown only if it is time to, or if `now`.
  void progress(const Progress& progress, bool now = false);

  // A line in the place of the bar that another thread's Console may have drawn.
  static void interject(std::string_view text);

  // Takes the bar off the screen.
  void clear();

 private:
  bool has_bar_ = false;
  Stopwatch age_, since_shown_;
};

// The bar and as many details as fit in `columns`.
std::string draw_bar(const Progress& progress, int columns);

}  // namespace octavo
