// The runtime on the test plugin, which is as awkward as a TPU, and its compile cache.
#include <cstdlib>
#include <future>

#include "base/system.h"
#include "graph/collectives.h"
#include "support.h"

namespace octavo::test {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

// Some settings are read once, which is why ctest gives each test a process.
class FakeTpu : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const char* name : names_) ::unsetenv(name);
  }
  void set(const char* name, const char* value) {
    names_.push_back(name);
    ::setenv(name, value, /*overwrite=*/1);
  }
  static Devices open(std::optional<int> count = {}, const char* precision = "auto") {
    return Devices(
        {.plugin = home_folder() / "plugins/fake_tpu.so", .count = count, .precision = precision});
  }

 private:
  std::vector<const char*> names_;
};

// x * factor in the place of x, and the sum of x over the devices.
Program scale_and_sum(const Devices& devices, double factor, const Dims& dims = {2, 3}) {
  return trace_program({"scale", {{DType::kF32, dims}}, 1}, devices.hardware().target,
                       [&](const Tensors& x) {
                         return Tensors{x[0] * factor, all_reduce(x)[0]};
                       });
}

Buffer numbered_by_replica(const Devices& devices) {
  Arrays arrays;
  for (int replica = 0; replica < devices.count(); ++replica) {
    arrays.emplace_back(Dims{2, 3}, std::vector<float>{static_cast<float>(replica), 1, 2, 3, 4, 5});
  }
  return devices.upload(arrays);
}

void expect_scaled(const Devices& devices, const Executable& program, double factor) {
  const Buffers results = program({numbered_by_replica(devices)});
  const int n = devices.count();
  for (int replica = 0; replica < n; ++replica) {
    EXPECT_EQ(as_doubles(results[0].download(replica))[0], replica * factor);
    EXPECT_THAT(as_doubles(results[1].download(replica)),
                ElementsAre(n * (n - 1) / 2, n, 2 * n, 3 * n, 4 * n, 5 * n));
  }
}

std::array<int64_t, 4> figures_of(const Executable& program) {
  const MemoryUse use = program.memory_use();
  return {use.inputs, use.outputs, use.donated, use.temporary};
}

TEST_F(FakeTpu, ArraysKeepTheirReplicaAndTheirOrderAlsoFromTheCache) {
  for (const int count : {8, 3}) {
    const Devices devices = open(count);
    const Executable fresh = devices.compile(scale_and_sum(devices, 2));
    const Executable cached = devices.compile(scale_and_sum(devices, 2));
    EXPECT_FALSE(fresh.was_cached());
    EXPECT_TRUE(cached.was_cached());
    EXPECT_EQ(fresh.memory_use().donated, 24);
    EXPECT_EQ(figures_of(cached), figures_of(fresh));
    expect_scaled(devices, fresh, 2);
    expect_scaled(devices, cached, 2);
  }
}

TEST_F(FakeTpu, ThreadsCompileWhileAProgramRuns) {
  const Devices devices = open();
  const Executable running = devices.compile(scale_and_sum(devices, 3));
  const std::array factors = {4, 4, 5, 6};
  std::vector<std::future<Executable>> compiling;
  for (const int factor : factors) {
    compiling.push_back(std::async(std::launch::async, &Devices::compile, &devices,
                                   scale_and_sum(devices, factor)));
  }
  for (int step = 0; step < 50; ++step) expect_scaled(devices, running, 3);
  for (size_t i = 0; i < factors.size(); ++i) {
    expect_scaled(devices, compiling[i].get(), factors[i]);
    EXPECT_TRUE(devices.compile(scale_and_sum(devices, factors[i])).was_cached());
  }
}

TEST_F(FakeTpu, ALateErrorOnOneDeviceReachesADownloadFromAnother) {
  set("FAKE_TPU_FAIL_AT", "2");
  set("FAKE_TPU_FAIL_WITH", "oom");
  const Devices devices = open();
  const Executable program = devices.compile(scale_and_sum(devices, 7));
  expect_scaled(devices, program, 7);
  const Buffers results = program({numbered_by_replica(devices)});
  EXPECT_THROW(results[0].download(), OutOfDeviceMemory);
}

TEST_F(FakeTpu, AProgramThatDoesNotFitIsRefusedBrieflyAndRemembered) {
  const auto compile = [] {
    const Devices devices = open(2);
    return devices.compile(scale_and_sum(devices, 2, {1000})).was_cached();
  };
  const auto refused = [](const auto& origin) {
    return ThrowsMessage<OutOfDeviceMemory>(
        AllOf(HasSubstr("of 5000B hbm."), Not(HasSubstr("HLO temp")), origin));
  };
  set("FAKE_TPU_MEMORY", "5000");
  EXPECT_THAT(compile, refused(Not(HasSubstr("an earlier compile"))));
  EXPECT_THAT(compile, refused(HasSubstr("an earlier compile")));
  set("FAKE_TPU_MEMORY", "50000");
  EXPECT_FALSE(compile());
}

TEST_F(FakeTpu, AnOldGpuRefusesBf16) {
  set("FAKE_TPU_GPU", "Tesla T4");
  set("FAKE_TPU_CAPABILITY", "7.5");
  EXPECT_THAT([] { open(1, "bf16"); }, ThrowsMessage<InputError>(HasSubstr("T4 has no bf16")));
}

TEST(CpuDevices, HaveKernelsInBf16AndNoneInFp16) {
  const Target target = Devices({.precision = "bf16"}).hardware().target;
  EXPECT_EQ(target.stated_precision(), DType::kBF16);
  EXPECT_TRUE(target.kernels);
  EXPECT_FALSE(Devices({.precision = "fp16"}).hardware().target.kernels);
}

// The CPU plugin treats large products in a way of their own.
void expect_large_product_in_bf16(const Devices& devices) {
  const Shape square{DType::kF32, {384, 384}};
  const Executable program =
      devices.compile(trace_program({"square", {square}}, {}, [](const Tensors& in) {
        const Tensor narrow = convert(in[0], DType::kBF16);
        return Tensors{einsum("ik,jk->ij", narrow, narrow)};
      }));
  const Array nearly_ones(square.dims, std::vector<float>(square.elements(), 1.001F));
  EXPECT_THAT(as_doubles(program({devices.upload(nearly_ones)})[0].download()), Each(384));
}

TEST(CpuDevices, RunALargeProductInBf16) { expect_large_product_in_bf16(Devices({})); }

TEST_F(FakeTpu, RunsALargeProductInBf16) { expect_large_product_in_bf16(open(1)); }

// Where XLA would choose XNNPACK, which is not on every processor, the product would stay at 384.
void expect_reloaded_update_in_place(const Devices& devices) {
  const Shape square{DType::kF32, {384, 384}};
  const Program update = trace_program({"grow", {square, square}, 1}, {}, [](const Tensors& in) {
    const Tensor y = einsum("ik,kj->ij", in[1], in[0]);
    return Tensors{in[0] + y / 384, y};
  });
  devices.compile(update);
  const Executable program = devices.compile(update);
  ASSERT_TRUE(program.was_cached());

  const Array ones(square.dims, std::vector<float>(square.elements(), 1));
  const Buffer first = devices.upload(ones);
  Buffers results{first};
  for (const float expected : {384.0F, 768.0F, 1536.0F}) {
    results = program({results[0], devices.upload(ones)});
    EXPECT_THAT(as_doubles(results[1].download()), Each(expected));
  }
  EXPECT_THAT([&] { first.download(); }, fails_with("donated"));
}

TEST(CpuDevices, AReloadedProgramKeepsItsOptionsAndItsDonation) {
  expect_reloaded_update_in_place(Devices({}));
}

TEST_F(FakeTpu, AReloadedProgramSeesWeightsThatWereUpdatedInPlace) {
  expect_reloaded_update_in_place(open(1));
}

}  // namespace
}  // namespace octavo::test
