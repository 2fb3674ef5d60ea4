// This plugin's own errors, which mingle with the CPU plugin's, and the events that end in them.
#include <map>
#include <memory>
#include <mutex>

#include "fake.h"

namespace fake {
namespace {

// The failure that goes with each of some handles.
class Failures {
 public:
  void add(const void* handle, std::unique_ptr<Failure> failure) {
    const std::scoped_lock lock(mutex_);
    failures_[handle] = std::move(failure);
  }
  const Failure* find(const void* handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = failures_.find(handle);
    return found != failures_.end() ? found->second.get() : nullptr;
  }
  bool remove(const void* handle) {
    const std::scoped_lock lock(mutex_);
    return failures_.erase(handle) > 0;
  }

 private:
  std::mutex mutex_;
  std::map<const void*, std::unique_ptr<Failure>> failures_;
};

Failures& failures() {
  static Failures& all = *new Failures;  // A static object's handles may be released after main.
  return all;
}

void destroy_error(PJRT_Error_Destroy_Args* args) {
  if (!failures().remove(args->error)) cpu().PJRT_Error_Destroy(args);
}

void error_message(PJRT_Error_Message_Args* args) {
  const Failure* failure = failures().find(args->error);
  if (failure == nullptr) return cpu().PJRT_Error_Message(args);
  args->message = failure->message.data();
  args->message_size = failure->message.size();
}

PJRT_Error* error_code(PJRT_Error_GetCode_Args* args) {
  const Failure* failure = failures().find(args->error);
  if (failure == nullptr) return cpu().PJRT_Error_GetCode(args);
  args->code = failure->code;
  return nullptr;
}

PJRT_Error* await_event(PJRT_Event_Await_Args* args) {
  if (PJRT_Error* real = cpu().PJRT_Event_Await(args)) return real;
  const Failure* failure = failures().find(args->event);
  if (failure != nullptr && failure->never_arrives) hang();
  return failure != nullptr ? error(*failure) : nullptr;
}

PJRT_Error* is_event_ready(PJRT_Event_IsReady_Args* args) {
  if (PJRT_Error* real = cpu().PJRT_Event_IsReady(args)) return real;
  const Failure* failure = failures().find(args->event);
  if (failure != nullptr && failure->never_arrives) args->is_ready = false;
  return nullptr;
}

PJRT_Error* event_error(PJRT_Event_Error_Args* args) {
  auto ready = sized<PJRT_Event_IsReady_Args>({.event = args->event});
  if (cpu().PJRT_Event_IsReady(&ready) != nullptr || !ready.is_ready) std::abort();
  auto await = sized<PJRT_Event_Await_Args>({.event = args->event});
  return await_event(&await);
}

PJRT_Error* destroy_event(PJRT_Event_Destroy_Args* args) {
  failures().remove(args->event);
  return cpu().PJRT_Event_Destroy(args);
}

}  // namespace

PJRT_Error* error(const Failure& failure) {
  auto copy = std::make_unique<Failure>(failure);
  auto* handle = reinterpret_cast<PJRT_Error*>(copy.get());
  failures().add(handle, std::move(copy));
  return handle;
}

void doom(PJRT_Event* event, const Failure& failure) {
  failures().add(event, std::make_unique<Failure>(failure));
}

void replace_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = destroy_error;
  api.PJRT_Error_Message = error_message;
  api.PJRT_Error_GetCode = error_code;
  api.PJRT_Event_Await = await_event;
  api.PJRT_Event_IsReady = is_event_ready;
  api.PJRT_Event_Error = event_error;
  api.PJRT_Event_Destroy = destroy_event;
  api.PJRT_Event_OnReady = nullptr;  // The CPU plugin's would miss a doomed event's failure.
}

}  // namespace fake
