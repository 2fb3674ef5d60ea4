// Compiling programs, or reloading them from the cache.
#include <algorithm>

#include "base/hash.h"
#include "base/system.h"
#include "runtime/client.h"
#include "runtime/compile_cache.h"
#include "runtime/compile_request.h"
#include "runtime/devices.h"
#include "runtime/machine.h"

namespace octavo {
namespace {

using Loaded = std::shared_ptr<PJRT_LoadedExecutable>;

Loaded own_loaded(const Plugin& plugin, PJRT_LoadedExecutable* executable) {
  return plugin.own(executable, &PJRT_Api::PJRT_LoadedExecutable_Destroy,
                    &PJRT_LoadedExecutable_Destroy_Args::executable);
}

Loaded compile_afresh(const Plugin& plugin, PJRT_Client* client, const CompileRequest& request,
                      const std::string& name) {
  Args<PJRT_Client_Compile_Args> args;
  args.client = client;
  request.fill(args);
  plugin.call(&PJRT_Api::PJRT_Client_Compile, args, "compile the program '" + name + "'");
  return own_loaded(plugin, args.executable);
}

std::vector<int> ids_of_rows(const Plugin& plugin, const Loaded& loaded) {
  Args<PJRT_LoadedExecutable_AddressableDevices_Args> args;
  args.executable = loaded.get();
  plugin.call(&PJRT_Api::PJRT_LoadedExecutable_AddressableDevices, args, "inspect a program");
  std::vector<int> ids;
  for (PJRT_Device* device : std::span(args.addressable_devices, args.num_addressable_devices)) {
    ids.push_back(device_id(plugin, device));
  }
  return ids;
}

// Null if the plugin will not take it back, or not onto the devices `ids`. With `options`, it may
// have been compiled for others.
Loaded reload(const Plugin& plugin, PJRT_Client* client, const std::string& serialized,
              std::span<const int> ids, std::string_view options) {
  Args<PJRT_Executable_DeserializeAndLoad_Args> args;
  args.client = client;
  args.serialized_executable = serialized.data();
  args.serialized_executable_size = serialized.size();
  args.overridden_serialized_compile_options = options.data();
  args.overridden_serialized_compile_options_size = options.size();
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_DeserializeAndLoad, args)) return nullptr;
  const Loaded loaded = own_loaded(plugin, args.loaded_executable);
  return std::ranges::is_permutation(ids_of_rows(plugin, loaded), ids) ? loaded : nullptr;
}

std::shared_ptr<PJRT_Executable> inspect(const Plugin& plugin, const Loaded& loaded) {
  Args<PJRT_LoadedExecutable_GetExecutable_Args> args;
  args.loaded_executable = loaded.get();
  plugin.call(&PJRT_Api::PJRT_LoadedExecutable_GetExecutable, args, "inspect a program");
  return plugin.own(args.executable, &PJRT_Api::PJRT_Executable_Destroy,
                    &PJRT_Executable_Destroy_Args::executable);
}

std::vector<int> replicas_of_rows(const Plugin& plugin, const Loaded& loaded,
                                  std::span<const int> ids) {
  std::vector<int> rows = ids_of_rows(plugin, loaded);
  if (!std::ranges::is_permutation(rows, ids)) {
    throw Error("the plugin put a program on the devices {}, not {}", fmt::join(rows, " "),
                fmt::join(ids, " "));
  }
  for (int& row : rows) row = static_cast<int>(std::ranges::find(ids, row) - ids.begin());
  return rows;
}

}  // namespace

// Everything but the program and its options that may change what the compiler makes.
std::string Devices::cache_context() const {
  Args<PJRT_Client_PlatformVersion_Args> version;
  version.client = client_.get();
  plugin_->try_call(&PJRT_Api::PJRT_Client_PlatformVersion, version);
  std::string context =
      fmt::format("{}\n{} bytes, changed at {}\n{}\n{} {}\n{}\n{} cores\n",
                  fs::canonical(plugin_path_).string(), fs::file_size(plugin_path_),
                  fs::last_write_time(plugin_path_).time_since_epoch().count(),
                  std::string_view(version.platform_version, version.platform_version_size),
                  hardware_.kind, fmt::join(ids_, " "), instruction_set(), core_count());
  if (hardware_.platform != "cpu") context += fmt::format("{}\n", hardware_.memory.value_or(0));
  for (const char* name : {"XLA_FLAGS", "LIBTPU_INIT_ARGS", "PJRT_NPROC"}) {
    context += fmt::format("{}={}\n", name, environment(name).value_or(""));
  }
  return context;
}

Executable Devices::compile(const Program& program) const {
  const CompileRequest request(program, ids_, compiler_flags_);
  const std::string options =
      CompileRequest({}, shared_ ? shared_->ids : ids_, compiler_flags_).options();
  const std::string key = cache_ ? cache_->key(program.text, options) : "";
  const std::span own_ids = std::span(ids_).subspan(first_replica_, devices_.size());

  // The first share to ask for a program holds the others up until it has an entry for them.
  SharedPrograms::Program unshared;
  SharedPrograms::Program& known = shared_ ? (*shared_)[Hash().add(program.text).hex()] : unshared;
  std::unique_lock turn(known.turn);
  if (auto stored = cache_ && !known.entry ? cache_->read(key) : std::nullopt) {
    known.entry = std::make_shared<CompileCache::Entry>(*std::move(stored));
  }

  Executable result;
  if (const auto entry = known.entry) {
    turn.unlock();
    if (entry->is_refusal) {
      throw OutOfDeviceMemory("{}\nan earlier compile found that; --compile-cache off tries again",
                              entry->bytes);
    }
    result.handle_ = reload(*plugin_, client_.get(), entry->bytes, own_ids,
                            shared_ ? request.options() : std::string_view());
    result.memory_use_ = entry->memory_use;
    result.was_cached_ = result.handle_ != nullptr;
  }

  if (!result.was_cached_) {
    try {
      result.handle_ = compile_afresh(*plugin_, client_.get(), request, program.name);
    } catch (const OutOfDeviceMemory& refusal) {
      // A GPU's compiler tries kernels out on the device, where a shortage may pass.
      if (cache_ && hardware_.platform == "tpu") {
        cache_->write(key, {.is_refusal = true, .bytes = refusal.what()});
      }
      throw;
    }
    const auto executable = inspect(*plugin_, result.handle_);
    result.memory_use_ = memory_use(*plugin_, executable.get());
    if (auto bytes = cache_ || shared_ ? serialize(*plugin_, executable.get()) : std::nullopt) {
      const auto entry = std::make_shared<CompileCache::Entry>(
          CompileCache::Entry{.memory_use = result.memory_use_, .bytes = *std::move(bytes)});
      if (cache_) cache_->write(key, *entry);
      if (turn) known.entry = entry;
    }
  }

  result.plugin_ = plugin_;
  result.program_ = {.name = program.name, .inputs = program.inputs, .outputs = program.outputs};
  result.replica_of_row_ = replicas_of_rows(*plugin_, result.handle_, own_ids);
  result.in_flight_ = in_flight_;
  return result;
}

}  // namespace octavo
