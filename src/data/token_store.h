// The token ids of every example, end to end.
#pragma once

#include "base/hash.h"
#include "base/spool.h"

namespace octavo {

class TokenStore {
 public:
  void append(std::span<const int32_t> ids, int32_t second_type) {
    starts_.push_back(ids_.size());
    lengths_.push_back(static_cast<int32_t>(ids.size()));
    second_types_.push_back(second_type);
    ids_.append(ids);
    for (const int32_t id : ids) {
      const auto place = static_cast<uint32_t>(id);
      if (place >= is_used_.size()) is_used_.resize(size_t{place} + 1);
      if (is_used_[place]) continue;
      is_used_[place] = true;
      used_ids_.push_back(id);
    }
  }

  int64_t size() const { return lengths_.size(); }
  int64_t token_count() const { return ids_.size(); }
  std::span<const int32_t> operator[](int64_t example) const {
    return ids_.values().subspan(starts_[example], lengths_[example]);
  }
  // The same for examples with the same tokens.
  uint64_t hash(int64_t example) const {
    const std::span<const int32_t> ids = (*this)[example];
    return Hash::of({reinterpret_cast<const char*>(ids.data()), ids.size_bytes()});
  }
  // How many tokens come before the example.
  int64_t start(int64_t example) const { return starts_[example]; }
  // The position from which the example's tokens have type 1.
  int32_t second_type(int64_t example) const { return second_types_[example]; }
  std::span<const int32_t> lengths() const { return lengths_.values(); }
  // Each once, in the order in which they first occur.
  std::span<const int32_t> used_ids() const { return used_ids_.values(); }

  std::vector<Spool*> spools() { return {&ids_, &starts_, &lengths_, &second_types_, &used_ids_}; }

 private:
  Stored<int32_t> ids_, lengths_, second_types_, used_ids_;
  Stored<int64_t> starts_;
  std::vector<bool> is_used_;
};

}  // namespace octavo
