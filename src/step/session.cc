#include "step/session.h"

#include <thread>

#include "base/clock.h"
#include "base/hash.h"
#include "base/system.h"
#include "models/model.h"
#include "runtime/launcher.h"

namespace octavo {

Session::Session(const CommonOptions& options, const Events& events, const Join& join)
    : events_(events) {
  events_.begin(Phase::kOpeningDevices);
  devices_ = std::make_shared<Devices>(options.devices, join ? Reach::kAllHosts : Reach::kThisHost);
  hosts_ =
      devices_->hosts().count() > 1 ? join(devices_->hosts()) : std::make_unique<HostGroup>(events);
  hardware_ = hosts_->agree_on_hardware(devices_->hardware());
  check_kernels();
  events_.emit(describe());
  if (const auto flags = environment("LIBTPU_INIT_ARGS"); flags && hardware_.platform == "tpu") {
    events_.note(fmt::format(
        "libtpu takes these flags from LIBTPU_INIT_ARGS, which importing torch_xla also sets: {}",
        trim(*flags)));
  }
  remark_on_hosts(options.devices, join != nullptr);
}

Session::Session(const Session& other, const Events& events)
    : devices_(other.devices_),
      events_(events),
      hosts_(std::make_unique<HostGroup>(events)),
      hardware_(other.hardware_),
      host_share_(other.host_share_),
      programs_(other.programs_) {}

std::vector<Session> Session::divided(int count) const {
  std::vector<Session> shares;
  if (count == 1) {
    shares.emplace_back(*this, events_);
    return shares;
  }
  HostMemory memory = host_memory();
  memory.available /= count;
  for (const std::shared_ptr<const Devices>& devices : devices_->divided(count)) {
    Session& share = shares.emplace_back(*this, events_);
    share.devices_ = devices;
    share.hardware_ = hardware_.share(count);
    share.host_share_ = memory;
    share.programs_ = std::make_shared<Compiled>();
  }
  return shares;
}

event::Devices Session::describe() const {
  return {.platform = hardware_.platform,
          .devices = hardware_.devices(),
          .kind = hardware_.kind,
          .kernels = hardware_.target.kernels,
          .precision = precision_name(hardware_.target.stated_precision()),
          .hosts = hardware_.hosts,
          .cores = core_count()};
}

// GPUs keep their kernels only if every host has them, and finds them right.
void Session::check_kernels() {
  if (!hardware_.target.is_gpu) return;
  bool& kernels = hardware_.target.kernels;
  std::string fault;
  const auto ask = [&](const std::function<Json()>& question) {
    for (const Json& answer : hosts_->ask_each(question)) {
      kernels = kernels && answer.at(0).get<bool>();
      if (fault.empty()) fault = answer.at(1);
    }
  };
  ask([&] { return Json{kernels, devices_->why_no_kernels()}; });
  if (kernels) {
    events_.begin(Phase::kTryingKernels);
    ask([&] {
      const std::string found = cuda_kernels_fault(*devices_);
      return Json{found.empty(), found};
    });
  }
  if (!fault.empty()) events_.note("the GPU works without Octavo's kernels: " + fault);
}

void Session::remark_on_hosts(const DeviceOptions& options, bool has_joined) const {
  const std::optional<Launcher> launcher = find_launcher();
  if (!has_joined && expected_hosts(options) > 1) {
    events_.note("only `octavo train` shares its work among hosts; this one works alone");
  }
  const auto present = static_cast<int>(std::thread::hardware_concurrency());
  const int usable = std::min(present, core_quota());
  if (launcher && launcher->may_bind && core_count() * hosts_->neighbours() < usable) {
    events_.note(
        fmt::format("this process is bound to {} of {}; if {} did that, pass it --bind-to none",
                    core_count(), counted(usable, "core"), launcher->name));
  }
}

Session::Pending Session::start(const Program& program) {
  const std::string key = Hash().add(program.text).hex();
  if (programs_->kept.contains(key)) return {key, programs_->kept.at(key)};
  const auto compile = [devices = devices_, program] { return devices->compile(program); };
  return {key, Compilation<Executable>(program.name, hosts_->in_turn(compile), events_)};
}

Executable Session::finish(Pending& pending) {
  auto* compilation = std::get_if<Compilation<Executable>>(&pending.work);
  if (compilation == nullptr) return std::get<Executable>(pending.work);
  const Stopwatch watch;
  Executable executable = hosts_->agree_on_memory([&] { return compilation->finish(); });
  if (programs_->are_kept) programs_->kept[pending.key] = executable;
  if (!executable.was_cached()) {
    ++programs_->compiles;
    programs_->wait_seconds += watch.seconds();
  }
  return executable;
}

Buffer Session::upload_narrowed(const WeightSpec& spec, const Array& weight) const {
  events_.beat();
  return devices_->upload(narrowed(weight, spec.shape(hardware_.target.precision).type));
}

Buffer Session::upload_weight(const WeightSpec& spec, const UsedRows& rows,
                              const WeightValues& values) const {
  return upload_narrowed(spec, read_weight(spec, rows, values));
}

Named<Buffer> Session::upload_weights(const ModelConfig& config, const UsedRows& rows,
                                      const WeightValues& values) const {
  Named<Buffer> buffers;
  for (const WeightSpec& spec : weight_specs(cut_down(config, rows))) {
    const auto read = [&] { return read_weight(spec, rows, values); };
    buffers.add(spec.name, upload_narrowed(spec, hosts_->broadcast(spec.shape(DType::kF32), read)));
  }
  return buffers;
}

Array read_weight(const WeightSpec& spec, const UsedRows& rows, const WeightValues& values) {
  if (spec.is_word_table()) {
    return rows.cut([&](const PieceWriter& write) { values(spec.name, write); });
  }
  return whole_weight(values, spec.name);
}

}  // namespace octavo
