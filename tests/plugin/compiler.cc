// Compiling, for permuted ids and within the devices' memory.
#include <algorithm>
#include <atomic>
#include <fstream>
#include <span>
#include <string_view>

#include "fake.h"

namespace fake {
namespace {

uint64_t take_varint(std::span<char>& bytes) {
  uint64_t value = 0;
  for (int shift = 0; !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes = bytes.subspan(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// The bytes of a nested field, in a protobuf whose other fields are whole numbers or bytes.
std::span<char> find_field(std::span<char> message, uint64_t number) {
  constexpr int kBytes = 2;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    const uint64_t value = take_varint(message);
    if ((tag & 7) != kBytes) continue;
    if (tag >> 3 == number) return message.first(value);
    message = message.subspan(value);
  }
  return {};
}

// An override (7) of the option named (1) with a value (2) that is a string (1).
std::string overriding(const std::string& name, const std::string& value) {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  return field(7, field(1, name) + field(2, field(1, value)));
}

std::string options_for_cpu(std::string options) {
  constexpr int kBuildOptions = 3, kAssignment = 9, kComputationDevices = 3, kDeviceIds = 1;
  std::span<char> ids = options;
  for (const int field : {kBuildOptions, kAssignment, kComputationDevices, kDeviceIds}) {
    ids = find_field(ids, field);
  }
  std::string told = "compiling for the devices";
  while (!ids.empty()) {
    char& first_byte = ids.front();
    const int id = static_cast<int>(take_varint(ids));
    const auto* permuted = std::ranges::find(kIds, id);
    if (permuted != kIds.end()) first_byte = static_cast<char>(permuted - kIds.begin());
    told.append(" ").append(std::to_string(id));
  }
  chat(told);

  // runtime/plugin.cc says why.
  return options + overriding("xla_cpu_use_xnnpack", "False") +
         overriding("xla_cpu_experimental_ynn_fusion_type", "");
}

int64_t memory_needed(PJRT_LoadedExecutable* loaded) {
  auto get = sized<PJRT_LoadedExecutable_GetExecutable_Args>({.loaded_executable = loaded});
  cpu().PJRT_LoadedExecutable_GetExecutable(&get);
  auto use = sized<PJRT_Executable_GetCompiledMemoryStats_Args>({.executable = get.executable});
  cpu().PJRT_Executable_GetCompiledMemoryStats(&use);
  auto destroy = sized<PJRT_Executable_Destroy_Args>({.executable = get.executable});
  cpu().PJRT_Executable_Destroy(&destroy);
  return use.argument_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes +
         use.temp_size_in_bytes;
}

Failure does_not_fit(int64_t needed) {
  std::string message =
      "XLA:TPU compile permanent error. Ran out of memory in memory space hbm. Used " +
      std::to_string(needed) + "B of " + std::to_string(memory_limit()) +
      "B hbm.\n\nLargest program allocations in hbm:\n";
  for (int i = 1; i <= 20; ++i) message += "\n  " + std::to_string(i) + ". Allocation: HLO temp\n";
  return {PJRT_Error_Code_RESOURCE_EXHAUSTED, message};
}

// As the CUDA plugin's compilers do, they wait for each other.
bool compiles_with_the_others(std::string_view code) try {
  if (peers().count == 1 || setting("FAKE_TPU_GPU").empty()) return true;
  static std::atomic<int> compiles = 0;
  const std::string key = "compile-" + std::to_string(++compiles) + "-";
  const std::string mark = std::to_string(std::hash<std::string_view>()(code));
  put(key + std::to_string(peers().own), mark);
  return get(key + std::to_string((peers().own + 1) % peers().count)) == mark;
} catch (const Failure&) {
  return false;
}

}  // namespace

bool record(const PJRT_Program& program) {
  const std::string folder = setting("FAKE_TPU_RECORD");
  if (folder.empty()) return false;
  const std::string_view code(program.code, program.code_size);
  std::ofstream(folder + "/" + std::to_string(std::hash<std::string_view>()(code))) << code;
  return true;
}

PJRT_Error* compile(PJRT_Client_Compile_Args* args) {
  const std::string_view code(args->program->code, args->program->code_size);
  if (code.find("dot_general") != code.npos) hang_if_stuck_in("compile");
  if (!compiles_with_the_others(code)) {
    return error({PJRT_Error_Code_INTERNAL, "The hosts are compiling different programs"});
  }
  const std::string_view given(args->compile_options, args->compile_options_size);
  const std::string options = options_for_cpu(std::string(given));
  PJRT_Client_Compile_Args on_cpu = sized(*args);
  on_cpu.compile_options = options.data();
  on_cpu.compile_options_size = options.size();
  std::string text(code);
  for (size_t at = 0;
       !setting("FAKE_TPU_WRONG").empty() && (at = text.find(".tanh", at)) != text.npos;) {
    text.replace(at, 5, ".sine");
  }
  PJRT_Program program = *args->program;
  program.code = text.data();
  on_cpu.program = &program;
  if (PJRT_Error* failed = cpu().PJRT_Client_Compile(&on_cpu)) return failed;

  if (const int64_t needed = memory_needed(on_cpu.executable); needed > memory_limit()) {
    auto destroy = sized<PJRT_LoadedExecutable_Destroy_Args>({.executable = on_cpu.executable});
    cpu().PJRT_LoadedExecutable_Destroy(&destroy);
    return error(does_not_fit(needed));
  }
  args->executable = on_cpu.executable;
  return nullptr;
}

void replace_compiler(PJRT_Api& api) {
  api.PJRT_Client_Compile = [](PJRT_Client_Compile_Args* args) {
    record(*args->program);
    return compile(args);
  };
  api.PJRT_Executable_DeserializeAndLoad = [](PJRT_Executable_DeserializeAndLoad_Args* args) {
    PJRT_Executable_DeserializeAndLoad_Args on_cpu = sized(*args);
    std::string options;
    if (args->overridden_serialized_compile_options_size > 0 &&
        setting("FAKE_TPU_PINNED").empty()) {
      options = options_for_cpu({args->overridden_serialized_compile_options,
                                 args->overridden_serialized_compile_options_size});
    }
    on_cpu.overridden_serialized_compile_options = options.empty() ? nullptr : options.data();
    on_cpu.overridden_serialized_compile_options_size = options.size();
    PJRT_Error* failed = cpu().PJRT_Executable_DeserializeAndLoad(&on_cpu);
    args->loaded_executable = on_cpu.loaded_executable;
    return failed;
  };
}

}  // namespace fake
