#include "runtime/plugin.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/protobuf.h"
#include "base/strings.h"

namespace octavo {
namespace {

using protobuf::field;

// These two write parts of xla.CompileOptionsProto.
std::string option_override(const std::string& name, const std::string& value) {
  constexpr int kOverrides = 7, kKey = 1, kValue = 2, kString = 1;
  return field(kOverrides, field(kKey, name) + field(kValue, field(kString, value)));
}

std::string replica_options(const std::vector<int>& device_ids) {
  constexpr int kBuildOptions = 3;
  constexpr int kOrdinal = 1, kReplicas = 4, kPartitions = 5, kAssignment = 9;
  constexpr int kReplicaCount = 1, kComputationCount = 2, kComputationDevices = 3, kIds = 1;
  std::string ids;
  for (const int id : device_ids) ids += protobuf::varint(id);
  const int64_t replicas = std::ssize(device_ids);
  const std::string assignment = field(kReplicaCount, replicas) + field(kComputationCount, 1) +
                                 field(kComputationDevices, field(kIds, ids));
  return field(kBuildOptions, field(kOrdinal, -1) + field(kReplicas, replicas) +
                                  field(kPartitions, 1) + field(kAssignment, assignment));
}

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

CompileRequest::CompileRequest(const Program& program, const std::vector<int>& device_ids,
                               const std::map<std::string, std::string>& flags)
    : text_(program.text), options_(replica_options(device_ids)) {
  for (const auto& [name, value] : flags) options_ += option_override(name, value);
  constexpr std::string_view kFormat = "mlir";
  program_.code = text_.data();
  program_.code_size = text_.size();
  program_.format = kFormat.data();
  program_.format_size = kFormat.size();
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
