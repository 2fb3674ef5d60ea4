// Finds the rows that have the same text.
#include <algorithm>

#include "tasks/subsets.h"

namespace octavo {
namespace {

// Finds the first row with a text's hash, in an open table of rows.
class FirstRows {
 public:
  static constexpr int32_t kNone = -1;

  explicit FirstRows(std::span<const uint64_t> hashes)
      : hashes_(hashes), slots_(2 * hashes.size() + 1, kNone) {
    for (auto row = static_cast<int32_t>(hashes.size()); row-- > 0;) {
      slots_[slot_of(hashes[row])] = row;
    }
  }

  int32_t operator[](uint64_t hash) const { return slots_[slot_of(hash)]; }

 private:
  size_t slot_of(uint64_t hash) const {
    size_t at = hash % slots_.size();
    while (slots_[at] != kNone && hashes_[slots_[at]] != hash) at = (at + 1) % slots_.size();
    return at;
  }

  std::span<const uint64_t> hashes_;
  LargeVector<int32_t> slots_;
};

// How many rows have some trait, and the first of them with the row that it matches.
struct Matches {
  int64_t count = 0, row = 0, earlier = 0;

  void add(int64_t one, int64_t other) {
    if (count++ > 0) return;
    row = one;
    earlier = other;
  }
};

}  // namespace

Strata first_copies(const Dataset& data) {
  const FirstRows first_rows(data.text_hashes.values());
  Strata firsts(data.rows());
  for (int32_t row = 0; row < data.rows(); ++row) firsts[row] = first_rows[data.text_hashes[row]];
  return firsts;
}

std::vector<std::string> repeated_texts(const Split& train, const Dataset* valid,
                                        const Dataset* test) {
  const Dataset& data = train.data;
  const auto disagree = [&](int64_t a, int64_t b) {
    if (has_window_examples(data.form) || train.targets.rows() == 0) return false;
    return !std::ranges::equal(train.targets[a], train.targets[b]);
  };
  const FirstRows first_rows(data.text_hashes.values());
  Matches duplicates, conflicts;
  for (int32_t row = 0; row < data.rows(); ++row) {
    const int32_t first = first_rows[data.text_hashes[row]];
    if (first == row) continue;
    duplicates.add(row, first);
    if (disagree(row, first)) conflicts.add(row, first);
  }
  const auto shared = [&](const Dataset* other) {
    Matches matches;
    for (int64_t row = 0; other != nullptr && row < other->rows(); ++row) {
      const int32_t first = first_rows[other->text_hashes[row]];
      if (first != FirstRows::kNone) matches.add(row, first);
    }
    return matches;
  };

  std::vector<std::string> lines;
  const auto tell = [&](const Matches& matches, const Dataset* own, std::string_view what) {
    if (matches.count == 0) return;
    lines.push_back(fmt::format("{} in {}, such as {} and {}", what, counted(matches.count, "row"),
                                own->where(matches.row), data.where(matches.earlier)));
  };
  tell(duplicates, &data, "duplicate texts");
  tell(conflicts, &data, "conflicting labels for one text");
  tell(shared(valid), valid, "validation texts that are shared with training");
  tell(shared(test), test, "test texts that are shared with training");
  return lines;
}

}  // namespace octavo
