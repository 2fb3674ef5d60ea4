// The programs through which a pod's hosts talk.
#include "runtime/pod.h"

#include <sched.h>

#include "runtime/topology.h"
#include "support.h"

namespace octavo::test {
namespace {

Array noise_parcel(const Shape& shape, uint64_t seed) {
  Random random(seed);
  std::vector<int32_t> words(shape.elements());
  for (int32_t& word : words) word = static_cast<int32_t>(random.bits());
  return {shape.dims, std::move(words)};
}

bool has_bytes(const Array& array, const Array& expected) {
  return std::ranges::equal(array.bytes(), expected.bytes());
}

TEST(Pod, GatherAndBroadcastKeepEveryBitOnEightCpuDevices) {
  const Devices devices({.platform = "cpu", .count = 8, .compile_cache = false});
  const Target& target = devices.hardware().target;
  for (const Shape& shape : parcel_shapes(target.replicas)) {
    Arrays parcels;
    for (int replica = 0; replica < 8; ++replica) parcels.push_back(noise_parcel(shape, replica));
    const Buffer gathered =
        devices.compile(gather_program(shape, target))({devices.upload(parcels)})[0];
    const Array expected = joined(gathered.shape(), parcels);
    for (const Array& all : gathered.download_each()) EXPECT_TRUE(has_bytes(all, expected));

    Arrays lone(8, Array::zeros(shape));
    lone[5] = parcels[5];
    const Buffer sent =
        devices.compile(broadcast_program(shape, target))({devices.upload(lone)})[0];
    for (const Array& copy : sent.download_each()) EXPECT_TRUE(has_bytes(copy, parcels[5]));
  }
}

// tests/program/test_hosts.py has several hosts, but only small messages.
TEST(Pod, CarriesMessagesOfAnySize) {
  const Pod pod(Devices({.platform = "cpu", .count = 3, .compile_cache = false}));
  const Array noise = noise_parcel({DType::kI32, {15'000'000}}, 1);
  for (const size_t size : {0, 1, 3 * 4096 - 8, 3 * 4096 - 7, 100'001, 60'000'000}) {
    const std::string message(reinterpret_cast<const char*>(noise.bytes().data()), size);
    EXPECT_TRUE(pod.gather(message) == std::vector{message}) << size;
    std::string copy = message;
    pod.broadcast(std::as_writable_bytes(std::span(copy)), 0);
    EXPECT_TRUE(copy == message) << size;
  }
}

// By the real TPU compiler. They are not run.
TEST(Pod, GatherAndBroadcastCompileForPods) {
  if (!fs::exists(OCTAVO_LIBTPU)) GTEST_SKIP() << "libtpu is missing; run scripts/setup.sh tpu";
  static_cast<void>(::unshare(CLONE_NEWNET));  // Where it is allowed.
  for (const char* slice : {"v5e-16", "v5e-64"}) {
    const Topology pod(OCTAVO_LIBTPU, TpuSlice(slice), DType::kBF16);
    const Target& target = pod.hardware().target;
    for (const Shape& parcel : parcel_shapes(target.replicas)) {
      EXPECT_GE(pod.compile(gather_program(parcel, target)).memory.outputs,
                target.replicas * bytes_of({parcel}));
    }
    for (const Shape& parcel : parcel_shapes(2)) {
      EXPECT_GE(pod.compile(broadcast_program(parcel, target)).memory.outputs, bytes_of({parcel}));
    }
  }
}

TEST(Pod, SlicesHaveTheirPublishedHosts) {
  for (const auto& [name, hosts] : std::map<std::string, int>{{"v5e-1", 1},
                                                              {"v5e-8", 1},
                                                              {"v5litepod-16", 4},
                                                              {"v3-8", 1},
                                                              {"v3-32", 4},
                                                              {"v4-16", 2}}) {
    EXPECT_EQ(TpuSlice(name).hosts(), hosts) << name;
  }
  EXPECT_THAT([] { return TpuSlice("v5e-512"); }, fails_with("up to v5e-256"));
}

}  // namespace
}  // namespace octavo::test
