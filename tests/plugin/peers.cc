// The other hosts. GPUs reach them through the client's key-value callbacks, and a pod's hosts
// through files.
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>
#include <thread>
#include <vector>

#include "fake.h"

namespace fake {
namespace {

PJRT_Client_Create_Args store;  // For its callbacks.

// The callbacks' errors are Failures, which go no further than this file.
PJRT_CallbackError make_failure = [](PJRT_Error_Code code, const char* message, size_t size) {
  return reinterpret_cast<PJRT_Error*>(new Failure{code, {message, size}});
};

void throw_if_failed(PJRT_Error* failed) {
  if (failed != nullptr) {
    throw Failure(*std::unique_ptr<Failure>(reinterpret_cast<Failure*>(failed)));
  }
}

template <class Call>
std::string ask(PJRT_Error* (*callback)(Call*), Call call, const std::string& key) {
  call.key = key.data();
  call.key_size = key.size();
  call.callback_error = &make_failure;
  throw_if_failed(callback(&call));
  std::string value(call.value, call.value_size);
  call.value_deleter_callback(call.value);
  return value;
}

std::string get_within(int milliseconds, const std::string& key) {
  return ask(store.kv_get_callback,
             {.timeout_in_ms = milliseconds, .user_arg = store.kv_get_user_arg}, key);
}

std::string try_get(const std::string& key) {
  return ask(store.kv_try_get_callback, {.user_arg = store.kv_try_get_user_arg}, key);
}

void require(bool holds, const std::string& promise) {
  if (!holds) throw Failure{PJRT_Error_Code_INTERNAL, "The store has broken a promise: " + promise};
}

template <class Work>
PJRT_Error_Code failure_of(const Work& work) try {
  work();
  return PJRT_Error_Code_UNKNOWN;
} catch (const Failure& failure) {
  return failure.code;
}

std::filesystem::path file_of(const std::string& key) {
  return setting("FAKE_TPU_POD") + "/" + key;
}

}  // namespace

Peers& peers() {
  static Peers only;
  return only;
}

void put(const std::string& key, const std::string& value) {
  if (store.kv_put_callback == nullptr) {
    std::ofstream(file_of(key + ".tmp")) << value;
    return std::filesystem::rename(file_of(key + ".tmp"), file_of(key));
  }
  PJRT_KeyValuePutCallback_Args call{.key = key.data(),
                                     .key_size = key.size(),
                                     .value = value.data(),
                                     .value_size = value.size(),
                                     .callback_error = &make_failure,
                                     .user_arg = store.kv_put_user_arg};
  throw_if_failed(store.kv_put_callback(&call));
}

std::string get(const std::string& key) {
  if (store.kv_get_callback != nullptr) return get_within(-1, key);
  while (!std::filesystem::exists(file_of(key))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::ostringstream value;
  value << std::ifstream(file_of(key)).rdbuf();
  return value.str();
}

// As the CUDA plugin does, each host gives a large value and waits for all at once.
void try_out_store(const PJRT_Client_Create_Args& client) {
  require(client.kv_put_callback != nullptr && client.kv_get_callback != nullptr &&
              client.kv_try_get_callback != nullptr,
          "it has three callbacks");
  store = client;
  const auto key_of = [](int host) { return std::string("12 \0\xff", 5) + std::to_string(host); };
  const auto value_of = [](int host) { return std::string(1 << 20, static_cast<char>(host)); };
  std::vector<std::future<std::string>> values(peers().count);
  for (int host = 0; host < peers().count; ++host) {
    values[host] = std::async(std::launch::async, get, key_of(host));
  }
  put(key_of(peers().own), value_of(peers().own));
  for (int host = 0; host < peers().count; ++host) {
    require(values[host].get() == value_of(host), "a value arrives as it was put");
    require(try_get(key_of(host)) == value_of(host), "a value stays");
  }
  put("empty", "");
  require(try_get("empty").empty(), "a value may be empty");
  require(failure_of([] { try_get("absent"); }) == PJRT_Error_Code_NOT_FOUND, "a try ends at once");
  require(failure_of([] { get_within(5, "absent"); }) == PJRT_Error_Code_DEADLINE_EXCEEDED,
          "a wait ends in time");
}

}  // namespace fake
