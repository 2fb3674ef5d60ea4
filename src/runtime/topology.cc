#include "runtime/topology.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/protobuf.h"
#include "base/strings.h"
#include "base/system.h"
#include "runtime/compile_request.h"
#include "runtime/discovery.h"
#include "runtime/kernels.h"
#include "runtime/platform.h"

namespace octavo {
namespace {

// libtpu's name for the slice: the generation, and the chips along each axis.
std::string topology_name(const TpuSlice& slice) {
  std::vector<int> axes{1, 1, 1};
  const size_t dimensions = slice.tpu->dimensions;
  if (slice.chips >= kChipsOnAHost) axes = {2, 2, 1};
  while (axes[0] * axes[1] * axes[2] < slice.chips) {
    *std::min_element(axes.rend() - static_cast<int64_t>(dimensions), axes.rend()) *= 2;
  }
  return fmt::format("{}:{}", slice.tpu->name, fmt::join(axes, "x"));
}

PJRT_NamedValue text_value(std::string_view name, std::string_view text) {
  PJRT_NamedValue value = named_value(name, PJRT_NamedValue_kString, text.size());
  value.string_value = text.data();
  return value;
}

std::vector<PJRT_NamedValue> topology_options(const TpuSlice& slice) {
  static constexpr std::string_view kMegacore = "megacore";  // A chip's cores are one device.
  static constexpr int64_t kOneChip[] = {1, 1, 1};
  std::vector<PJRT_NamedValue> options;
  if (slice.tpu->cores > slice.tpu->devices) {
    options.push_back(text_value("chip_config_name", kMegacore));
  }
  if (slice.chips == 1) {
    options.push_back(named_value("chips_per_host_bounds", PJRT_NamedValue_kInt64List, 3));
    options.back().int64_array_value = kOneChip;
  }
  return options;
}

std::string optimised_module(const Plugin& plugin, PJRT_Executable* executable) {
  Args<PJRT_Program> program;
  Args<PJRT_Executable_OptimizedProgram_Args> args;
  args.executable = executable;
  args.program = &program;
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_OptimizedProgram, args)) {
    // The CUDA plugin 0.7.2 gives it only as the first field of an executable's first field.
    const std::string whole = serialize(plugin, executable).value_or("");
    return std::string(protobuf::Message(whole).message(1).bytes(1));
  }
  std::string bytes(program.code_size, '\0');
  program.code = bytes.data();
  plugin.call(&PJRT_Api::PJRT_Executable_OptimizedProgram, args, "read a compiled program");
  return bytes;
}

double bytes_accessed(const Plugin& plugin, PJRT_Executable* executable) {
  Args<PJRT_Executable_GetCostAnalysis_Args> args;
  args.executable = executable;
  plugin.call(&PJRT_Api::PJRT_Executable_GetCostAnalysis, args, "read a program's cost");
  for (const PJRT_NamedValue& value : std::span(args.properties, args.num_properties)) {
    if (std::string_view(value.name, value.name_size) == "bytes accessed") return value.float_value;
  }
  return 0;
}

}  // namespace

Topology::Topology(const fs::path& libtpu, const TpuSlice& slice, DType precision) {
  // Without the first of these, libtpu queries the cloud's metadata address as it loads. The next
  // answer what it would have asked there.
  ::setenv("TPU_SKIP_MDS_QUERY", "1", /*overwrite=*/1);
  default_environment("TPU_ACCELERATOR_TYPE", "v5litepod-8");
  default_environment("TPU_WORKER_HOSTNAMES", "localhost");
  default_environment("TPU_WORKER_ID", "0");
  // No chip is opened, so another process may hold libtpu's lock.
  default_environment("ALLOW_MULTIPLE_LIBTPU_LOAD", "1");
  plugin_ = &Plugin::load(libtpu);

  create(topology_name(slice), topology_options(slice));
  hardware_ = {.platform = "tpu",
               .kind = std::string(slice.tpu->kind),
               .target = {.replicas = static_cast<int>(device_ids_.size()), .precision = precision},
               .memory = slice.tpu->memory,
               .peak_flops = slice.tpu->peak_flops(precision),
               .hosts = slice.hosts()};
}

Topology::Topology(const fs::path& cuda_plugin, const GpuSet& gpus, const DeviceOptions& options) {
  ::setenv("TPU_SKIP_MDS_QUERY", "1", /*overwrite=*/1);  // --plugin may name libtpu by mistake.
  default_environment("TF_CPP_MIN_LOG_LEVEL", "3");      // It would say that there is no driver.
  const Gpu& gpu = *gpus.gpu;
  const std::string kind(gpu.kind), shape = fmt::format("1x1x{}", gpus.count);
  const DType precision = gpu_precision(options.precision, kind, gpu.capability);
  if (gpu.capability < 7.5 && cuda_version_of(cuda_plugin) == 13) {
    throw InputError("CUDA 13 cannot compile for the {}\ngive --plugin that of jax-cuda12-pjrt",
                     kind);
  }
  compiler_flags_ = compiler_flags("cuda", options);
  if (cuda_version_of(cuda_plugin) == 12) {
    // Plugin 0.7.2 would want to time its products, and prefer the system's assembler to its own.
    compiler_flags_["xla_gpu_autotune_level"] = "0";
    const fs::path tools = nvidia_package(cuda_plugin, "cuda_nvcc");
    if (fs::exists(tools)) compiler_flags_["xla_gpu_cuda_data_dir"] = tools;
  }
  plugin_ = &Plugin::load(cuda_plugin);
  const std::array values{text_value("target_config", gpus.description),
                          text_value("topology", shape)};
  create("", values);
  const bool kernels = options.kernels.value_or(true) && suits_kernels(gpu.capability, precision) &&
                       register_cuda_kernels(*plugin_, gpus.count);
  const double share = gpu_memory_share().value_or(kUsualGpuMemoryShare);
  hardware_ = {.platform = "cuda",
               .kind = kind,
               .target = {gpus.count, kernels, precision, /*is_gpu=*/true},
               .memory = static_cast<int64_t>(share * static_cast<double>(gpus.memory)),
               .peak_flops = gpu.peak_flops(precision),
               .capability = gpu.capability};
}

void Topology::create(const std::string& name, std::span<const PJRT_NamedValue> options) {
  Args<PJRT_TopologyDescription_Create_Args> args;
  args.topology_name = name.data();
  args.topology_name_size = name.size();
  args.create_options = options.data();
  args.num_options = options.size();
  try {
    plugin_->call(&PJRT_Api::PJRT_TopologyDescription_Create, args, "describe the target");
  } catch (const Error& error) {
    throw InputError("{}\n{} may be too old for it: upgrade it with pip", error.what(),
                     plugin_->path().string());
  }
  topology_ = plugin_->own(args.topology, &PJRT_Api::PJRT_TopologyDescription_Destroy,
                           &PJRT_TopologyDescription_Destroy_Args::topology);

  Args<PJRT_TopologyDescription_GetDeviceDescriptions_Args> list;
  list.topology = topology_.get();
  plugin_->call(&PJRT_Api::PJRT_TopologyDescription_GetDeviceDescriptions, list, "list the chips");
  for (size_t i = 0; i < list.num_descriptions; ++i) {
    device_ids_.push_back(device_id(*plugin_, list.descriptions[i]));
  }
}

CompiledOnly Topology::compile(const Program& program) const {
  const CompileRequest request(program, device_ids_, compiler_flags_);
  Args<PJRT_Compile_Args> args;
  args.topology = topology_.get();
  request.fill(args);
  plugin_->call(&PJRT_Api::PJRT_Compile, args, "compile the program '" + program.name + "'");
  const auto executable = plugin_->own(args.executable, &PJRT_Api::PJRT_Executable_Destroy,
                                       &PJRT_Executable_Destroy_Args::executable);
  CompiledOnly compiled{.memory = memory_use(*plugin_, executable.get())};
  const std::string module = optimised_module(*plugin_, executable.get());
  if (hardware_.target.is_gpu) {
    compiled.cost = gpu_cost(module);
  } else {
    compiled.cost = tpu_cost(module, hardware_.target.replicas);
    compiled.cost.bytes_accessed = std::llround(bytes_accessed(*plugin_, executable.get()));
  }
  return compiled;
}

}  // namespace octavo
