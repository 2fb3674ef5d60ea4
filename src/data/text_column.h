// A text for each row. One that recurs is stored once, so that labels can be judged by their few
// values and not by their many rows.
#pragma once

#include <string>
#include <unordered_map>

#include "base/spool.h"

namespace octavo {

class TextColumn {
 public:
  // Past so many values, or some megabytes of them, a new value may be stored again.
  static constexpr int32_t kSurelyDistinct = 200'000;

  void push_back(std::string_view text);
  void seal();

  int64_t size() const { return codes_.size(); }
  bool empty() const { return codes_.empty(); }
  std::string_view operator[](int64_t row) const { return value(code(row)); }

  // Values are numbered in the order of their first rows.
  int32_t code(int64_t row) const { return codes_[row]; }
  int32_t value_count() const { return static_cast<int32_t>(ends_.size()); }
  std::string_view value(int32_t code) const {
    const int64_t begin = code > 0 ? ends_[code - 1] : 0;
    return bytes_.bytes().substr(begin, ends_[code] - begin);
  }
  template <class Test>
  bool all_of(Test test) const {
    for (int32_t code = 0; code < value_count(); ++code) {
      if (!test(value(code))) return false;
    }
    return true;
  }

  std::vector<Spool*> spools() { return {&codes_, &ends_, &bytes_}; }

 private:
  struct Hasher : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Stored<int32_t> codes_;
  Stored<int64_t> ends_;
  Spool bytes_;

  // Until it is sealed.
  std::unordered_map<std::string, int32_t, Hasher, std::equal_to<>> known_;
  std::string last_;
};

}  // namespace octavo
