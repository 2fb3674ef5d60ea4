#include "cli/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/file.h"
#include "report/console.h"

namespace octavo {
namespace {

int result_descriptor = STDOUT_FILENO;

}  // namespace

Observer until_following(Observer observer) {
  return [observer = std::move(observer)](const Event& event) mutable {
    if (observer) observer(event);
    if (event.is<event::Following>()) observer = nullptr;
  };
}

void reserve_standard_output() {
  static_cast<void>(std::fflush(stdout));
  const int copy = ::fcntl(result_descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (copy < 0) return;
  result_descriptor = copy;
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
}

void print_result(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = ::write(result_descriptor, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) throw Error("cannot write to standard output");
    if (count > 0) rest.remove_prefix(count);
  }
}

void fail(std::string_view text, ExitStatus status) {
  std::string message = "error: ";
  for (const char c : text) message += c == '\n' ? "\n  " : std::string(1, c);
  Console::interject(message);
  AtomicFile::abandon_all();
  std::_Exit(status);
}

}  // namespace octavo
