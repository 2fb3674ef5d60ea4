// Runs graphs on the CPU plugin, and compares what comes back.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/random.h"
#include "graph/ops.h"
#include "job/options.h"
#include "runtime/devices.h"

namespace octavo::test {

using Arrays = std::vector<Array>;
using Body = std::function<Tensors(const Tensors&)>;

// One CPU device, with the kernels on offer.
Devices& cpu();

// Those of the kernels that this machine has.
void on_each_instruction_set(const std::function<void()>& check);

// A function of arrays, compiled once for the shapes of `like`.
class Compiled {
 public:
  Compiled(const Body& body, const Arrays& like, bool kernels = false);
  Arrays operator()(const Arrays& inputs) const;

  const Program& program() const { return program_; }
  int64_t temporary_bytes() const { return executable_.memory_use().temporary; }

 private:
  Program program_;
  Executable executable_;
};

Arrays run(const Body& body, const Arrays& inputs, bool kernels = false);

// Normal values, different at each call, but the same in every run of a test.
Array normal(const Dims& dims, DType type = DType::kF64);
Array integers(const Dims& dims, std::vector<int32_t> values);
std::vector<double> as_doubles(const Array& array);

// Every element is within `tolerance` of the expected array's largest magnitude.
void expect_close(const Arrays& actual, const Arrays& expected, double tolerance);

// `body`, followed by the gradient of each float input, for fixed and uneven result gradients.
Body with_gradients(const Body& body);

// Checks each element of each float input's gradient against a central difference, in fp64.
void expect_right_gradients(const Body& body, const Arrays& inputs);

// Matches a call that throws an Error whose message holds `text`.
inline auto fails_with(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
}

// A folder that lasts as long as this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { fs::remove_all(path_); }

  const fs::path& path() const { return path_; }
  fs::path write(const std::string& name, std::string_view bytes) const;

 private:
  fs::path path_;
};

// A run in `folder` of a very small BERT with random weights. Each text has the word "a" from 0 to
// 3 times, and that count is its label.
TrainOptions counting_job(const TemporaryFolder& folder);

}  // namespace octavo::test
