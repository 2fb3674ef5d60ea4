// The real training programs, on CPU devices.
#include "step/programs.h"

#include <sched.h>

#include "graph/autodiff.h"
#include "graph/collectives.h"
#include "graph/fused_update.h"
#include "models/model.h"
#include "runtime/topology.h"
#include "support.h"
#include "tasks/head.h"
#include "tasks/head_metadata.h"

namespace octavo::test {
namespace {

// A small BERT with a classifier's head.
struct Small {
  Programs programs(const PackShape& shape, const Target& target, int64_t lowest_level = 0) const {
    const auto rule_of = [&](const WeightSpec& spec) {
      return WeightRule{.is_frozen = spec.level < lowest_level};
    };
    TrainOptions options;
    options.label_smoothing = 0.1;
    return {parameters_of(config, rule_of), make_objective(task, config, shape, options),
            Update(options, target.precision), target};
  }

  int64_t bytes() const { return bytes_in(weight_shapes(config, DType::kF32)); }

  std::shared_ptr<const Task> task = make_task({find_task("classify"), {"a", "b"}});
  ModelConfig config = with_head(parse_config({{"model_type", "bert"},
                                               {"vocab_size", 1024},
                                               {"hidden_size", 128},
                                               {"num_hidden_layers", 2},
                                               {"num_attention_heads", 2},
                                               {"intermediate_size", 512}},
                                              "small"),
                                 task->spec(), Pooling::kFirst);
};

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (size_t at = 0; (at = text.find(part, at + 1)) != text.npos;) ++count;
  return count;
}

TEST(Devices, SumValuesAndGradientsOverAllDevices) {
  Devices devices({.count = 3});
  const Executable program = devices.compile(
      trace_program({"sum", {{DType::kF32, {}}}}, devices.hardware().target, [](const Tensors& x) {
        const Tensor total = all_reduce({x[0] * x[0]})[0];
        return concat({{total}, grad(total, x)});
      }));
  const Arrays shards{Array::scalar(1.0F), Array::scalar(2.0F), Array::scalar(3.0F)};
  const Buffers results = program({devices.upload(shards)});
  for (int device = 0; device < 3; ++device) {
    EXPECT_EQ(results[0].download(device).values<float>()[0], 14);
    // Of the sum of the three devices' totals.
    EXPECT_EQ(results[1].download(device).values<float>()[0], 6 * (device + 1));
  }
  EXPECT_THAT([&] { program({devices.upload(Array::scalar(1.0))}); }, fails_with("input 0"));
}

TEST(Devices, GatherSharesInOrderAndScatterTheSumOfTheirGradients) {
  Devices devices({.count = 3});
  const Executable program = devices.compile(trace_program(
      {"gather", {{DType::kF32, {1}}}}, devices.hardware().target, [](const Tensors& x) {
        const Tensor whole = all_gather(x[0]);
        return concat({{whole}, grad(sum(whole * iota(DType::kF32, 3) * stop_gradient(x[0])), x)});
      }));
  const auto one = [](float value) { return Array({1}, std::vector{value}); };
  const Buffers results = program({devices.upload(Arrays{one(1), one(2), one(4)})});
  for (int device = 0; device < 3; ++device) {
    EXPECT_THAT(as_doubles(results[0].download(device)), ::testing::ElementsAre(1, 2, 4));
    EXPECT_EQ(results[1].download(device).values<float>()[0], 7 * device);
  }
}

TEST(Devices, AProductSeesWeightsThatWereUpdatedInPlace) {
  const Shape weight{DType::kF32, {384, 384}};
  const Shape x{DType::kF32, {384, 384}};
  const Executable program =
      cpu().compile(trace_program({"update", {weight, x}, 1}, {}, [](const Tensors& in) {
        const Tensor y = einsum("ik,kj->ij", in[1], in[0]);
        return Tensors{in[0] + y / 384, y};
      }));
  const Array ones(weight.dims, std::vector<float>(weight.elements(), 1));
  Buffers results{cpu().upload(ones)};
  for (const float expected : {384.0F, 768.0F, 1536.0F}) {
    results = program({results[0], cpu().upload(ones)});
    EXPECT_FLOAT_EQ(results[1].download().values<float>()[0], expected);
  }
}

TEST(Programs, DonateTheWholeState) {
  const Small bert;
  const Programs programs = bert.programs({.length = 64, .slots = 8}, cpu().hardware().target);
  EXPECT_EQ(cpu().compile(programs.train()).memory_use().donated, 3 * bert.bytes() + 4);
  EXPECT_EQ(cpu().compile(programs.accumulate()).memory_use().donated, bert.bytes() + 4);
  EXPECT_EQ(cpu().compile(programs.apply()).memory_use().donated, 4 * bert.bytes() + 8);
}

// Compiled by the real TPU compiler, and not run. It pads arrays, so it may count more.
TEST(Programs, DonateTheWholeStateOnATpu) {
  if (!fs::exists(OCTAVO_LIBTPU)) GTEST_SKIP() << "libtpu is missing; run scripts/setup.sh tpu";
  // Where it is allowed, this process leaves the network, so that libtpu can reach nothing at all.
  static_cast<void>(::unshare(CLONE_NEWNET));
  const Topology tpu(OCTAVO_LIBTPU, TpuSlice("v5e-8"), DType::kBF16);
  const Programs programs = Small().programs({.length = 128, .slots = 8}, tpu.hardware().target);
  const int64_t state = bytes_in(programs.state_shapes());
  const int64_t sums = bytes_in(programs.sum_shapes());
  EXPECT_GE(tpu.compile(programs.train()).memory.donated, state);
  EXPECT_GE(tpu.compile(programs.accumulate()).memory.donated, sums);
  EXPECT_GE(tpu.compile(programs.apply()).memory.donated,
            state + sums + bytes_in(programs.copy_shapes()));
}

TEST(Programs, EachDeviceHoldsItsShareOfTheState) {
  const Small bert;
  const int64_t bytes = bytes_in(bert.programs({}, {.replicas = 8}).state_shapes());
  EXPECT_GE(bytes, 3 * bert.bytes() / 8);
  EXPECT_LE(bytes, 3 * bert.bytes() / 7);  // Biases and norms are whole on each.
}

// The compiler's estimate counts them as free, so they must not hide work.
TEST(Programs, GatherAndScatterOnlyForTheTablesAndThePooledRows) {
  const std::string text = Small()
                               .programs({.devices = 8, .rows = 2, .length = 128, .slots = 8},
                                         {.replicas = 8, .precision = DType::kBF16})
                               .train()
                               .text;
  EXPECT_EQ(occurrences(text, "stablehlo.gather\""), 4);
  EXPECT_EQ(occurrences(text, "stablehlo.scatter\""), 4);
}

TEST(Programs, FrozenLayersHaveNoBackwardPass) {
  const auto backward_passes = [](int64_t lowest_level) {
    const Programs programs =
        Small().programs({.length = 64, .slots = 8}, cpu().hardware().target, lowest_level);
    return occurrences(programs.train().text, "octavo_attention_gradient");
  };
  EXPECT_EQ(backward_passes(0), 2);
  EXPECT_EQ(backward_passes(2), 1);
  EXPECT_EQ(backward_passes(3), 0);
}

TEST(Programs, AStepThatIsNotFiniteChangesNothingAndNeitherDoesAnyLaterOne) {
  TrainOptions options;
  options.weight_decay = 0.1;
  options.max_grad_norm = 0;
  const Update chain(options, DType::kF32);
  const Body update = [&](const Tensors& flat) {
    TensorReader inputs(flat);
    Descent descent{.rules = {{"w", {}}},
                    .state = chain.state_shapes({{"w", {}}}).naming(inputs.take(4))};
    const Tensor loss = inputs.one(), block = inputs.one();
    descent.gradients = {loss, sum_of_squares({block}), {{"w", block}}};
    descent.inputs = unbundle(inputs.one(), chain.input_shapes());
    return chain(descent).state.values();
  };
  const auto pair = [](float value) { return Array({2}, std::vector{1.0F, value}); };
  const float infinity = std::numeric_limits<float>::infinity();

  for (const bool kernels : {false, true}) {
    const auto step = [&](const Arrays& state, int64_t number, float loss, float gradient) {
      const Array inputs = bundle(chain.inputs({.number = number, .learning_rate = 0.1}));
      return run(update, concat({state, {Array::scalar(loss), pair(gradient), inputs}}), kernels);
    };
    const Arrays good = step({pair(1), pair(0), pair(0), integers({}, {0})}, 1, 1, 1);
    EXPECT_NEAR(good[0].values<float>()[1], 0.89, 1e-6);
    const Arrays frozen{good[0], good[1], good[2], integers({}, {2})};
    expect_close(step(good, 2, infinity, 1), frozen, 0);
    expect_close(step(good, 2, 1, std::nanf("")), frozen, 0);
    expect_close(step(frozen, 3, 1, 1), frozen, 0);
    expect_close(step(frozen, 3, 1, infinity), frozen, 0);
  }
}

}  // namespace
}  // namespace octavo::test
