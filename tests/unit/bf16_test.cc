// The dense kernel in bf16, against sums in fp64 of operands that XLA has rounded.
#include <cpuid.h>
#include <ucontext.h>

#include <bit>
#include <cmath>
#include <csignal>
#include <cstring>

#include "kernels/dense.h"
#include "support.h"

namespace octavo::test {
namespace {

using kernels::Arithmetic;

// Where the processor refuses an instruction of AMX, this carries it out as Intel's manual has it.
// So the kernel's own machine code is what runs.
class AmxEmulator {
 public:
  AmxEmulator() {
    struct sigaction action {};
    action.sa_sigaction = carry_out;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGILL, &action, &before_);
  }
  AmxEmulator(const AmxEmulator&) = delete;
  AmxEmulator& operator=(const AmxEmulator&) = delete;
  ~AmxEmulator() { ::sigaction(SIGILL, &before_, nullptr); }

 private:
  struct Tile {
    uint32_t rows[16][16];
  };

  static void require(bool holds) {
    if (!holds) std::abort();
  }

  // Null releases the tiles.
  static void configure(const uint8_t* bytes) {
    uint8_t full[64] = {1};  // Palette 1, and then eight tiles of 16 rows of 64 bytes.
    for (size_t tile = 0; tile < 8; ++tile) {
      full[16 + 2 * tile] = 64;
      full[48 + tile] = 16;
    }
    is_configured = bytes != nullptr && std::memcmp(bytes, full, sizeof full) == 0;
  }

  static void add_product(Tile& sums, const Tile& a, const Tile& b) {
    const auto even = [](uint32_t pair) { return std::bit_cast<float>(pair << 16); };
    const auto odd = [](uint32_t pair) { return std::bit_cast<float>(pair & 0xffff0000); };
    for (int m = 0; m < 16; ++m) {
      for (int n = 0; n < 16; ++n) {
        auto sum = std::bit_cast<float>(sums.rows[m][n]);
        for (int k = 0; k < 16; ++k) {
          sum += even(a.rows[m][k]) * even(b.rows[k][n]) + odd(a.rows[m][k]) * odd(b.rows[k][n]);
        }
        sums.rows[m][n] = std::bit_cast<uint32_t>(sum);
      }
    }
  }

  // Each has a VEX prefix of three bytes, an opcode and a ModRM byte. The kernel's addresses are in
  // RAX, and its strides in RCX.
  static void carry_out(int /*signal*/, siginfo_t* info, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const auto* code = static_cast<const uint8_t*>(info->si_addr);
    auto* memory = std::bit_cast<uint8_t*>(registers[REG_RAX]);
    const int prefix = code[2] & 3, opcode = code[3];
    Tile& tile = tiles[code[4] >> 3 & 7];
    require(code[0] == 0xc4 && code[1] == 0xe2);
    registers[REG_RIP] += opcode == 0x4b ? 6 : 5;
    if (opcode == 0x49 && prefix == 0) return configure(code[4] == 0 ? memory : nullptr);
    require(is_configured);
    if (opcode == 0x49 && prefix == 3) {
      tile = {};
    } else if (opcode == 0x5c && prefix == 2) {
      add_product(tile, tiles[code[4] & 7], tiles[~code[2] >> 3 & 7]);
    } else {
      require(opcode == 0x4b && prefix >= 2 && (code[5] & 0x3f) == 0x08);
      for (uint32_t* row : tile.rows) {
        prefix == 3 ? std::memcpy(row, memory, 64) : std::memcpy(memory, row, 64);
        memory += registers[REG_RCX] << (code[5] >> 6);
      }
    }
  }

  static inline Tile tiles[8];
  static inline bool is_configured = false;
  struct sigaction before_ {};
};

// Of x, the weight, the bias and dy: y and the three gradients.
Arrays by_definition(const Arrays& inputs) {
  const Arrays narrow = run(
      [](const Tensors& in) {
        return Tensors{convert(in[0], DType::kBF16), convert(in[1], DType::kBF16),
                       convert(in[3], DType::kBF16)};
      },
      inputs);
  return run(
      [](Tensors in) {
        for (Tensor& x : in) x = convert(x, DType::kF64);
        const Tensor &x = in[0], &weight = in[1], &dy = in[2];
        return Tensors{einsum("ri,oi->ro", x, weight) + in[3], einsum("ro,oi->ri", dy, weight),
                       einsum("ro,ri->oi", dy, x), sum(in[4], {0})};
      },
      concat({narrow, {inputs[2], inputs[3]}}));
}

Arrays by_kernel(const Arrays& inputs, Arithmetic arithmetic) {
  const auto in = [&](size_t i) { return inputs[i].values<float>().data(); };
  const Arrays like{inputs[3], inputs[0], inputs[1], inputs[2]};
  std::vector<std::vector<float>> out;
  for (const Array& one : like) out.emplace_back(one.shape().elements());
  const Dims& x = inputs[0].shape().dims;
  const kernels::Dense dense{x[0], x[1], inputs[2].shape().dims[0], in(0), in(1), arithmetic};
  kernels::dense(dense, in(2), out[0].data(), {});
  kernels::dense_gradient(dense, {in(3), out[1].data(), out[2].data(), out[3].data()}, {});
  Arrays results;
  for (size_t i = 0; i < like.size(); ++i) results.emplace_back(like[i].shape().dims, out[i]);
  return results;
}

// Rows, inputs and outputs: few rows, ragged edges, and in each product sums over several slices.
void expect_bf16_matches(const std::function<void(const std::function<void(Arithmetic)>&)>& each) {
  for (const Dims& n :
       {Dims{1, 1, 1}, {48, 64, 128}, {7, 33, 3}, {431, 67, 50}, {19, 1601, 35}, {130, 17, 1570}}) {
    Arrays inputs;
    for (const Dims& dims : {Dims{n[0], n[1]}, {n[2], n[1]}, {n[2]}, {n[0], n[2]}}) {
      inputs.push_back(normal(dims, DType::kF32));
    }
    const Arrays expected = by_definition(inputs);
    each([&](Arithmetic how) { expect_close(by_kernel(inputs, how), expected, 3e-6); });
  }
}

TEST(Bf16, ByEmulationOnEachInstructionSet) {
  expect_bf16_matches([](const auto& check) {
    on_each_instruction_set([&] { check(Arithmetic::kEmulatedBf16); });
  });
}

TEST(Bf16, ByTheInstructionsOfAvx512) {
  if (kernels::bf16_arithmetic() == Arithmetic::kEmulatedBf16) GTEST_SKIP() << "no AVX512-BF16";
  expect_bf16_matches([](const auto& check) { check(Arithmetic::kAvx512Bf16); });
}

TEST(Bf16, ByAmxOrItsEmulator) {
  if (kernels::bf16_arithmetic() == Arithmetic::kEmulatedBf16) GTEST_SKIP() << "no AVX512-BF16";
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  if ((edx & 1U << 24) != 0 && kernels::bf16_arithmetic() != Arithmetic::kAmx) {
    GTEST_SKIP() << "the system refuses AMX, and the emulator would get only some instructions";
  }
  const AmxEmulator emulator;
  expect_bf16_matches([](const auto& check) { check(Arithmetic::kAmx); });
}

TEST(Bf16, RoundsATieToEvenAndKeepsWhatIsNotFinite) {
  const std::vector<float> x{1 + 0x1p-8F, 1 + 0x3p-8F, -INFINITY, std::bit_cast<float>(0x7fffffff)};
  const float one = 1, zero = 0;
  for (const Arithmetic how : {Arithmetic::kEmulatedBf16, kernels::bf16_arithmetic()}) {
    std::vector<float> y(x.size());
    kernels::dense({std::ssize(x), 1, 1, x.data(), &one, how}, &zero, y.data(), {});
    EXPECT_THAT(y, ::testing::ElementsAre(1, 1 + 0x1p-6F, -INFINITY, ::testing::IsNan()));
  }
}

}  // namespace
}  // namespace octavo::test
