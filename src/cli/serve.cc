// The program's side of Python's octavo.Model. Standard input is a socket, on which each call
// arrives as a socket of its own. The caller writes its rows there as a JSON array, and reads one
// JSON object back. So callers need no lock, and one that is interrupted only closes its socket.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "cli/commands.h"
#include "cli/watchdog.h"
#include "predict/loaded_model.h"
#include "runtime/hardware.h"

namespace octavo {
namespace {

// Waits at most so long, or for -1 until it has.
bool has_hung_up(int socket, int milliseconds) {
  pollfd watched{.fd = socket};
  return ::poll(&watched, 1, milliseconds) > 0;
}

// At once, and even within a compile. The signal of a parent's death would not do: it comes when
// the thread that has started this program ends.
void end_with_last_caller() {
  std::thread([] {
    while (!has_hung_up(STDIN_FILENO, -1)) continue;
    AtomicFile::abandon_all();
    std::_Exit(kDone);
  }).detach();
}

std::optional<int> next_call() {
  char byte = 0;
  iovec payload{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  if (TEMP_FAILURE_RETRY(::recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC)) <= 0 ||
      CMSG_FIRSTHDR(&message) == nullptr) {
    return std::nullopt;
  }
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof socket);
  return socket;
}

Json answer(const LoadedModel& model, const File& call, std::optional<double> timeout) try {
  Events events;
  events.observe([&](const Event& event) {
    if (event.is<event::Reading, event::Predicting, event::Waiting>() &&
        has_hung_up(call.descriptor(), 0)) {
      throw Interrupted();
    }
  });
  std::string text;
  read_in_blocks(call.descriptor(), call.path(), [&](std::string_view block) { text += block; });
  const Json rows = parse_json(text);
  if (rows.is_discarded()) throw InputError("a cell is nested too deeply\nleave its column out");
  const Watchdog watchdog(events, timeout);
  return {{"rows", model.predict(rows, events)}};
} catch (const OutOfDeviceMemory& error) {
  return {{"error", error.what() + std::string(kCureForMemory)}, {"is_input", false}};
} catch (const std::exception& error) {
  return {{"error", error.what()},
          {"is_input", dynamic_cast<const InputError*>(&error) != nullptr}};
}

// Unless the caller has gone.
void reply(const File& call, std::string_view text) {
  for (ssize_t sent = 0; !text.empty(); text.remove_prefix(sent)) {
    sent = TEMP_FAILURE_RETRY(::send(call.descriptor(), text.data(), text.size(), MSG_NOSIGNAL));
    if (sent < 0) return;
  }
  ::shutdown(call.descriptor(), SHUT_WR);  // A fork of the caller may hold this end too.
}

}  // namespace

void serve(const InferenceOptions& options, Events& events) {
  end_with_last_caller();
  std::optional<Watchdog> watchdog(std::in_place, events, options.step_timeout);
  const LoadedModel model(options, events);
  watchdog.reset();
  while (const std::optional<int> socket = next_call()) {
    const File call(*socket, "a call");
    reply(call, to_line(answer(model, call, options.step_timeout)));
  }
}

}  // namespace octavo
