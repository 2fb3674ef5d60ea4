#include "runtime/plugin.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/strings.h"

namespace octavo {
namespace {

// libtpu gives the totals, then a blank line, then pages that list every allocation.
std::string opening_lines(std::string_view message) {
  constexpr size_t kMostLines = 3;
  message = trim(message);
  std::vector<std::string> lines = split_at(message.substr(0, message.find("\n\n")), "\n");
  lines.resize(std::min(lines.size(), kMostLines));
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace

const Plugin& Plugin::load(const fs::path& path) {
  static std::mutex mutex;
  static std::map<fs::path, Plugin> loaded;
  const std::scoped_lock lock(mutex);
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  if (!loaded.contains(file)) loaded.emplace(file, Plugin(file));
  return loaded.at(file);
}

Plugin::Plugin(const fs::path& path) : path_(path) {
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? ::dlsym(library, "GetPjrtApi") : nullptr;
  if (entry == nullptr) {
    throw InputError("cannot load the plugin: {}\ngive --plugin the .so file of a PJRT plugin",
                     ::dlerror());
  }
  api_ = reinterpret_cast<const PJRT_Api* (*)()>(entry)();
  if (api_->pjrt_api_version.major_version != PJRT_API_MAJOR) {
    throw InputError("{} has PJRT version {}, not {}\ninstall an older release of the plugin",
                     path.string(), api_->pjrt_api_version.major_version, PJRT_API_MAJOR);
  }
  Args<PJRT_Plugin_Initialize_Args> args;
  call(&PJRT_Api::PJRT_Plugin_Initialize, args, "start the plugin");
}

std::shared_ptr<PJRT_Event> Plugin::own(PJRT_Event* event) const {
  return own(event, &PJRT_Api::PJRT_Event_Destroy, &PJRT_Event_Destroy_Args::event);
}

void Plugin::await(const std::shared_ptr<PJRT_Event>& event, std::string_view action) const {
  Args<PJRT_Event_Await_Args> args;
  args.event = event.get();
  call(&PJRT_Api::PJRT_Event_Await, args, action);
}

void Plugin::check(PJRT_Error* error, std::string_view action) const {
  const std::optional<Failure> failure = take(error);
  if (!failure) return;
  if (failure->code == PJRT_Error_Code_RESOURCE_EXHAUSTED) {
    throw OutOfDeviceMemory("cannot {}: {}", action, opening_lines(failure->message));
  }
  throw Error("cannot {}: {}", action, failure->message);
}

void Plugin::refuse_as_old(std::string_view action) const {
  throw Error("cannot {}: {} is too old\ninstall a newer release of it", action, path_.string());
}

std::optional<Plugin::Failure> Plugin::take(PJRT_Error* error) const {
  if (error == nullptr) return std::nullopt;
  Args<PJRT_Error_GetCode_Args> code;
  code.error = error;
  try_call(&PJRT_Api::PJRT_Error_GetCode, code);
  Args<PJRT_Error_Message_Args> read;
  read.error = error;
  api_->PJRT_Error_Message(&read);
  Failure failure{code.code, {read.message, read.message_size}};
  Args<PJRT_Error_Destroy_Args> destroy;
  destroy.error = error;
  api_->PJRT_Error_Destroy(&destroy);
  return failure;
}

MemoryUse memory_use(const Plugin& plugin, PJRT_Executable* executable) {
  Args<PJRT_Executable_GetCompiledMemoryStats_Args> args;
  args.executable = executable;
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_GetCompiledMemoryStats, args)) return {};
  return {.inputs = args.argument_size_in_bytes,
          .outputs = args.output_size_in_bytes,
          .donated = args.alias_size_in_bytes,
          .temporary = args.temp_size_in_bytes};
}

std::optional<std::string> serialize(const Plugin& plugin, PJRT_Executable* executable) {
  Args<PJRT_Executable_Serialize_Args> args;
  args.executable = executable;
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_Serialize, args)) return std::nullopt;
  std::string bytes(args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_executable_deleter(args.serialized_executable);
  return bytes;
}

int device_id(const Plugin& plugin, PJRT_DeviceDescription* device) {
  Args<PJRT_DeviceDescription_Id_Args> args;
  args.device_description = device;
  plugin.call(&PJRT_Api::PJRT_DeviceDescription_Id, args, "read a device's id");
  return args.id;
}

}  // namespace octavo

#ifdef __SANITIZE_ADDRESS__
// The CPU plugin's compiler leaks a few bytes for each scatter. Any other leak is still reported.
extern "C" const char* __lsan_default_suppressions() { return "leak:xla::IndexingMap"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif
