// The devices of one command, with the events that tell of their use.
#pragma once

#include "batch/used_rows.h"
#include "job/options.h"
#include "models/config.h"
#include "models/weights.h"
#include "runtime/devices.h"
#include "step/compilation.h"
#include "step/crew.h"

namespace octavo {

class Engine {
 public:
  // Emits `devices`. With a `claim` to lead them, it joins the other hosts, if there are any.
  // `events` must outlive this object.
  Engine(const CommonOptions& options, const Events& events, std::optional<int64_t> claim = {});

  const Devices& devices() const { return *devices_; }
  // The same on every host, but for `host`.
  const Hardware& hardware() const { return hardware_; }
  Crew& crew() const { return *crew_; }
  const Events& events() const { return events_; }

  Compilation<Executable> start(const Program& program);
  // The hosts must be in step.
  Executable finish(Compilation<Executable>& compilation);
  // The programs that were not in the cache, and the time spent waiting for them.
  int compiles() const { return compiles_; }
  double compile_wait_seconds() const { return compile_wait_seconds_; }

  // One of a model's weights as its products read it, whole on every device. The word table is cut
  // down to `rows`.
  Buffer upload_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                       const WeightValues& values) const;
  // All of them. Only the leading host's `values` are read.
  Buffers upload_weights(const ModelConfig& config, const UsedRows& rows,
                         const WeightValues& values) const;

 private:
  void agree_on_hardware();
  void check_kernels();
  void remark_on_hosts(const DeviceOptions& options, bool has_joined) const;
  Buffer upload_narrowed(const WeightSpec& spec, const Array& weight) const;

  std::shared_ptr<const Devices> devices_;  // A compile may outlive this object.
  const Events& events_;
  std::unique_ptr<Crew> crew_;
  Hardware hardware_;
  std::shared_future<void> last_compile_;
  int compiles_ = 0;
  double compile_wait_seconds_ = 0;
};

// The weight at `index` in one piece, and the word table cut down to `rows`.
Array read_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                  const WeightValues& values);

}  // namespace octavo
