// The devices that one process drives, the arrays on them, and the programs that they run.
// Buffers and executables must not outlive their Devices.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/file.h"
#include "graph/program.h"
#include "runtime/device_options.h"
#include "runtime/hardware.h"
#include "runtime/hosts.h"

struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_Event;
struct PJRT_LoadedExecutable;

namespace octavo {

class CompileCache;
class Mpi;
class Plugin;
struct Client;
struct SharedPrograms;

// The end of a program, on each device.
using DeviceEvents = std::vector<std::shared_ptr<PJRT_Event>>;

// An array of one shape on each of this host's devices. Copies share the memory.
class Buffer {
 public:
  const Shape& shape() const { return shape_; }

  // Whether the program that computes it has finished.
  bool is_ready() const;

  // Waits for that program, and copies one device's array to the host.
  Array download(int device = 0) const;
  std::vector<Array> download_each() const;

 private:
  friend class Devices;
  friend class Executable;

  // The plugin's handles. A step makes thousands, so they have one owner and not one each.
  struct Replicas {
    Replicas(const Plugin& plugin, size_t count) : plugin(plugin), handles(count) {}
    Replicas(const Replicas&) = delete;
    Replicas& operator=(const Replicas&) = delete;
    ~Replicas();

    const Plugin& plugin;
    std::vector<PJRT_Buffer*> handles;
  };

  Shape shape_;
  std::shared_ptr<Replicas> replicas_;
  std::shared_ptr<const DeviceEvents> made_;  // A program's errors arrive through these.
};

using Buffers = std::vector<Buffer>;

class Executable {
 public:
  // Starts the program on all devices, and returns without waiting for its results. Inputs that the
  // program declares as donated must not be used again.
  Buffers operator()(const Buffers& inputs) const;

  // All zeros if the plugin cannot tell.
  MemoryUse memory_use() const { return memory_use_; }
  // Hosts must plan alike, so all take the figures of the one that needs most.
  void assume(const MemoryUse& use) { memory_use_ = use; }
  // Whether it came from the compile cache.
  bool was_cached() const { return was_cached_; }

 private:
  friend class Devices;

  const Plugin* plugin_ = nullptr;
  std::shared_ptr<PJRT_LoadedExecutable> handle_;
  Program program_;                  // Without its text.
  std::vector<int> replica_of_row_;  // The plugin takes the devices in an order of its own.
  MemoryUse memory_use_;
  bool was_cached_ = false;
  std::shared_ptr<DeviceEvents> in_flight_;  // See Devices.
};

class TooFewDevices : public InputError {
 public:
  TooFewDevices(int wanted, int available, std::string_view platform)
      : InputError(
            "--devices {} is more than the {} that the {} platform has here\npass --devices {}",
            wanted, available, platform, available) {}
};

// Whether to join the other hosts of a pod or a launcher, if there are any.
enum class Reach { kThisHost, kAllHosts };

class Devices {
 public:
  explicit Devices(const DeviceOptions& options, Reach reach = Reach::kThisHost);

  const Hosts& hosts() const { return *hosts_; }
  // On this host.
  int count() const { return static_cast<int>(devices_.size()); }
  int available() const { return available_; }
  const Hardware& hardware() const { return hardware_; }
  const fs::path& plugin_path() const { return plugin_path_; }
  // Why that plugin was chosen.
  const std::string& reason() const { return reason_; }
  // What keeps a GPU from the kernels that were asked for, if anything does.
  const std::string& why_no_kernels() const { return why_no_kernels_; }

  // Equal shares of a single host's devices. Each runs programs while the others do, and what one
  // has compiled, the others only load. Devices that are left over are in none.
  std::vector<std::shared_ptr<const Devices>> divided(int count) const;

  // Other threads may use the devices meanwhile, and compile too. May throw OutOfDeviceMemory.
  Executable compile(const Program& program) const;

  // The same array on every device.
  Buffer upload(const Array& array) const;
  // An array for each of this host's devices, or for each replica on any host.
  Buffer upload(std::span<const Array> arrays) const;

  // Where hardware().sums_on_hosts: on each device, the sum over that device of every host.
  Buffer sum_over_hosts(const Buffer& own) const;

 private:
  void take_devices(const Client& client, int count, bool spans_hosts,
                    const DeviceOptions& options);
  void offer_cpu_kernels();
  void offer_cuda_kernels();
  Buffer upload_each(std::span<const Array> arrays) const;
  std::string cache_context() const;

  const Plugin* plugin_ = nullptr;
  fs::path plugin_path_;
  std::string reason_, why_no_kernels_;
  std::shared_ptr<PJRT_Client> client_;
  std::vector<PJRT_Device*> devices_;  // This host's, which run the replicas from first_replica_.
  size_t first_replica_ = 0;
  std::vector<int> ids_;  // Of every replica.
  std::shared_ptr<const Hosts> hosts_ = std::make_shared<Hosts>();
  std::shared_ptr<const Mpi> mpi_;  // The same, if a launcher has started them.
  int available_ = 0;
  Hardware hardware_;
  std::map<std::string, std::string> compiler_flags_;
  std::shared_ptr<const CompileCache> cache_;  // Null if it is off.
  std::shared_ptr<SharedPrograms> shared_;     // Among shares that can load each other's.
  // On the CPU, the last program started, which must end before the next starts. Two at once would
  // take twice the temporary memory, and their collectives could deadlock the plugin's threads.
  std::shared_ptr<DeviceEvents> in_flight_;
};

}  // namespace octavo
