// Reads a Python pickle as inert data. Nothing is imported or called: a call is only written down.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "hub/file_reader.h"

namespace octavo {

struct Pickled {
  enum class Kind { kNone, kInteger, kText, kList, kDict, kGlobal, kCall, kReference, kOther };

  Kind kind = Kind::kNone;
  int64_t number = 0;
  std::string text;                   // Also a global's name, as "module.name".
  const Pickled* callee = nullptr;    // Of a call, a global.
  const Pickled* argument = nullptr;  // Of a call, a list; of a reference, its persistent id.
  std::vector<const Pickled*> items;  // Of a list or tuple. Of a dict or call: key, value, key...

  // Each of these is Damage if the value is not of that kind.
  const Pickled& as(Kind wanted) const;
  int64_t integer() const { return as(Kind::kInteger).number; }
  const std::string& name() const;  // A short text.
  const Pickled& operator[](size_t index) const;
};

class Pickle {
 public:
  // Reads one pickle, and leaves `in` after it. `check_global` sees each name as soon as it is met.
  Pickle(FileReader& in, void (*check_global)(const std::string& name));
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  // Every value that was made, wherever it ended up.
  const std::deque<Pickled>& values() const { return values_; }

 private:
  using Items = std::vector<const Pickled*>;

  void step(uint8_t code, FileReader& in);
  void push(Pickled value);
  void push_global(std::string_view module, std::string_view name);
  void append(const Items& items);
  Pickled* top() const;
  Pickled* recall(int64_t key) const;
  Items pop(size_t count);
  Items pop_to_mark();

  void (*check_global_)(const std::string&);
  std::deque<Pickled> values_;  // Their one owner, so neither cycles nor depth need any care.
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, Pickled*> memo_;
  const Pickled* root_ = nullptr;
};

}  // namespace octavo
