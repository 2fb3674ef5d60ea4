#include "report/console.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>

#include "base/json.h"
#include "base/strings.h"

namespace octavo {
namespace {

enum class Style { kBar, kLines, kJson, kOff, kQuiet };
constexpr std::string_view kStyleNames[] = {"bar", "lines", "json", "off", "quiet"};
constexpr double kSecondsBetween[] = {0.1, 10, 0.5, INFINITY, INFINITY};
// In a log, the lines thin out as a command goes on. Nine hours then give 140 and not 3,240.
constexpr double kLogShare = 0.05, kMostSecondsInLog = 600;

// A notebook gives its commands a terminal, but in Kaggle's batch mode only the log is read.
Style usual_style() {
  const bool is_watched = environment("KAGGLE_KERNEL_RUN_TYPE") != "Batch";
  const bool is_terminal = ::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb";
  return is_terminal && is_watched ? Style::kBar : Style::kLines;
}

std::atomic<Style> style = usual_style();
std::atomic<int> drawn_columns = 0;

// A failure to show progress is no reason to stop a run.
void show(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

int terminal_columns() {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const double given = parse_number(environment("COLUMNS").value_or("")).value_or(80);
  return static_cast<int>(std::clamp(given, 2.0, 1000.0));
}

// A character takes no more columns than bytes.
std::string head_of_line(std::string line, size_t columns) {
  while (columns > 0 && columns < line.size() && (line[columns] & 0xc0) == 0x80) --columns;
  line.resize(std::min(columns, line.size()));
  return line;
}

// A notebook knows the carriage return, but not the code that erases a line.
std::string erased_bar() {
  const int columns = std::min(drawn_columns.exchange(0), terminal_columns() - 1);
  return columns > 0 ? fmt::format("\r{:{}}{}", "", columns, bar_eraser()) : "";
}

}  // namespace

void set_progress_style(std::string_view name) {
  const auto index = std::ranges::find(kStyleNames, name) - kStyleNames;
  style = index < std::ssize(kStyleNames) ? static_cast<Style>(index) : usual_style();
}

const char* bar_eraser() { return style == Style::kBar ? "\r\x1b[K" : ""; }

void Console::line(std::string_view text) {
  has_bar_ = false;
  if (style != Style::kQuiet) interject(text);
}

void Console::progress(const Progress& progress, bool now) {
  double wait = kSecondsBetween[static_cast<int>(style.load())];
  if (style == Style::kLines) {
    wait = std::clamp(kLogShare * age_.seconds(), wait, kMostSecondsInLog);
  }
  if (!now && since_shown_.seconds() < wait) return;
  since_shown_ = {};
  if (style == Style::kBar) {
    const std::string bar = draw_bar(progress, terminal_columns() - 1);
    const int columns =
        static_cast<int>(std::ranges::count_if(bar, [](char c) { return (c & 0xc0) != 0x80; }));
    const std::string start = columns < drawn_columns ? erased_bar() : bar_eraser();
    show(start + bar);
    drawn_columns = columns;
    has_bar_ = true;
  } else if (style == Style::kLines) {
    line(fmt::format("[{:%H:%M:%S}] {}  {}", fmt::localtime(std::time(nullptr)), progress.title,
                     fmt::join(progress.details, "  ")));
  } else if (style == Style::kJson) {
    line("\x1e" + to_line({{"title", progress.title},
                           {"fraction", or_null(progress.fraction)},
                           {"details", progress.details}}));
  }
}

void Console::interject(std::string_view text) { show(fmt::format("{}{}\n", erased_bar(), text)); }

void Console::clear() {
  if (std::exchange(has_bar_, false)) show(erased_bar());
}

std::string draw_bar(const Progress& progress, int columns) {
  constexpr int64_t kNarrowest = 8, kWidest = 30;
  if (!progress.fraction) {
    return head_of_line(fmt::format("{}  {}", progress.title, fmt::join(progress.details, "  ")),
                        columns);
  }
  int64_t room = columns - std::ssize(progress.title) - 1;
  if (room < kNarrowest) return head_of_line(progress.title, columns);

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
