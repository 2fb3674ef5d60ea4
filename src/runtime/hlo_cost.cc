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
enum ComputationField { kComputationName = 1, kInstructions = 2, kComputationId = 5, kRootId = 6 };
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
enum OtherField {
  kElementType = 2,
  kDimensions = 3,
  kTupleShapes = 4,
  kInt32Values = 4,
  kEntries = 1
};
enum EntryField { kEntryKey = 1, kEntryValue = 2 };

int64_t array_bytes(const Message& shape) {
  enum Type { kBool = 1, kScratch = 2, kF16 = 10, kTuple = 13, kBf16 = 16 };
  const int64_t elements = element_count(shape.numbers(kDimensions));
  switch (shape.number(kElementType)) {
    case kBool: return elements;
    case kScratch: return 0;  // cuBLAS's, which it seldom touches.
    case kF16:
    case kBf16: return 2 * elements;
    case kTuple: break;
    default: return 4 * elements;
  }
  int64_t bytes = 0;
  for (const Message& part : shape.messages(kTupleShapes)) bytes += array_bytes(part);
  return bytes;
}

using Computations = std::map<int64_t, Message>;

Computations computations_of(const Message& module) {
  Computations all;
  for (const Message& one : module.messages(kComputations)) {
    all.emplace(one.number(kComputationId), one);
  }
  return all;
}

// A loop counts from 0 up to the constant in its condition, or in a fusion there.
int64_t trips(const Computations& computations, int64_t condition) {
  for (const Message& instruction : computations.at(condition).messages(kInstructions)) {
    const std::vector<int64_t> values = instruction.message(kLiteral).numbers(kInt32Values);
    if (values.size() == 1) return values[0];
    const std::vector<int64_t> called = instruction.numbers(kCalledIds);
    if (!called.empty()) return trips(computations, called[0]);
  }
  throw Error("cannot tell how often a loop of the compiled program runs");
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

// A computation's instructions, each after its operands.
struct Instructions {
  explicit Instructions(const Message& computation) : all(computation.messages(kInstructions)) {
    for (const Message& one : all) {
      sizes[one.number(kInstructionId)] = array_bytes(one.message(kResultShape));
    }
  }

  std::vector<Message> all;
  std::map<int64_t, int64_t> sizes;
};

class CostCounter {
 public:
  CostCounter(const Message& module, int devices)
      : devices_(devices), computations_(computations_of(module)) {}

  void add(int64_t id, int64_t times) {
    const Message& computation = computations_.at(id);
    // The compiler's own form of a reduce-scatter: an all-reduce of which it computes one slice.
    const bool scatters = computation.bytes(kComputationName).starts_with("all-reduce-scatter");
    const Instructions inside(computation);
    for (const Message& instruction : inside.all) {
      cost_.cycles += times * estimated_cycles(instruction);

      const std::string_view opcode = instruction.bytes(kOpcode);
      if (const double share = share_sent(opcode, scatters); share > 0 && is_new(instruction)) {
        for (const int64_t operand : instruction.numbers(kOperandIds)) {
          cost_.collective_bytes += times * static_cast<int64_t>(share * inside.sizes.at(operand));
        }
      }
      const std::vector<int64_t> called = instruction.numbers(kCalledIds);
      const int64_t repeats = opcode == "while" ? trips(computations_, called.at(1)) : 1;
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

  int devices_;
  Computations computations_;
  std::set<std::string_view> chains_;
  HloCost cost_;
};

// A fused kernel touches only what it slices from an array, or puts into one.
int64_t fusion_bytes(const Message& computation) {
  const Instructions inside(computation);
  std::map<int64_t, int64_t> read;
  int64_t bytes = inside.sizes.at(computation.number(kRootId));
  for (size_t left = inside.all.size(); left > 0; --left) {
    const Message& one = inside.all[left - 1];
    const std::string_view opcode = one.bytes(kOpcode);
    const int64_t id = one.number(kInstructionId), size = inside.sizes.at(id);
    const std::vector<int64_t> operands = one.numbers(kOperandIds);
    if (opcode == "parameter") bytes += std::min(size, read[id]);
    int64_t of_first = operands.empty() ? 0 : inside.sizes.at(operands[0]);
    if (opcode == "bitcast" && read.contains(id)) of_first = read[id];
    if (opcode.ends_with("slice") || opcode == "gather") of_first = size;
    if (opcode == "dynamic-update-slice" || opcode == "scatter") {
      bytes -= size - inside.sizes.at(operands.at(opcode == "scatter" ? 2 : 1));
      of_first = 0;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      read[operands[i]] += i == 0 ? of_first : inside.sizes.at(operands[i]);
    }
  }
  return bytes;
}

void add_launches(const Computations& computations, int64_t id, int64_t times, HloCost& cost) {
  static const std::set<std::string_view> free = {"parameter", "constant",          "bitcast",
                                                  "tuple",     "get-tuple-element", "opt-barrier"};
  const Instructions inside(computations.at(id));
  for (const Message& one : inside.all) {
    const std::string_view opcode = one.bytes(kOpcode);
    const std::vector<int64_t> called = one.numbers(kCalledIds);
    if (free.contains(opcode) || opcode.ends_with("-done")) continue;
    if (opcode == "while" || opcode == "call" || opcode == "async-start") {
      const int64_t repeats = opcode == "while" ? trips(computations, called.at(1)) : 1;
      add_launches(computations, called.at(0), times * repeats, cost);
      continue;
    }
    int64_t bytes = inside.sizes.at(one.number(kInstructionId));
    for (const int64_t operand : one.numbers(kOperandIds)) bytes += inside.sizes.at(operand);
    cost.launches += times;
    cost.bytes_accessed +=
        times * (opcode == "fusion" ? fusion_bytes(computations.at(called.at(0))) : bytes);
  }
}

}  // namespace

HloCost gpu_cost(std::string_view module) {
  const Message parsed = Message(module).message(kModule);
  HloCost cost;
  add_launches(computations_of(parsed), parsed.number(kEntryId), 1, cost);
  return cost;
}

HloCost tpu_cost(std::string_view module, int devices) {
  const Message parsed = Message(module).message(kModule);
  CostCounter counter(parsed, devices);
  counter.add(parsed.number(kEntryId), 1);
  return counter.cost();
}

}  // namespace octavo
