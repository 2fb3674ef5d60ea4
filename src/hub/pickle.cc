#include "hub/pickle.h"

namespace octavo {
namespace {

using enum Pickled::Kind;

constexpr int kMostSteps = 10'000'000;  // A tensor takes some 30. This bounds time and memory.
constexpr size_t kLongestName = 1000;

// The instructions of protocols 2 to 5 that plain data needs, as pickletools names them.
// clang-format off
enum Code : uint8_t {
  kProto = 0x80, kFrame = 0x95, kStop = '.', kMark = '(',
  kNoneValue = 'N', kNewTrue = 0x88, kNewFalse = 0x89, kBinFloat = 'G',
  kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kLong1 = 0x8a,
  kBinUnicode = 'X', kShortBinUnicode = 0x8c, kBinString = 'T', kShortBinString = 'U',
  kEmptyTuple = ')', kTuple1 = 0x85, kTuple2 = 0x86, kTuple3 = 0x87, kTuple = 't',
  kEmptyList = ']', kAppend = 'a', kAppends = 'e',
  kEmptyDict = '}', kSetItem = 's', kSetItems = 'u',
  kBinPut = 'q', kLongBinPut = 'r', kMemoize = 0x94, kBinGet = 'h', kLongBinGet = 'j',
  kLineGlobal = 'c', kStackGlobal = 0x93, kReduce = 'R', kBuild = 'b', kBinPersId = 'Q',
};
// clang-format on

void require(bool is_well_formed) {
  if (!is_well_formed) throw Damage("its pickle is not a list of tensors");
}

std::string read_line(FileReader& in) {
  std::string line;
  for (char c = in.number<char>(); c != '\n'; c = in.number<char>()) {
    require(line.size() < kLongestName);
    line += c;
  }
  return line;
}

// Little-endian two's complement. One too long for 64 bits is kept as its bytes.
Pickled long_integer(std::string bytes) {
  if (bytes.size() > sizeof(int64_t)) return {.kind = kOther, .text = bytes};
  const bool is_negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
  bytes.resize(sizeof(int64_t), is_negative ? '\xff' : '\0');
  Pickled value{.kind = kInteger};
  bytes.copy(reinterpret_cast<char*>(&value.number), sizeof value.number);
  return value;
}

}  // namespace

const Pickled& Pickled::as(Kind wanted) const {
  require(kind == wanted);
  return *this;
}

// One text can be recalled millions of times, and is copied each time that it is used.
const std::string& Pickled::name() const {
  require(kind == kText && text.size() <= kLongestName);
  return text;
}

const Pickled& Pickled::operator[](size_t index) const {
  require(kind == kList && index < items.size());
  return *items[index];
}

Pickle::Pickle(FileReader& in, void (*check_global)(const std::string& name))
    : check_global_(check_global) {
  for (int steps = 0; root_ == nullptr; ++steps) {
    require(steps < kMostSteps);
    step(in.number<uint8_t>(), in);
  }
}

void Pickle::step(uint8_t code, FileReader& in) {
  switch (code) {
    case kProto: return in.skip(1);
    case kFrame: return in.skip(8);
    case kStop: root_ = top(); return;
    case kMark: return marks_.push_back(stack_.size());

    case kNoneValue: return push({});
    case kNewTrue:
    case kNewFalse: return push({.kind = kOther});
    case kBinFloat: return push({.kind = kOther, .text = in.text(8)});
    case kBinInt: return push({.kind = kInteger, .number = in.number<int32_t>()});
    case kBinInt1: return push({.kind = kInteger, .number = in.number<uint8_t>()});
    case kBinInt2: return push({.kind = kInteger, .number = in.number<uint16_t>()});
    case kLong1: return push(long_integer(in.text(in.number<uint8_t>())));
    case kBinUnicode:
    case kBinString: return push({.kind = kText, .text = in.text(in.number<uint32_t>())});
    case kShortBinUnicode:
    case kShortBinString: return push({.kind = kText, .text = in.text(in.number<uint8_t>())});

    case kEmptyTuple:
    case kEmptyList: return push({.kind = kList});
    case kTuple1:
    case kTuple2:
    case kTuple3: return push({.kind = kList, .items = pop(code - kTuple1 + 1)});
    case kTuple: return push({.kind = kList, .items = pop_to_mark()});
    case kEmptyDict: return push({.kind = kDict});
    case kAppend: return append(pop(1));
    case kSetItem: return append(pop(2));
    case kAppends:
    case kSetItems: return append(pop_to_mark());

    case kBinPut: memo_[in.number<uint8_t>()] = top(); return;
    case kLongBinPut: memo_[in.number<uint32_t>()] = top(); return;
    case kMemoize: memo_[std::ssize(memo_)] = top(); return;
    case kBinGet: return stack_.push_back(recall(in.number<uint8_t>()));
    case kLongBinGet: return stack_.push_back(recall(in.number<uint32_t>()));

    case kLineGlobal: {
      const std::string module = read_line(in);
      return push_global(module, read_line(in));
    }
    case kStackGlobal: {
      const Items names = pop(2);
      return push_global(names[0]->name(), names[1]->name());
    }
    case kReduce: {
      const Items call = pop(2);
      return push({.kind = kCall, .callee = &call[0]->as(kGlobal), .argument = call[1]});
    }
    case kBuild: pop(1); return;  // An object's attributes, such as a state dict's _metadata.
    case kBinPersId: return push({.kind = kReference, .argument = pop(1)[0]});
    default: throw Damage("its pickle has the instruction {:#04x}, which no tensor needs", code);
  }
}

void Pickle::push(Pickled value) { stack_.push_back(&values_.emplace_back(std::move(value))); }

void Pickle::push_global(std::string_view module, std::string_view name) {
  push({.kind = kGlobal, .text = fmt::format("{}.{}", module, name)});
  check_global_(top()->text);
}

void Pickle::append(const Items& items) {
  top()->items.insert(top()->items.end(), items.begin(), items.end());
}

Pickled* Pickle::top() const {
  require(!stack_.empty());
  return stack_.back();
}

Pickled* Pickle::recall(int64_t key) const {
  require(memo_.contains(key));
  return memo_.at(key);
}

Pickle::Items Pickle::pop(size_t count) {
  require(count <= stack_.size());
  Items items(stack_.end() - count, stack_.end());
  stack_.resize(stack_.size() - count);
  return items;
}

Pickle::Items Pickle::pop_to_mark() {
  require(!marks_.empty() && marks_.back() <= stack_.size());
  const size_t count = stack_.size() - marks_.back();
  marks_.pop_back();
  return pop(count);
}

}  // namespace octavo
