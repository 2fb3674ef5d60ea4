#include "support.h"

#include <hwy/targets.h>

#include <bit>
#include <cstdlib>

#include "doctor/random_bert.h"
#include "graph/autodiff.h"

namespace octavo::test {
namespace {

Program traced(const Body& body, const Arrays& like, bool kernels) {
  Signature signature{.name = "test"};
  for (const Array& array : like) signature.inputs.push_back(array.shape());
  return trace_program(signature, {.kernels = kernels}, body);
}

// A scalar in which every element of every result has a weight of its own.
Tensor weighted_total(const Tensors& results) {
  Tensor total = full({results[0].type(), {}}, 0);
  double shift = 0;
  for (const Tensor& y : results) {
    const Tensor bits = (iota(DType::kU32, y.shape().elements()) + (shift += 7)) * 2654435761.0;
    const Tensor weights = convert(bits >> 22, y.type()) / 512 - 0.9;
    total = total + sum(y * reshape(weights, y.dims()));
  }
  return total;
}

// Keeps every test away from the user's cache and the machine's accelerators.
class Seclusion : public ::testing::Environment {
  void SetUp() override {
    ::setenv("OCTAVO_CACHE", (folder_.path() / "cache").c_str(), /*overwrite=*/1);
    ::setenv("OCTAVO_SYSROOT", (folder_.path() / "root").c_str(), /*overwrite=*/1);
  }

  TemporaryFolder folder_;
};

const auto* const kSeclusion = ::testing::AddGlobalTestEnvironment(new Seclusion);

}  // namespace

Devices& cpu() {
  static Devices devices({.platform = "cpu", .compile_cache = false});
  return devices;
}

void on_each_instruction_set(const std::function<void()>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

Compiled::Compiled(const Body& body, const Arrays& like, bool kernels)
    : program_(traced(body, like, kernels)), executable_(cpu().compile(program_)) {}

Arrays Compiled::operator()(const Arrays& inputs) const {
  Buffers buffers;
  for (const Array& input : inputs) buffers.push_back(cpu().upload(input));
  Arrays results;
  for (const Buffer& result : executable_(buffers)) results.push_back(result.download());
  return results;
}

Arrays run(const Body& body, const Arrays& inputs, bool kernels) {
  return Compiled(body, inputs, kernels)(inputs);
}

Array normal(const Dims& dims, DType type) {
  static Random random(1);
  std::vector<double> values(element_count(dims));
  for (double& value : values) value = random.normal();
  if (type == DType::kF64) return {dims, values};
  return {dims, std::vector<float>(values.begin(), values.end())};
}

Array integers(const Dims& dims, std::vector<int32_t> values) { return {dims, std::move(values)}; }

std::vector<double> as_doubles(const Array& array) {
  const auto widen = [](auto values) { return std::vector<double>(values.begin(), values.end()); };
  switch (array.shape().type) {
    case DType::kF64: return widen(array.values<double>());
    case DType::kF32: return widen(array.values<float>());
    case DType::kU32: return widen(array.values<uint32_t>());
    default: return widen(array.values<int32_t>());
  }
}

void expect_close(const Arrays& actual, const Arrays& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(actual[i].shape().dims, expected[i].shape().dims) << "result " << i;
    const std::vector<double> got = as_doubles(actual[i]);
    const std::vector<double> wanted = as_doubles(expected[i]);
    double largest = 0;
    for (const double value : wanted) largest = std::max(largest, std::abs(value));
    for (size_t j = 0; j < got.size(); ++j) {
      ASSERT_NEAR(got[j], wanted[j], tolerance * largest) << "result " << i << ", element " << j;
    }
  }
}

Body with_gradients(const Body& body) {
  return [body](const Tensors& inputs) {
    Tensors floats = inputs;
    std::erase_if(floats, [](const Tensor& x) { return !is_float(x.type()); });
    const Tensors results = body(inputs);
    return concat({results, grad(weighted_total(results), floats)});
  };
}

void expect_right_gradients(const Body& body, const Arrays& inputs) {
  constexpr double kNudge = 1e-6;
  const Compiled total([&](const Tensors& x) { return Tensors{weighted_total(body(x))}; }, inputs);
  Arrays measured;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_float(inputs[i].shape().type)) continue;
    const auto total_at = [&](size_t element, double nudge) {
      std::vector<double> values = as_doubles(inputs[i]);
      values[element] += nudge;
      Arrays nudged = inputs;
      nudged[i] = {inputs[i].shape().dims, values};
      return as_doubles(total(nudged)[0])[0];
    };
    std::vector<double> slopes(inputs[i].shape().elements());
    for (size_t j = 0; j < slopes.size(); ++j) {
      slopes[j] = (total_at(j, kNudge) - total_at(j, -kNudge)) / (2 * kNudge);
    }
    measured.emplace_back(inputs[i].shape().dims, slopes);
  }
  const Arrays results = run(with_gradients(body), inputs);
  expect_close({results.end() - std::ssize(measured), results.end()}, measured, 1e-6);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "octavo-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw Error("cannot create {}", name);
  path_ = name;
}

fs::path TemporaryFolder::write(const std::string& name, std::string_view bytes) const {
  write_file(path_ / name, bytes);
  return path_ / name;
}

TrainOptions counting_job(const TemporaryFolder& folder) {
  write_random_bert(folder.path(),
                    {{"hidden_size", 16},
                     {"num_hidden_layers", 1},
                     {"num_attention_heads", 2},
                     {"intermediate_size", 32},
                     {"max_position_embeddings", 8}},
                    {"a", "b"});
  std::string rows = "text,label\n";
  for (unsigned row = 0; row < 64; ++row) {
    for (const unsigned bit : {1, 2, 4}) rows += (row & bit) != 0 ? "a " : "b ";
    rows += fmt::format(",{}\n", std::popcount(row & 7));
  }
  TrainOptions options;
  options.model = folder.path();
  options.train = options.valid = {folder.write("rows.csv", rows)};
  options.out = folder.path() / "run";
  options.devices = {.platform = "cpu", .compile_cache = false};
  return options;
}

}  // namespace octavo::test
