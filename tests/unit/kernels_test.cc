// Each kernel against its plain definition, on every instruction set that this machine has.
#include <thread>
#include <utility>

#include "base/arithmetic.h"
#include "graph/autodiff.h"
#include "graph/fused.h"
#include "graph/fused_update.h"
#include "kernels/adamw.h"
#include "kernels/attention.h"
#include "kernels/dense.h"
#include "kernels/rowwise.h"
#include "kernels/tiling.h"
#include "support.h"

namespace octavo::test {
namespace {

Array floats(const Dims& dims) { return normal(dims, DType::kF32); }

// The plain definition is computed in fp64, so that all of the error is the kernel's.
void expect_kernel_matches(const Body& body, const Arrays& inputs, double tolerance = 3e-6) {
  Arrays wide = inputs;
  for (Array& x : wide) {
    if (is_float(x.shape().type)) x = {x.shape().dims, as_doubles(x)};
  }
  const Arrays expected = run(body, wide);
  const Compiled kernel(body, inputs, /*kernels=*/true);
  ASSERT_THAT(kernel.program().text, ::testing::HasSubstr("custom_call"));
  on_each_instruction_set([&] { expect_close(kernel(inputs), expected, tolerance); });
}

TEST(Kernels, Dense) {
  // Rows, inputs and outputs: whole tiles, ragged edges, sums over several slices, and few rows.
  for (const Dims& size : {Dims{1, 1, 1},
                           {48, 64, 128},
                           {7, 33, 3},
                           {401, 403, 450},
                           {19, 801, 790},
                           {21, 801, 800}}) {
    expect_kernel_matches(
        with_gradients([](auto& x) { return Tensors{dense(x[0], x[1], x[2])}; }),
        {floats({size[0], size[1]}), floats({size[2], size[1]}), floats({size[2]})});
  }
}

TEST(Kernels, DenseWithAFrozenWeight) {
  const Body body = [](const Tensors& x) {
    return pull_back({dense(x[0], x[1], x[2])}, {x[0]}, {x[3]});
  };
  const Arrays inputs{floats({41, 403}), floats({790, 403}), floats({790}), floats({41, 790})};
  expect_kernel_matches(body, inputs);
  EXPECT_THAT(Compiled(body, inputs, /*kernels=*/true).program().text,
              ::testing::HasSubstr("octavo_dense_input_gradient"));
}

TEST(Kernels, Gelu) {
  for (const double scale : {0.1, 3.0, 1e20}) {
    expect_kernel_matches(with_gradients([&](auto& x) { return Tensors{gelu(x[0] * scale)}; }),
                          {floats({3, 7001})});
  }
}

TEST(Kernels, LayerNorm) {
  const Body body = [](auto& x) { return Tensors{layer_norm(x[0] + 2, x[1], x[2], 1e-3F)}; };
  for (const int64_t width : {5, 37, 128}) {
    expect_kernel_matches(with_gradients(body),
                          {floats({2, 41, width}), floats({width}), floats({width})});
  }
}

struct PackedRow {
  std::vector<int32_t> examples, positions;

  // An example of -1 is a gap.
  PackedRow(std::initializer_list<std::pair<int32_t, int32_t>> examples_and_lengths) {
    for (const auto& [example, length] : examples_and_lengths) {
      for (int32_t i = 0; i < length; ++i) {
        examples.push_back(example);
        positions.push_back(i);
      }
    }
  }
};

void expect_attention_matches(int64_t rows, const PackedRow& queries, const PackedRow& keys,
                              int64_t size, float rate, int64_t reach = 0) {
  const Dims q{rows, std::ssize(queries.examples) / rows};
  const Dims k{rows, std::ssize(keys.examples) / rows};
  const Body body = [&](const Tensors& x) {
    const Dropout dropout{reshape(fold(iota(DType::kU32, element_count(q)), 5), q), rate};
    return Tensors{attention(x[0], x[1], x[2], {{x[3], x[4]}, {x[5], x[6]}, reach}, dropout)};
  };
  expect_kernel_matches(
      with_gradients(body),
      {floats({q[0], q[1], 3, size}), floats({k[0], k[1], 3, size}), floats({k[0], k[1], 3, size}),
       integers(q, queries.examples), integers(q, queries.positions), integers(k, keys.examples),
       integers(k, keys.positions)});
}

TEST(Kernels, AttentionWithinPackedExamples) {
  const PackedRow packed{{4, 1}, {0, 16}, {-1, 3}, {2, 50}, {1, 33}, {3, 17}, {-1, 20}};
  for (const int64_t size : {5, 32, 48}) {
    for (const float rate : {0.0F, 0.25F}) expect_attention_matches(2, packed, packed, size, rate);
  }
}

TEST(Kernels, AttentionWithinAReach) {
  const PackedRow packed{{0, 16}, {-1, 3}, {2, 50}, {1, 1}};
  for (const int64_t reach : {1, 17}) expect_attention_matches(1, packed, packed, 8, 0.25F, reach);
  expect_attention_matches(1, {{2, 1}, {0, 1}}, packed, 8, 0, 4);
  const PackedRow many_groups{{0, 150}};
  expect_attention_matches(1, many_groups, many_groups, 8, 0.25F, 20);
}

TEST(Kernels, AttentionWithRelativeTerms) {
  const PackedRow packed{{4, 1}, {0, 16}, {-1, 3}, {2, 110}, {1, 49}, {3, 70}, {-1, 11}};
  const Dims tokens{2, 130}, heads{2, 130, 3, 20};
  for (const bool is_bias : {false, true}) {
    const Body body = [&](const Tensors& x) {
      const Dropout dropout{reshape(fold(iota(DType::kU32, 260), 5), tokens), 0.25F};
      const Places places{x[x.size() - 2], x.back()};
      const RelativeTerms terms = is_bias
                                      ? RelativeTerms{.bias = x[3]}
                                      : RelativeTerms{.keys = x[3], .queries = x[4], .scale = 0.6};
      return Tensors{attention(x[0], x[1], x[2], {places, places}, dropout, terms)};
    };
    const Arrays tables =
        is_bias ? Arrays{floats({219, 3})} : Arrays{floats({219, 3, 20}), floats({219, 3, 20})};
    expect_kernel_matches(
        with_gradients(body),
        concat<Array>({{floats(heads), floats(heads), floats(heads)},
                       tables,
                       {integers(tokens, packed.examples), integers(tokens, packed.positions)}}));
  }
}

// Rows this long are taken in bands by the plain definition.
TEST(Kernels, AttentionWithinAReachOfLongRows) {
  const PackedRow packed{{0, 300}, {2, 420}, {-1, 48}, {1, 100}, {3, 668}};
  const Dims tokens{2, 768}, heads{2, 768, 2, 4};
  for (const int64_t reach : {5, 64, 100}) {
    ASSERT_LT(plain_keys(768, reach), 768);
    const Body body = [&](const Tensors& x) {
      const Dropout dropout{reshape(fold(iota(DType::kU32, 1536), 5), tokens), 0.25F};
      return Tensors{attention(x[0], x[1], x[2], {{x[3], x[4]}, {x[3], x[4]}, reach}, dropout)};
    };
    expect_kernel_matches(with_gradients(body),
                          {floats(heads), floats(heads), floats(heads),
                           integers(tokens, packed.examples), integers(tokens, packed.positions)});
  }
}

TEST(Kernels, AttentionOfOneQueryForEachExample) {
  expect_attention_matches(1, {{2, 1}, {0, 1}, {-1, 2}}, {{0, 19}, {1, 4}, {2, 9}, {-1, 5}}, 16,
                           0.25F);
}

TEST(Kernels, AdamW) {
  for (const bool enabled : {true, false}) {
    const Body body = [&](const Tensors& x) {
      const auto scalar = [&](double value) { return full({x[0].type(), {}}, value); };
      const AdamWeight next = adamw_update({x[0], x[1], x[2] * x[2] + 0.01}, x[3],
                                           {full({DType::kBool, {}}, enabled ? 1 : 0), scalar(0.5),
                                            scalar(0.9), scalar(0.1), scalar(3)});
      return Tensors{next.weight, next.mean, next.square, sum_of_squares({x[3]})};
    };
    const Dims dims{5, 7001};
    expect_kernel_matches(body, {floats(dims), floats(dims), floats(dims), floats(dims)});
  }
}

// Every result of the kernels that sum, end to end.
std::vector<float> sums_of_all_kernels(const Array& numbers, const kernels::Workers& workers) {
  constexpr int64_t kRows = 450, kWidth = 800, kHeads = 25, kSize = kRows * kWidth;
  const float* x = numbers.values<float>().data();
  const float* dy = x + kSize;
  std::vector<float> results(size_t{15} * kSize);
  auto next = [end = results.data()](int64_t count) mutable {
    return std::exchange(end, end + count);
  };

  const kernels::Dense dense{kRows, kWidth, kWidth, x, x};
  kernels::dense(dense, x, next(kSize), workers);
  kernels::dense_gradient(dense, {dy, next(kSize), next(kWidth * kWidth), next(kWidth)}, workers);
  kernels::dense({40, kWidth, kWidth, x, x}, x, next(kSize), workers);
  const kernels::Dense narrow{kRows / 3, kWidth, kWidth / 4, x, x, kernels::bf16_arithmetic()};
  kernels::dense_gradient(narrow, {dy, next(kSize), next(kSize), next(kWidth)}, workers);

  const kernels::LayerNorm norm{kRows, kWidth, x, x, 1e-5F};
  kernels::layer_norm(norm, x, next(kSize), workers);
  kernels::layer_norm_gradient(norm, {dy, next(kSize), next(kWidth), next(kWidth)}, workers);

  const PackedRow packed{{0, 100}, {1, 350}};
  const int32_t* examples = packed.examples.data();
  const std::vector<uint32_t> keys(kRows, 0x9e3779b9);
  const kernels::Attention attention{
      1, kRows, kRows, kHeads, kWidth / kHeads, x, dy, x, examples, examples, keys.data(), 0.1F, 0};
  kernels::attention(attention, next(kSize), workers);
  kernels::attention_gradient(attention, {dy, next(kSize), next(kSize), next(kSize)}, workers);

  *next(1) = kernels::sum_of_squares(x, kSize, workers);
  return results;
}

TEST(Workers, GiveTheSameBytesForAnyThreadCountEvenIfNoHelperEverStarts) {
  const Array numbers = floats({900, 800});
  on_each_instruction_set([&] {
    const std::vector<float> alone = sums_of_all_kernels(numbers, {});
    for (const int count : {2, 5, 64}) {
      std::vector<std::jthread> threads;
      const kernels::Workers workers{count, [&](auto job) { threads.emplace_back(job); }};
      EXPECT_TRUE(sums_of_all_kernels(numbers, workers) == alone) << count << " threads";
    }
  });

  std::vector<std::function<void()>> blocked;
  EXPECT_TRUE(sums_of_all_kernels(numbers, {5, [&](const auto& job) { blocked.push_back(job); }}) ==
              sums_of_all_kernels(numbers, {}));
  ASSERT_FALSE(blocked.empty());
  for (const auto& late : blocked) late();  // Must touch nothing of the finished calls.
}

using Sides = std::pair<int64_t, int64_t>;

TEST(Tiling, KeepsUpToSixtyFourThreadsBusyOnABatchOfTweets) {
  for (const int threads : {1, 2, 3, 8, 24, 64}) {
    for (const auto& [rows, columns] : {Sides{816, 384}, {816, 3072}, {384, 384}, {3072, 768}}) {
      // The tiles of AVX-512 and AVX2.
      for (const auto& [height, width] : {Sides{8, 48}, {6, 16}}) {
        const auto [down, across] =
            kernels::choose_tiling({rows, columns, 384, height, width, threads});
        const int64_t rounds = divide_up(down.parts * across.parts, threads);
        const int64_t paid = rounds * threads * down[0].count * across[0].count;
        EXPECT_GT(rows * columns, paid * 3 / 4) << rows << " by " << columns << " on " << threads;
      }
    }
  }
}

}  // namespace
}  // namespace octavo::test
