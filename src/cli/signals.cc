#include "cli/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/strings.h"
#include "base/system.h"
#include "cli/output.h"
#include "report/console.h"

namespace octavo {
namespace {

using Clock = std::chrono::steady_clock;

// Handlers may use only atomics and a few system calls.
std::atomic<Events*> stoppable = nullptr;
std::atomic<bool> has_started = false, has_company = false, heeds_hang_up = false;
std::atomic<Clock::time_point> first_ctrl_c;
std::atomic<const char*> last_words = "";

// On a line of its own, since a bar may be showing.
void say(std::initializer_list<const char*> parts) {
  const auto put = [](const char* text) {
    return ::write(STDERR_FILENO, text, std::strlen(text)) >= 0;
  };
  const int error = errno;
  put(bar_eraser());
  for (const char* part : parts) put(part);
  put("\n");
  errno = error;
}

void on_stop(int signal) {
  if (!has_started && !has_company) {
    say({kStoppedBeforeTraining});
    std::_Exit(kStopped);
  }
  stoppable.load()->request_stop();
  // A launcher also sends this when one of the others has died, and then none can be saved.
  const char* words =
      has_company ? "asking all hosts to stop with a checkpoint" : "stopping with a checkpoint";
  if (signal != SIGINT) return say({words});
  // `timeout` and its like send one signal twice: to the process, and to its group.
  constexpr std::chrono::milliseconds kEcho(20);
  Clock::time_point first;
  if (first_ctrl_c.compare_exchange_strong(first, Clock::now())) {
    say({words, "; Ctrl-C again exits at once"});
  } else if (Clock::now() - first > kEcho) {
    AtomicFile::abandon_all();
    std::_Exit(kCutShort);
  }
}

void on_interrupt(int signal) {
  AtomicFile::abandon_all();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

// Of threads that fail at once, the first speaks, and the others give it time to.
[[noreturn]] void die(const char* how) {
  static std::atomic<bool> is_dying = false;
  if (is_dying.exchange(true)) {
    ::sleep(5);
  } else {
    AtomicFile::abandon_all();
    say({"error: ", how, " while ", last_words});
  }
  std::_Exit(kFailed);
}

void on_crash(int signal) { die(signal == SIGABRT ? "aborted" : "crashed"); }

void on_exit_call() {
  if (*last_words != '\0') die("a library ended the process");
}

void install(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

void end_with_parent() {
  const auto parent = parse_number(environment("OCTAVO_PARENT").value_or(""));
  if (!parent) return;
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != static_cast<pid_t>(*parent)) {
    fail("the process in OCTAVO_PARENT has ended", kFailed);
  }
}

void stop_at_signals(Events& events) {
  events.observe([](const Event& event) {
    if (const auto* devices = event.as<event::Devices>()) has_company = devices->hosts > 1;
    if (event.is<event::Start>()) has_started = true;
  });
  heeds_hang_up = std::signal(SIGHUP, SIG_IGN) != SIG_IGN;  // As it is under nohup.
  stoppable = &events;
  reclaim_signals();
}

void set_last_words(std::string_view situation) {
  // Two, so that a handler never reads the one that is being written.
  static std::array<std::array<char, 2048>, 2> texts;
  // Again and ever more rarely, so that `exit` calls it before it destroys the statics that were
  // made since, which other threads may still be using.
  static uint64_t calls = 0;
  if (std::has_single_bit(++calls)) static_cast<void>(std::atexit(on_exit_call));
  auto& spare = texts[last_words == texts[0].data() ? 1 : 0];
  spare[situation.copy(spare.data(), spare.size() - 1)] = '\0';
  last_words = spare.data();
}

void reclaim_signals() {
#ifndef __SANITIZE_ADDRESS__  // Its own report says more.
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) install(signal, on_crash);
#endif
  install(SIGABRT, on_crash);
  if (stoppable == nullptr) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      if (std::signal(signal, on_interrupt) == SIG_IGN) install(signal, SIG_IGN);
    }
    return;
  }
  // mpirun passes SIGUSR1 on, whereas at the others it soon kills.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) install(signal, on_stop);
  install(SIGHUP, heeds_hang_up ? on_stop : SIG_IGN);
  // The write then fails, and its caller decides what that means.
  for (const int signal : {SIGPIPE, SIGXFSZ}) install(signal, SIG_IGN);
}

}  // namespace octavo
