#include "data/text_column.h"

namespace octavo {

void TextColumn::push_back(std::string_view text) {
  constexpr size_t kMostKnownBytes = 16'000'000;
  if (const auto known = known_.find(text); known != known_.end()) {
    return codes_.push_back(known->second);
  }
  const bool has_room = value_count() < kSurelyDistinct && bytes_.byte_count() < kMostKnownBytes;
  if (has_room) known_.emplace(text, value_count());
  // The questions on one context follow each other.
  if (has_room || text != last_) {
    last_ = text;
    bytes_.append(text);
    ends_.push_back(static_cast<int64_t>(bytes_.byte_count()));
  }
  codes_.push_back(value_count() - 1);
}

void TextColumn::seal() {
  known_ = {};
  for (Spool* spool : spools()) spool->seal();
}

}  // namespace octavo
