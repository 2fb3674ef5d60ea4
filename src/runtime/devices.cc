#include "runtime/devices.h"

#include <algorithm>

#include "base/system.h"
#include "runtime/client.h"
#include "runtime/compile_cache.h"
#include "runtime/gpus.h"
#include "runtime/kernels.h"
#include "runtime/machine.h"
#include "runtime/pod.h"

namespace octavo {
namespace {

PJRT_Buffer_Type buffer_type(DType type) {
  switch (type) {
    case DType::kBool: return PJRT_Buffer_Type_PRED;
    case DType::kI32: return PJRT_Buffer_Type_S32;
    case DType::kU32: return PJRT_Buffer_Type_U32;
    case DType::kF16: return PJRT_Buffer_Type_F16;
    case DType::kBF16: return PJRT_Buffer_Type_BF16;
    case DType::kF32: return PJRT_Buffer_Type_F32;
    case DType::kF64: return PJRT_Buffer_Type_F64;
  }
  return PJRT_Buffer_Type_INVALID;
}

// GPUs open together with the other hosts', so what would spoil that must be found beforehand.
std::shared_ptr<const Mpi> join_hosts(const Launcher& launcher, bool has_gpus) {
  std::shared_ptr<const Mpi> hosts = Mpi::join(launcher);
  const std::vector<std::string> names = hosts->gather(machine_name());
  const std::string own = machine_id() + environment("CUDA_VISIBLE_DEVICES").value_or("");
  const std::vector<std::string> gpus = hosts->gather(has_gpus ? own : "");
  const auto with = std::ranges::find_if_not(gpus, &std::string::empty) - gpus.begin();
  const auto without = std::ranges::find(gpus, "") - gpus.begin();
  if (std::max(with, without) < hosts->count()) {
    throw InputError(
        "host {} ({}) has no GPU to use, unlike host {} ({})\n"
        "see `octavo devices` there, or pass --platform cpu",
        without, names[without], with, names[with]);
  }
  // srun hides from a task the GPUs of the others, and numbers its own from 0.
  if (const auto sharers = std::ranges::count(gpus, own); sharers > 1 && launcher.name != "srun") {
    throw InputError(
        "{} processes would share the GPUs of {}, where one drives them all\n"
        "start one on each host, with mpirun --map-by ppr:1:node",
        sharers, machine_name());
  }
  return hosts;
}

}  // namespace

Devices::Devices(const DeviceOptions& options, Reach reach) {
  const Platform choice = prepare_platform(options);
  plugin_path_ = fs::absolute(choice.plugin);
  reason_ = choice.reason;
  const bool joins = reach == Reach::kAllHosts && options.hosts != 1;
  const std::optional<Launcher> launcher = joins ? find_launcher() : std::nullopt;
  if (launcher && choice.is_cuda()) mpi_ = join_hosts(*launcher, /*has_gpus=*/true);
  Client client;
  try {
    plugin_ = &Plugin::load(choice.plugin);
    client = open_client(*plugin_, choice, mpi_ ? std::make_shared<KeyValues>(mpi_) : nullptr);
  } catch (const Error& error) {
    if (choice.cpu_devices) throw;
    explain_failure_to_open(options, error);
  }

  if (choice.name != "auto" && choice.name != client.platform) {
    throw InputError("{} is a plugin for {}, not {}\ngive another --plugin, or pass --platform {}",
                     choice.plugin.string(), client.platform, choice.name, client.platform);
  }
  const int present = static_cast<int>(client.devices.size());
  const int wanted = options.count.value_or(present);
  if (wanted > present) throw TooFewDevices(wanted, present, client.platform);
  available_ = choice.cpu_devices ? most_cpu_devices() : present;

  const bool spans_hosts = joins && client.ids.size() > 1;
  if (spans_hosts && !mpi_) {  // On all its devices, since the hosts may disagree on --devices.
    take_devices(client, present, spans_hosts, options);
    hosts_ = std::make_shared<Pod>(*this);
  } else if (launcher) {
    if (!mpi_) mpi_ = join_hosts(*launcher, /*has_gpus=*/false);
    hosts_ = mpi_;
  }
  take_devices(client, wanted, spans_hosts, options);
  if (joins && options.hosts.value_or(hardware_.hosts) != hardware_.hosts) {
    throw InputError(
        "--hosts is {}, but this run has {}\n"
        "start the command on every host of a pod, or under mpirun or srun",
        *options.hosts, hardware_.hosts);
  }
}

// The first `count` of this host, or of every host.
void Devices::take_devices(const Client& client, int count, bool spans_hosts,
                           const DeviceOptions& options) {
  client_ = client.handle;
  devices_.assign(client.devices.begin(), client.devices.begin() + count);
  ids_.clear();
  for (int host = 0; host < std::ssize(client.ids); ++host) {
    if (host == client.host) first_replica_ = ids_.size();
    if (host != client.host && !spans_hosts) continue;
    const std::vector<int>& ids = client.ids[host];
    ids_.insert(ids_.end(), ids.begin(), ids.begin() + std::min<int64_t>(count, std::ssize(ids)));
  }

  hardware_ = describe_hardware(*plugin_, client.platform, devices_, options.precision);
  if (!spans_hosts && count == 8 &&
      (hardware_.kind == "TPU v5 lite" || hardware_.kind == "TPU v6 lite")) {
    // The ring that JAX lays through these chips: 0, 1, 2, 3, 7, 6, 5, 4.
    const auto id_of = [&](PJRT_Device* device) { return device_id(*plugin_, device); };
    std::ranges::sort(devices_, {}, id_of);
    std::reverse(devices_.begin() + 4, devices_.end());
    std::ranges::transform(devices_, ids_.begin(), id_of);
  }
  hardware_.target.replicas = static_cast<int>(ids_.size());
  hardware_.hosts = spans_hosts ? static_cast<int>(client.ids.size()) : hosts_->count();
  hardware_.host = spans_hosts ? client.host : hosts_->index();
  hardware_.sums_on_hosts = !spans_hosts && hardware_.hosts > 1;
  compiler_flags_ = compiler_flags(client.platform, options);
  if (client.platform == "cpu") {
    in_flight_ = std::make_shared<DeviceEvents>();
    if (options.kernels.value_or(true)) offer_cpu_kernels();
  }
  if (options.compile_cache && !hardware_.compiles_together()) {
    cache_ = std::make_shared<CompileCache>(cache_context());
  }
  if (!hardware_.target.is_gpu || options.kernels == false) return;
  if (suits_kernels(hardware_.capability.value_or(0), hardware_.target.precision)) {
    offer_cuda_kernels();
  } else if (options.kernels.has_value()) {
    why_no_kernels_ = "they need compute capability 7.5, and bf16 or fp16";
  }
}

std::vector<std::shared_ptr<const Devices>> Devices::divided(int count) const {
  Devices share = *this;
  share.hardware_ = hardware_.share(count);
  const int64_t size = share.hardware_.target.replicas;
  // A TPU's collectives are compiled for the places of its chips.
  const bool are_alike = size == 1 || hardware_.platform != "tpu";
  std::vector<std::shared_ptr<const Devices>> shares;
  for (int64_t first = 0; first < count * size; first += size) {
    share.devices_.assign(devices_.begin() + first, devices_.begin() + first + size);
    share.ids_.assign(ids_.begin() + first, ids_.begin() + first + size);
    if (in_flight_) share.in_flight_ = std::make_shared<DeviceEvents>();
    if (first == 0 || !are_alike) {
      share.shared_ = std::make_shared<SharedPrograms>();
      share.shared_->ids = share.ids_;
      if (cache_) share.cache_ = std::make_shared<CompileCache>(share.cache_context() + "shared\n");
    }
    shares.push_back(std::make_shared<Devices>(share));
  }
  return shares;
}

void Devices::offer_cpu_kernels() {
  Target& target = hardware_.target;
  target.kernels = target.precision != DType::kF16 && register_cpu_kernels(*plugin_);
  if (!target.kernels || target.precision != DType::kBF16) return;
  target.precision = DType::kF32;
  target.dense_rounds = true;
  hardware_.peak_flops.reset();  // That of fp32.
}

void Devices::offer_cuda_kernels() try {
  if (!register_cuda_kernels(*plugin_, hardware_.target.replicas)) {
    throw Error("its plugin cannot call them");
  }
  prepare_cuda_kernels(plugin_path_, *hardware_.capability, cache_);
  hardware_.target.kernels = true;
} catch (const Error& error) {
  why_no_kernels_ = error.what();
}

Buffer Devices::upload(const Array& array) const { return upload_each({&array, 1}); }

Buffer Devices::upload(std::span<const Array> arrays) const {
  const auto differs = [&](const Array& array) { return array.shape() != arrays[0].shape(); };
  if (arrays.size() == ids_.size()) arrays = arrays.subspan(first_replica_, devices_.size());
  if (arrays.size() != devices_.size() || std::ranges::any_of(arrays, differs)) {
    throw Error("upload: expected {} arrays of one shape", devices_.size());
  }
  return upload_each(arrays);
}

Buffer Devices::sum_over_hosts(const Buffer& own) const {
  std::vector<Array> sums = own.download_each();
  for (Array& array : sums) array = mpi_->sum(array);
  return upload_each(sums);
}

// Takes an array for each device, or one for them all.
Buffer Devices::upload_each(std::span<const Array> arrays) const {
  Buffer buffer;
  buffer.shape_ = arrays[0].shape();
  buffer.replicas_ = std::make_shared<Buffer::Replicas>(*plugin_, devices_.size());
  for (size_t d = 0; d < devices_.size(); ++d) {
    Args<PJRT_Client_BufferFromHostBuffer_Args> args;
    args.client = client_.get();
    args.data = arrays[d % arrays.size()].bytes().data();
    args.type = buffer_type(buffer.shape_.type);
    args.dims = buffer.shape_.dims.data();
    args.num_dims = buffer.shape_.dims.size();
    args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
    args.device = devices_[d];
    plugin_->call(&PJRT_Api::PJRT_Client_BufferFromHostBuffer, args, "copy to a device");
    buffer.replicas_->handles[d] = args.buffer;

    Args<PJRT_Event_Destroy_Args> copied;  // Of no use, since the call has made its copy.
    copied.event = args.done_with_host_buffer;
    plugin_->call(&PJRT_Api::PJRT_Event_Destroy, copied, "copy to a device");
  }
  return buffer;
}

}  // namespace octavo
