#include "runtime/hlo_cost.h"

#include <charconv>
#include <set>

#include "base/array.h"
#include "base/error.h"
#include "base/protobuf.h"

namespace octavo {
namespace {

using protobuf::Message;

// The numbers of fields in XLA's hlo.proto and xla_data.proto.
enum ModuleField { kModule = 1, kComputations = 3, kEntryId = 6 };
enum ComputationField { kComputationName = 1, kInstructions = 2, kComputationId = 5 };
enum InstructionField {
  kOpcode = 2,
  kResultShape = 3,
  kLiteral = 8,
  kInstructionId = 35,
  kOperandIds = 36,
  kCalledIds = 38,
  kBackendConfig = 43,
  kFrontendAttributes = 68,
};
enum OtherField { kElementType = 2, kDimensions = 3, kInt32Values = 4, kEntries = 1 };
enum EntryField { kEntryKey = 1, kEntryValue = 2 };

int64_t array_bytes(const Message& shape) {
  constexpr int kBf16 = 16;  // Every other type that Octavo sends has 32 bits.
  return element_count(shape.numbers(kDimensions)) * (shape.number(kElementType) == kBf16 ? 2 : 4);
}

int64_t estimated_cycles(const Message& instruction) {
  constexpr std::string_view kMember = R"("estimated_cycles":")";
  const std::string_view config = instruction.bytes(kBackendConfig);
  int64_t cycles = 0;
  if (const size_t at = config.find(kMember); at != config.npos) {
    std::from_chars(config.data() + at + kMember.size(), config.data() + config.size(), cycles);
  }
  return cycles;
}

// A collective that runs beside other work appears in each fusion that it overlaps, under one name.
std::string_view chain_of(const Message& instruction) {
  for (const Message& entry : instruction.message(kFrontendAttributes).messages(kEntries)) {
    if (entry.bytes(kEntryKey) == "chain_id") return entry.bytes(kEntryValue);
  }
  return {};
}

class CostCounter {
 public:
  CostCounter(const Message& module, int devices) : devices_(devices) {
    for (const Message& computation : module.messages(kComputations)) {
      computations_.emplace(computation.number(kComputationId), computation);
    }
  }

  void add(int64_t id, int64_t times) {
    const Message& computation = computations_.at(id);
    // The compiler's own form of a reduce-scatter: an all-reduce of which it computes one slice.
    const bool scatters = computation.bytes(kComputationName).starts_with("all-reduce-scatter");
    std::map<int64_t, int64_t> sizes;
    for (const Message& instruction : computation.messages(kInstructions)) {
      sizes[instruction.number(kInstructionId)] = array_bytes(instruction.message(kResultShape));
      cost_.cycles += times * estimated_cycles(instruction);

      const std::string_view opcode = instruction.bytes(kOpcode);
      if (const double share = share_sent(opcode, scatters); share > 0 && is_new(instruction)) {
        for (const int64_t operand : instruction.numbers(kOperandIds)) {
          cost_.collective_bytes += times * static_cast<int64_t>(share * sizes.at(operand));
        }
      }
      const std::vector<int64_t> called = instruction.numbers(kCalledIds);
      const int64_t repeats = opcode == "while" ? trips(called.at(1)) : 1;
      for (const int64_t callee : called) add(callee, times * repeats);
    }
  }

  HloCost cost() const { return cost_; }

 private:
  // What an operation sends, over the size of its operands.
  double share_sent(std::string_view opcode, bool scatters) const {
    if (opcode.ends_with("-start")) opcode.remove_suffix(6);
    const double others = devices_ - 1;
    if (opcode == "all-gather") return others;
    if (opcode == "all-reduce") return (scatters ? 1 : 2) * others / devices_;
    if (opcode == "reduce-scatter" || opcode == "all-to-all") return others / devices_;
    return opcode == "collective-permute" ? 1 : 0;
  }

  bool is_new(const Message& collective) {
    const std::string_view chain = chain_of(collective);
    return chain.empty() || chains_.insert(chain).second;
  }

  // A loop counts from 0 up to the constant in its condition.
  int64_t trips(int64_t condition) const {
    for (const Message& instruction : computations_.at(condition).messages(kInstructions)) {
      const std::vector<int64_t> values = instruction.message(kLiteral).numbers(kInt32Values);
      if (values.size() == 1) return values[0];
    }
    throw Error("cannot tell how often a loop of the compiled program runs");
  }

  int devices_;
  std::map<int64_t, Message> computations_;
  std::set<std::string_view> chains_;
  HloCost cost_;
};

}  // namespace

HloCost hlo_cost(std::string_view module, int devices) {
  const Message parsed = Message(module).message(kModule);
  CostCounter counter(parsed, devices);
  counter.add(parsed.number(kEntryId), 1);
  return counter.cost();
}

}  // namespace octavo
