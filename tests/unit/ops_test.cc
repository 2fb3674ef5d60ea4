#include <cmath>

#include "graph/autodiff.h"
#include "graph/fused.h"
#include "support.h"

namespace octavo::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

struct Case {
  std::string name;
  std::vector<Dims> inputs;
  Tensor (*operation)(const Tensors&);
};

Tensor positive(const Tensor& x) { return x * x + 0.5; }
Tensor repeating_indices() { return reshape(iota(DType::kI32, 6) & 3, {2, 3}); }
Dropout dropout_for(const Dims& rows) {
  return {reshape(fold(iota(DType::kU32, element_count(rows)), 1), rows), 0.3F};
}

Tensor packed_attention(const Tensors& x) {
  const Tensor slot = broadcast_to(iota(DType::kI32, 5), {2, 5});
  const Tensor examples = select(less(slot, 4), slot >> 1, -1);
  return attention(x[0], x[1], x[2], {{examples, slot & 1}, {examples, slot & 1}},
                   dropout_for({2, 5}));
}

const Case kCases[] = {
    {"add", {{2, 3}, {3}}, [](auto& x) { return x[0] + x[1]; }},
    {"subtract", {{2, 1}, {1, 3}}, [](auto& x) { return x[0] - x[1]; }},
    {"multiply", {{2, 3}, {}}, [](auto& x) { return x[0] * x[1]; }},
    {"divide", {{2, 3}, {2, 3}}, [](auto& x) { return x[0] / positive(x[1]); }},
    {"negate", {{4}}, [](auto& x) { return -x[0]; }},
    {"maximum", {{8}, {8}}, [](auto& x) { return maximum(x[0], x[1]); }},
    {"minimum", {{8}, {8}}, [](auto& x) { return minimum(x[0], x[1]); }},
    {"exp", {{4}}, [](auto& x) { return exp(x[0]); }},
    {"log", {{4}}, [](auto& x) { return log(positive(x[0])); }},
    {"tanh", {{4}}, [](auto& x) { return tanh(x[0]); }},
    {"erf", {{4}}, [](auto& x) { return erf(x[0]); }},
    {"sin", {{4}}, [](auto& x) { return sin(x[0]); }},
    {"cos", {{4}}, [](auto& x) { return cos(x[0]); }},
    {"abs", {{8}}, [](auto& x) { return abs(x[0]); }},
    {"split", {{2, 6}}, [](auto& x) { return split(x[0], 3)[0] * split(x[0], 3)[2]; }},
    {"concatenate", {{2, 3}, {2, 3}}, [](auto& x) { return concatenate(x); }},
    {"stack", {{2, 3}, {2, 3}}, [](auto& x) { return stack(x); }},
    {"rejoin",
     {{4, 2}},
     [](auto& x) {
       return stack(split(x[0], {2, 2}, 0)) * x[0].dim(0);
     }},
    {"barrier", {{3}}, [](auto& x) { return barrier(x)[0] * x[0]; }},
    {"sqrt", {{4}}, [](auto& x) { return sqrt(positive(x[0])); }},
    {"rsqrt", {{4}}, [](auto& x) { return rsqrt(positive(x[0])); }},
    {"select", {{8}, {8}}, [](auto& x) { return select(less(x[0], 0), x[0], x[1]); }},
    {"reshape",
     {{2, 6}},
     [](auto& x) {
       return reshape(x[0], {3, -1});
     }},
    {"transpose",
     {{2, 3, 4}},
     [](auto& x) {
       return transpose(x[0], {1, 2, 0});
     }},
    {"broadcast",
     {{3, 1}},
     [](auto& x) {
       return broadcast_to(x[0], {2, 3, 4});
     }},
    {"sum",
     {{2, 3, 4}},
     [](auto& x) {
       return sum(x[0], {0, 2});
     }},
    {"row_mean", {{2, 3}}, [](auto& x) { return row_mean(x[0]); }},
    {"row_max", {{3, 4}}, [](auto& x) { return row_max(x[0]); }},
    {"einsum", {{2, 3, 4}, {5, 4, 2}}, [](auto& x) { return einsum("bik,jkb->jbi", x[0], x[1]); }},
    {"outer_product", {{2}, {3}}, [](auto& x) { return einsum("i,j->ij", x[0], x[1]); }},
    {"take_rows", {{5, 2}}, [](auto& x) { return take_rows(x[0], repeating_indices()); }},
    {"add_rows",
     {{5, 2}, {2, 3, 2}},
     [](auto& x) { return add_rows(x[0], repeating_indices(), x[1]); }},
    {"dropout", {{3, 8}}, [](auto& x) { return dropout_for({3})(x[0]); }},
    {"dense", {{2, 3, 4}, {5, 4}, {5}}, [](auto& x) { return dense(x[0], x[1], x[2]); }},
    {"gelu", {{8}}, [](auto& x) { return gelu(x[0]); }},
    {"layer_norm", {{2, 5}, {5}, {5}}, [](auto& x) { return layer_norm(x[0], x[1], x[2], 1e-5F); }},
    {"softmax", {{2, 4}}, [](auto& x) { return softmax(x[0]); }},
    {"log_softmax", {{2, 4}}, [](auto& x) { return log_softmax(x[0]); }},
    {"attention", {{2, 5, 2, 3}, {2, 5, 2, 3}, {2, 5, 2, 3}}, packed_attention},

};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

class Gradient : public ::testing::TestWithParam<Case> {};

TEST_P(Gradient, MatchesCentralDifferences) {
  Arrays inputs;
  for (const Dims& dims : GetParam().inputs) inputs.push_back(normal(dims));
  expect_right_gradients([](const Tensors& x) { return Tensors{GetParam().operation(x)}; }, inputs);
}

INSTANTIATE_TEST_SUITE_P(Ops, Gradient, ::testing::ValuesIn(kCases));

// Rounding to fp32 would swamp a central difference, so this one is checked by its value.
TEST(Ops, ConvertPassesTheGradientInItsInputsType) {
  const Arrays dx =
      run([](auto& x) { return grad(sum(convert(x[0], DType::kF32) * 3), x); }, {normal({2})});
  EXPECT_THAT(dx[0].values<double>(), ElementsAre(3, 3));
}

TEST(Ops, TanhKeepsItsGradientsDigitsWhereItSaturates) {
  const std::vector<float> x{-100, -9, 7, 12};
  const Arrays dx = run([](auto& x) { return grad(sum(tanh(x[0])), x); }, {Array({4}, x)});
  for (size_t i = 0; i < x.size(); ++i) {
    const auto exact = static_cast<float>(std::pow(std::cosh(double{x[i]}), -2));
    EXPECT_NEAR(dx[0].values<float>()[i], exact, 1e-5 * exact);
  }
}

TEST(Ops, StopGradientKeepsTheValueAndDropsTheGradient) {
  const Array x = normal({3});
  expect_close(run([](auto& x) { return grad(sum(x[0] * stop_gradient(x[0])), x); }, {x}), {x}, 0);
}

TEST(Ops, EinsumOrdersItsResultAsAsked) {
  const Arrays y = run([](auto& x) { return Tensors{einsum("ik,kj->ji", x[0], x[1])}; },
                       {integers({2, 2}, {1, 2, 3, 4}), integers({2, 3}, {1, 0, 1, 0, 1, 1})});
  EXPECT_EQ(y[0].shape().dims, (Dims{3, 2}));
  EXPECT_THAT(y[0].values<int32_t>(), ElementsAre(1, 3, 2, 4, 3, 7));
}

TEST(Ops, PartsAreRejoinedForNothingOnlyAsTheyWereSplit) {
  const auto joined = [](int axis, bool swaps) {
    const Arrays inputs{integers({2, 2}, {1, 2, 3, 4})};
    const Compiled program(
        [&](const Tensors& x) {
          Tensors parts = split(x[0], 2);
          if (swaps) std::swap(parts[0], parts[1]);
          return Tensors{concatenate(parts, axis)};
        },
        inputs);
    const bool copies = program.program().text.find("concatenate") != std::string::npos;
    return std::pair(as_doubles(program(inputs)[0]), copies);
  };
  EXPECT_THAT(joined(1, false), Pair(ElementsAre(1, 2, 3, 4), false));
  EXPECT_THAT(joined(1, true), Pair(ElementsAre(2, 1, 4, 3), true));
  EXPECT_THAT(joined(0, false), Pair(ElementsAre(1, 3, 2, 4), true));
}

TEST(Ops, ProductsOfBf16AreSummedInFp32) {
  std::vector<float> values(1024, 1);
  values[0] = 1 + 0x1p-9F;  // It rounds to 1, and a sum in bf16 would stop at 256.
  values[1] = 2;
  const Arrays y = run(
      [](const Tensors& x) {
        const Tensor narrow = convert(x[0], DType::kBF16);
        return Tensors{einsum("i,i->", narrow, narrow)};
      },
      {Array({1024}, values)});
  EXPECT_EQ(y[0].values<float>()[0], 1027);
}

// As a spare query of the last layer does, beside a row of keys that is full.
TEST(Ops, AttentionStaysFiniteWhereAQuerySeesNoKey) {
  const Body body = [](const Tensors& x) {
    return Tensors{attention(x[0], x[1], x[1], {{x[2]}, {x[3]}}, Dropout{})};
  };
  const Arrays inputs{normal({1, 2, 1, 4}, DType::kF32), normal({1, 3, 1, 4}, DType::kF32),
                      integers({1, 2}, {0, -1}), integers({1, 3}, {0, 0, 0})};
  for (const Array& result : run(with_gradients(body), inputs)) {
    for (const double value : as_doubles(result)) EXPECT_TRUE(std::isfinite(value));
  }
}

// An element's fate comes from one product, so the hash must not tie rows or columns together.
TEST(Ops, DropoutTiesNoTwoColumnsAndNoTwoRows) {
  constexpr int64_t kFew = 512, kMany = 16384;
  const auto correlations = [](const Tensor& mask) {
    const Tensor x = (mask - 1) * std::sqrt(0.7 / 0.3);
    const Tensor index = iota(DType::kI32, kFew);
    const Tensor pairs = einsum("ik,jk->ij", x, x) / kMany;
    return row_max(reshape(select(equal(unsqueeze(index, 1), index), 0, abs(pairs)), {-1}));
  };
  const Arrays largest = run(
      [&](const Tensors&) {
        const auto mask = [](const Dims& dims) {
          return dropout_for({dims[0]})(full({DType::kF32, dims}, 1));
        };
        return Tensors{correlations(mask({kFew, kMany})),
                       correlations(transpose(mask({kMany, kFew}), {1, 0}))};
      },
      {});
  for (const Array& value : largest) EXPECT_LT(as_doubles(value)[0], 5.5 / std::sqrt(kMany));
}

TEST(Ops, DropoutDropsItsShareIndependentlyAndKeepsTheMean) {
  const Arrays means = run(
      [](const Tensors&) {
        const Tensor y = dropout_for({1000})(full({DType::kF64, {1000, 1000}}, 1));
        const Tensor mirrored = transpose(y, {1, 0});
        return Tensors{sum(convert(equal(y, 0), DType::kF64)) / 1e6, sum(y) / 1e6,
                       sum(y * mirrored) / 1e6};
      },
      {});
  EXPECT_NEAR(as_doubles(means[0])[0], 0.3, 0.002);
  EXPECT_NEAR(as_doubles(means[1])[0], 1, 0.003);
  EXPECT_NEAR(as_doubles(means[2])[0], 1, 0.006);
}

TEST(Ops, MistakesNameTheOperationAndTheShapes) {
  const Tensor a = placeholder({DType::kF32, {2, 3}});
  const Tensor b = placeholder({DType::kF32, {4}});
  EXPECT_THAT([&] { a + b; }, fails_with("f32[4] does not stretch to [2, 3]"));
  EXPECT_THAT([&] { a* iota(DType::kI32, 3); }, fails_with("got f32[2, 3] and i32[3]"));
  EXPECT_THAT([&] { reshape(a, {4, -1}); }, fails_with("reshape: f32[2, 3]"));
  EXPECT_THAT([&] { einsum("ik,k->i", a, b); }, fails_with("einsum: ik,k->i does not fit"));
  EXPECT_THAT([&] { einsum("ij,k->i", a, b); }, fails_with("does not fit"));
  EXPECT_THAT([&] { dense(a, a, b); }, fails_with("dense: the shapes"));
  EXPECT_THAT([&] { grad(a, {a}); }, fails_with("expected a scalar"));
  EXPECT_THAT([&] { run([&](auto&) { return Tensors{-a}; }, {}); }, fails_with("not one of its"));
}

}  // namespace
}  // namespace octavo::test
