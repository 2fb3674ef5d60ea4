#include "step/host_room.h"

#include "base/strings.h"
#include "models/model.h"
#include "runtime/host_memory.h"

namespace octavo {
namespace {

// What compiling takes and keeps, at the least.
constexpr int64_t kCpuCompilerBytes = 200'000'000, kAcceleratorCompilerBytes = 1'000'000'000;

// A block passes through the host as its shares and as a whole, and an export holds all of a loop's
// stacks at once.
int64_t transfer_bytes(const Sharding& sharding) {
  int64_t largest = 0, stacks = 0;
  for (const Block& block : sharding.blocks()) {
    const auto bytes = static_cast<int64_t>(block.whole.bytes());
    largest = std::max(largest, bytes);
    if (block.weights.size() > 1) stacks += bytes;
  }
  return 2 * largest + stacks;
}

// The bytes that each of this host's devices could have, if they took them from the host.
int64_t room_a_device(const Job& job, const Strategy& strategy, int neighbours) {
  HostMemory memory = host_memory();
  memory.available /= neighbours;
  const bool is_cpu = strategy.hardware().platform == "cpu";
  const int devices = strategy.hardware().devices_per_host();
  const int64_t weights =
      bytes_of(weight_shapes(cut_down(job.config, strategy.rows()), DType::kF32));
  // Measured: evaluation's weights, and the holes that arrays leave in the heap.
  const int64_t plugin =
      is_cpu ? kCpuCompilerBytes + devices * weights * 5 / 4 : kAcceleratorCompilerBytes;
  const int64_t beside = plugin + transfer_bytes(strategy.programs().sharding()) +
                         job.sampler.epoch_size() * int64_t{sizeof(int32_t)};
  const int64_t needed = beside + (is_cpu ? devices * strategy.resident_bytes() : 0);
  if (needed > memory.available) {
    throw InputError(
        "the run needs at least {} more of the host's memory, and {} of its {} is free{}\n"
        "end other programs, raise the container's limit, or pass {}--freeze N or a smaller "
        "--model",
        in_bytes(needed), in_bytes(memory.available), in_bytes(memory.total),
        neighbours > 1 ? fmt::format(" for each of {} processes", neighbours) : "",
        is_cpu && devices > 1 ? "--devices 1, " : "");
  }
  return (memory.available - beside) / devices;
}

}  // namespace

void fit_host_memory(const Job& job, Strategy& strategy, Crew& crew) {
  const auto rooms = crew.ask_each([&] { return room_a_device(job, strategy, crew.neighbours()); });
  if (strategy.hardware().platform == "cpu") strategy.limit_memory(std::ranges::min(rooms));
}

Strategy fitted_strategy(const Job& job, const Engine& engine) {
  Strategy strategy(job, engine.hardware());
  fit_host_memory(job, strategy, engine.crew());
  return strategy;
}

}  // namespace octavo
