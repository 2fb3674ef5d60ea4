#include "runtime/platform.h"

#include <algorithm>
#include <cstdlib>

#include "base/strings.h"
#include "base/system.h"
#include "runtime/discovery.h"
#include "runtime/machine.h"

namespace octavo {
namespace {

struct Accelerator {
  std::string_view platform;
  Finding (*find)();
  std::optional<fs::path> (*find_plugin)();
  std::string_view plugin;
  std::string_view package;
};

// In order of preference.
constexpr Accelerator kAccelerators[] = {
    {"tpu", find_tpus, find_libtpu, "libtpu", "libtpu"},
    {"cuda", find_gpus, find_cuda_plugin, "the CUDA plugin", "'jax-cuda12-plugin[with-cuda]'"},
};

Platform cpu_platform(std::string reason) {
  if (const auto plugin = find_cpu_plugin()) return {"cpu", *plugin, std::move(reason)};
  throw Error(
      "the CPU plugin is neither in {} nor among Python's packages\n"
      "run `python3 -m pip install xla-cpu-pjrt`, or pass --plugin FILE",
      (home_folder() / "plugins").string());
}

Platform choose_platform(const DeviceOptions& options) {
  if (!options.plugin.empty()) return {options.platform, options.plugin, "--plugin names it"};
  if (options.platform == "cpu") return cpu_platform("--platform cpu asks for it");

  const bool is_open = options.platform == "auto";
  for (const Accelerator& accelerator : kAccelerators) {
    if (!is_open && options.platform != accelerator.platform) continue;
    const Finding found = accelerator.find();
    if (found.count == 0 && is_open) continue;
    if (found.count == 0) {
      throw InputError(
          "--platform {} has nothing to use: this machine has {}\n"
          "attach the accelerator, or leave out --platform to use what is here",
          options.platform, found.words);
    }
    if (const auto plugin = accelerator.find_plugin()) {
      return {std::string(accelerator.platform), *plugin, "this machine has " + found.words};
    }
    throw InputError(
        "this machine has {}, but {} is not installed\n"
        "run `python3 -m pip install {}`, or pass --platform cpu",
        found.words, accelerator.plugin, accelerator.package);
  }
  return cpu_platform("there is no accelerator to use");
}

// Left to itself, the plugin starts a thread for each core that it sees, whatever the quota. And
// each of several devices blocks a thread while it waits in a collective.
void size_cpu_pool(int devices) {
  static const bool is_users_choice = environment("PJRT_NPROC").has_value();
  if (is_users_choice) return;
  const int threads = std::max(devices > 1 ? 2 * devices : 1, core_count());
  ::setenv("PJRT_NPROC", std::to_string(threads).c_str(), /*overwrite=*/1);
}

// The plugin aborts the process if a slow device keeps the others waiting for a minute.
void prepare_cpu_collectives() {
  const std::string flags = environment("XLA_FLAGS").value_or("");
  if (flags.find("xla_cpu_collective_call") == std::string::npos) {
    const std::string patient = flags +
                                " --xla_cpu_collective_call_warn_stuck_timeout_seconds=1800"
                                " --xla_cpu_collective_call_terminate_timeout_seconds=3600";
    ::setenv("XLA_FLAGS", patient.c_str(), /*overwrite=*/1);
  }
}

// JAX's setting. Without it the plugin takes its whole share at the start.
std::optional<bool> gpu_preallocates() {
  const auto text = environment("XLA_PYTHON_CLIENT_PREALLOCATE");
  if (!text) return std::nullopt;
  return ascii_lower(*text) != "false" && *text != "0";
}

}  // namespace

std::optional<float> gpu_memory_share() {
  for (const char* name : {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}) {
    const auto text = environment(name);
    if (!text) continue;
    const double share = parse_number(*text).value_or(0);
    if (share > 0 && share <= 1) return static_cast<float>(share);
    throw InputError("{} is {}\nunset it, or set it to a share such as 0.9", name, quote(*text));
  }
  return std::nullopt;
}

Platform prepare_platform(const DeviceOptions& options) {
  default_environment("TF_CPP_MIN_LOG_LEVEL", "2");  // Plugins log as they start.
  Platform platform = choose_platform(options);
  // libtpu, whatever its file is called, would query the cloud's metadata address as it loads. Only
  // a machine with real chips has reason to.
  if (find_tpus().count == 0 || system_path("/") != "/") {
    ::setenv("TPU_SKIP_MDS_QUERY", "1", /*overwrite=*/1);
  }
  if (platform.plugin.filename() == kCpuPlugin) {
    // One device that uses every core is fastest. More are for runs side by side, and for trying
    // out data parallelism.
    const int devices = options.count.value_or(options.usual_cpu_count);
    if (devices > most_cpu_devices()) throw TooFewDevices(devices, most_cpu_devices(), "cpu");
    size_cpu_pool(devices);
    if (devices > 1) prepare_cpu_collectives();
    platform.cpu_devices = devices;
  }
  if (platform.is_cuda()) {
    platform.gpu_memory_share = gpu_memory_share();
    platform.gpu_preallocates = gpu_preallocates();
  }
  return platform;
}

std::map<std::string, std::string> compiler_flags(std::string_view platform,
                                                  const DeviceOptions& options) {
  // With XNNPACK, the CPU plugin packs a product's right operand once if it is an input, and goes
  // on using that copy while the address stays the same. Weights updated in place would seem
  // frozen. Its successor must go with it, or products in bf16 compile and then fail to run.
  if (platform == "cpu") {
    return {{"xla_cpu_use_xnnpack", "False"}, {"xla_cpu_experimental_ynn_fusion_type", ""}};
  }
  if (platform != "cuda") return {};
  // Products go to cuBLAS. To write and time Triton's forms of them would take most of the compile,
  // and BERT's step is slower with those that win.
  std::map<std::string, std::string> flags{{"xla_gpu_enable_triton_gemm", "False"}};
  // Otherwise a GPU adds in the order that its threads arrive, and picks kernels by timing them.
  if (options.deterministic) flags["xla_gpu_deterministic_ops"] = "True";
  return flags;
}

void explain_failure_to_open(const DeviceOptions& options, const Error& error) {
  const bool is_named = !options.plugin.empty();
  const std::string_view way_out =
      is_named ? "--platform cpu in place of --plugin" : "--platform cpu";
  const bool is_no_plugin = dynamic_cast<const InputError*>(&error) != nullptr;
  if (is_no_plugin) throw InputError("{}, or pass {}", error.what(), way_out);

  // Asked only now, since libtpu can be told to share a host's chips among processes.
  const bool wants_tpu = options.platform != "cuda" && find_tpus().count > 0;
  if (const auto holder = wants_tpu ? tpu_holder() : std::nullopt) {
    throw Error(
        "the TPU is in use by {}\n"
        "end that process, or restart it if it is a notebook, or pass {}\n"
        "JAX and torch_xla keep the TPU, and so does TrainingArguments unless USE_TORCH_XLA=0 is "
        "set before transformers is imported",
        *holder, way_out);
  }
  throw Error("{}\nto run without the accelerator, pass {}", error.what(), way_out);
}

// Each holds its own copy of the model, so there has to be some limit.
int most_cpu_devices() { return std::max(32, core_count()); }

}  // namespace octavo
