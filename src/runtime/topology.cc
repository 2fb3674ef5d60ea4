#include "runtime/topology.h"

#include <algorithm>
#include <cstdlib>

#include "base/strings.h"
#include "base/system.h"
#include "runtime/compile_request.h"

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

std::vector<PJRT_NamedValue> topology_options(const TpuSlice& slice) {
  static constexpr std::string_view kMegacore = "megacore";  // A chip's cores are one device.
  static constexpr int64_t kOneChip[] = {1, 1, 1};
  std::vector<PJRT_NamedValue> options;
  if (slice.tpu->cores > slice.tpu->devices) {
    options.push_back(named_value("chip_config_name", PJRT_NamedValue_kString, kMegacore.size()));
    options.back().string_value = kMegacore.data();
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
  plugin.call(&PJRT_Api::PJRT_Executable_OptimizedProgram, args, "size a compiled program");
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

TpuTopology::TpuTopology(const fs::path& libtpu, const TpuSlice& slice, DType precision) {
  // Without the first of these, libtpu queries the cloud's metadata address as it loads. The next
  // answer what it would have asked there.
  ::setenv("TPU_SKIP_MDS_QUERY", "1", /*overwrite=*/1);
  default_environment("TPU_ACCELERATOR_TYPE", "v5litepod-8");
  default_environment("TPU_WORKER_HOSTNAMES", "localhost");
  default_environment("TPU_WORKER_ID", "0");
  // No chip is opened, so another process may hold libtpu's lock.
  default_environment("ALLOW_MULTIPLE_LIBTPU_LOAD", "1");
  plugin_ = &Plugin::load(libtpu);

  const std::string name = topology_name(slice);
  const std::vector<PJRT_NamedValue> options = topology_options(slice);
  Args<PJRT_TopologyDescription_Create_Args> create;
  create.topology_name = name.data();
  create.topology_name_size = name.size();
  create.create_options = options.data();
  create.num_options = options.size();
  try {
    plugin_->call(&PJRT_Api::PJRT_TopologyDescription_Create, create, "describe the TPU " + name);
  } catch (const Error& error) {
    throw InputError("{}\n{} may be too old for it: pip install --upgrade libtpu", error.what(),
                     libtpu.string());
  }
  topology_ = plugin_->own(create.topology, &PJRT_Api::PJRT_TopologyDescription_Destroy,
                           &PJRT_TopologyDescription_Destroy_Args::topology);

  Args<PJRT_TopologyDescription_GetDeviceDescriptions_Args> list;
  list.topology = topology_.get();
  plugin_->call(&PJRT_Api::PJRT_TopologyDescription_GetDeviceDescriptions, list, "list the chips");
  for (size_t i = 0; i < list.num_descriptions; ++i) {
    device_ids_.push_back(device_id(*plugin_, list.descriptions[i]));
  }
  hardware_ = {.platform = "tpu",
               .kind = std::string(slice.tpu->kind),
               .target = {.replicas = static_cast<int>(device_ids_.size()), .precision = precision},
               .memory = slice.tpu->memory,
               .peak_flops = slice.tpu->peak_flops(precision),
               .hosts = slice.hosts()};
}

CompiledForTpu TpuTopology::compile(const Program& program) const {
  const CompileRequest request(program, device_ids_);
  Args<PJRT_Compile_Args> args;
  args.topology = topology_.get();
  request.fill(args);
  plugin_->call(&PJRT_Api::PJRT_Compile, args, "compile the program '" + program.name + "'");
  const auto executable = plugin_->own(args.executable, &PJRT_Api::PJRT_Executable_Destroy,
                                       &PJRT_Executable_Destroy_Args::executable);
  return {.memory = memory_use(*plugin_, executable.get()),
          .cost = hlo_cost(optimised_module(*plugin_, executable.get()), hardware_.target.replicas),
          .bytes_accessed = bytes_accessed(*plugin_, executable.get())};
}

}  // namespace octavo
