#include "report/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace octavo {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kLogSeconds = 10;
constexpr std::string_view kEraseLine = "\r\x1b[K";

// A failure to show progress is no reason to stop a run.
void show(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Console::Console() : is_terminal_(::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb") {}

void Console::line(std::string_view text) {
  clear();
  show(fmt::format("{}\n", text));
  if (!is_terminal_) since_shown_ = {};
}

void Console::progress(const Progress& progress, bool now) {
  if (!now && since_shown_.seconds() < (is_terminal_ ? kRedrawSeconds : kLogSeconds)) return;
  since_shown_ = {};
  if (is_terminal_) {
    show(fmt::format("{}{}", kEraseLine, draw_bar(progress, terminal_columns() - 1)));
    has_bar_ = true;
  } else {
    line(fmt::format("{}  {}", progress.title, fmt::join(progress.details, "  ")));
  }
}

void Console::interject(std::string_view text) const {
  show(fmt::format("{}{}\n", is_terminal_ ? kEraseLine : "", text));
}

void Console::clear() {
  if (has_bar_) show(kEraseLine);
  has_bar_ = false;
}

std::string draw_bar(const Progress& progress, int columns) {
  constexpr int64_t kNarrowest = 8, kWidest = 30;
  if (!progress.fraction) {
    return fmt::format("{}  {}", progress.title, fmt::join(progress.details, "  "))
        .substr(0, columns);
  }
  int64_t room = columns - std::ssize(progress.title) - 1;
  if (room < kNarrowest) return progress.title.substr(0, columns);

  std::string details;
  for (const std::string& detail : progress.details) {
    if (room - std::ssize(detail) - 2 < kNarrowest) break;
    room -= std::ssize(detail) + 2;
    details += "  " + detail;
  }
  const int64_t width = std::min(room, kWidest);
  const int64_t filled =
      std::lround(std::clamp(*progress.fraction, 0.0, 1.0) * static_cast<double>(width));
  std::string bar;
  for (int64_t i = 0; i < width; ++i) bar += i < filled ? "█" : "░";
  return progress.title + " " + bar + details;
}

}  // namespace octavo
