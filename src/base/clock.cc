#include "base/clock.h"

#include <chrono>
#include <cstdlib>

#include "base/file.h"

namespace octavo {

double Stopwatch::now() {
  static const char* const stand_in = std::getenv("OCTAVO_CLOCK");
  if (stand_in != nullptr) return static_cast<double>(fs::file_size(stand_in)) / 100;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace octavo
