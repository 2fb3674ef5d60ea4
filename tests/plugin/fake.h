// A PJRT plugin for tests. It runs programs on the CPU plugin, and behaves as a TPU does where the
// two differ. The environment changes it:
//
//   FAKE_TPU_DEVICES=N       has so many on a host, and 8 otherwise; at most 8 on all hosts
//   FAKE_TPU_POD=FOLDER      it is one of a pod's hosts, which meet in this empty folder
//   FAKE_TPU_HOST=I/N        and which of them, from 0
//   FAKE_TPU_MEMORY=BYTES    of each device; a program that needs more does not compile
//   FAKE_TPU_FAIL_AT=N       the Nth Execute and all after it fail, but only in an event. On one
//                            host, a run tries a step before its first
//   FAKE_TPU_FAIL_WITH=HOW   `oom`: for want of memory; `hang`: one device never ends; `lone`: one
//                            fails, and the others never end; `abort`, `segfault` or `exit`;
//                            `sigterm`: none fails, but the process gets that signal; `oom-once`;
//                            `hang-once`
//   FAKE_TPU_STUCK=WHERE     a model's `compile`, a large `download` or the `close` never ends
//   FAKE_TPU_SECONDS=X       each Execute puts $OCTAVO_CLOCK forward so far
//   FAKE_TPU_RECORD=FOLDER   it writes each program there, and compiles none for an absent slice
//   FAKE_TPU_CHATTY=1        it tells standard output what it does, as NCCL may
//   FAKE_TPU_BROKEN=1        the devices do not open
//   FAKE_TPU_WRONG=1         it computes a sine in place of each tanh
//   FAKE_TPU_LACKS=HOW       its optional functions are `absent` or `unimplemented`
//   FAKE_TPU_PINNED=1        a stored program loads onto the devices that it was compiled for
//   FAKE_TPU_GPU=NAME        it is the CUDA plugin, with GPUs of this name
//   FAKE_TPU_CAPABILITY=8.0  and this compute capability
//   FAKE_TPU_KERNELS=1       and it can call the GPU's kernels, which need tests/emulator
#pragma once

#include <pjrt_c_api.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

namespace fake {

// The ids of the CPU plugin's devices 0, 1, 2 and so on, as this plugin gives them out.
inline constexpr std::array kIds = {3, 0, 6, 1, 7, 4, 2, 5};

const PJRT_Api& cpu();

inline std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

inline void chat(const std::string& line) {
  if (setting("FAKE_TPU_CHATTY").empty()) return;
  std::puts(line.c_str());
  std::fflush(stdout);
}

[[noreturn]] inline void hang() {
  std::fputs("the test plugin hangs\n", stderr);
  for (;;) ::pause();
}

inline void hang_if_stuck_in(const char* place) {
  if (setting("FAKE_TPU_STUCK") == place) hang();
}

inline int64_t memory_limit() { return std::stoll(setting("FAKE_TPU_MEMORY", "16000000000")); }

template <class Struct>
Struct sized(Struct args) {
  args.struct_size = sizeof args;
  return args;
}

struct Failure {
  PJRT_Error_Code code;
  std::string message;
  bool never_arrives = false;
};

PJRT_Error* error(const Failure& failure);
// Makes one of the CPU plugin's events end in failure.
void doom(PJRT_Event* event, const Failure& failure);

PJRT_Error* open_cpu_devices(int count, PJRT_Client** client);
PJRT_DeviceDescription* description_of(PJRT_Device* device);
PJRT_Error* compile(PJRT_Client_Compile_Args* args);
// Does nothing, and returns false, unless FAKE_TPU_RECORD is set.
bool record(const PJRT_Program& program);

// The hosts, which have the CPU plugin's devices in turn.
struct Peers {
  int own = 0, count = 1;
  PJRT_Client* client = nullptr;
};
Peers& peers();
bool is_own(PJRT_Device* device);
PJRT_Error* execute_across_hosts(PJRT_LoadedExecutable_Execute_Args* args);

// These three throw a Failure.
void try_out_store(const PJRT_Client_Create_Args& client);
void put(const std::string& key, const std::string& value);
std::string get(const std::string& key);

// Each puts its functions in the place of the CPU plugin's.
void replace_errors(PJRT_Api& api);
void replace_client(PJRT_Api& api);
void replace_compiler(PJRT_Api& api);
void replace_execution(PJRT_Api& api);
void replace_topology(PJRT_Api& api);
void offer_custom_calls(PJRT_Api& api);

}  // namespace fake
