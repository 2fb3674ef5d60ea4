#include "data/dataset.h"

#include "base/hash.h"

#include <algorithm>

namespace octavo {

std::pair<int64_t, int64_t> Dataset::examples_of(int64_t row) const {
  if (tokens.size() == 0) return {0, 0};
  if (windows.empty()) return {row, row + 1};
  const std::span<const Window> all = windows.values();
  return {std::ranges::lower_bound(all, row, {}, &Window::row) - all.begin(),
          std::ranges::upper_bound(all, row, {}, &Window::row) - all.begin()};
}

std::span<const Token> Dataset::context_of(int64_t example) const {
  const Window& window = windows[example];
  return offsets.values().subspan(tokens.start(example) + window.first, window.size);
}

std::string Dataset::where(Place place) const {
  return at_line(files[place.file].path, place.number, files[place.file].unit);
}

uint64_t Texts::hash() const {
  const auto plain = [](std::string_view text) {
    std::string lower = ascii_lower(text);
    std::erase_if(lower, [](unsigned char c) { return c <= ' '; });
    return lower;
  };
  uint64_t rest = second ? Hash::of(plain(*second)) : 0;
  for (const std::string& choice : choices) rest = Hash::of(plain(choice), rest);
  return Hash::of(plain(first), rest);
}

void Dataset::read_texts(int64_t first, int64_t last,
                         const std::function<void(int64_t row, const Texts&)>& take) const {
  int64_t row = first;
  for (uint32_t file = 0; row < last && file < files.size(); ++file) {
    if (places[row].file != file) continue;
    read_again(file, [&](Place place, const Texts& texts) {
      // One line of SQuAD's may hold several rows.
      if (place.number == places[row].number && texts.hash() == text_hashes[row]) {
        take(row++, texts);
      }
      return row < last && places[row].file == file;
    });
  }
}

void Dataset::add_gap(std::string_view id) {
  gaps.push_back(rows());
  gap_ids.push_back(id);
}

void Dataset::seal() {
  for (TextColumn* column : {&labels, &ids, &groups, &folds, &contexts, &gap_ids}) column->seal();
  for (Spool* spool : spools()) spool->seal();
}

std::vector<Spool*> Dataset::spools() {
  return concat<Spool*>({{&places, &text_hashes, &weights, &gaps, &windows, &offsets},
                         labels.spools(),
                         ids.spools(),
                         groups.spools(),
                         folds.spools(),
                         contexts.spools(),
                         gap_ids.spools(),
                         tokens.spools()});
}

void Dataset::release() const {
  for (const Spool* spool : const_cast<Dataset*>(this)->spools()) spool->release();
}

void Dataset::copy_row(const Dataset& from, int64_t row) {
  constexpr int64_t kHeldRows = 1 << 16;
  for (auto [example, last] = from.examples_of(row); example < last; ++example) {
    const std::span<const int32_t> own = from.tokens[example];
    tokens.append(own, from.tokens.second_type(example));
    if (from.windows.empty()) continue;
    Window window = from.windows[example];
    window.row = static_cast<int32_t>(rows());
    windows.push_back(window);
    if (from.offsets.empty()) continue;
    offsets.append(from.offsets.values().subspan(from.tokens.start(example), own.size()));
  }
  places.push_back(from.places[row]);
  text_hashes.push_back(from.text_hashes[row]);
  for (size_t i = 0; i < columns.label.size(); ++i) labels.push_back(from.label(row, i));
  for (const auto column : {&Dataset::ids, &Dataset::groups, &Dataset::folds, &Dataset::contexts}) {
    if (!(from.*column).empty()) (this->*column).push_back((from.*column)[row]);
  }
  if (!from.weights.empty()) weights.push_back(from.weights[row]);
  if (rows() % kHeldRows == 0) from.release();
}

Dataset Dataset::slice(int64_t first, int64_t last) const {
  Dataset part{origin()};
  for (int64_t row = first; row < last; ++row) part.copy_row(*this, row);
  part.seal();
  release();
  return part;
}

Dataset Dataset::only(const std::vector<bool>& is_wanted) const {
  Dataset part{origin()};
  for (int64_t row = 0; row < rows(); ++row) {
    if (is_wanted[row]) part.copy_row(*this, row);
  }
  part.seal();
  release();
  return part;
}

Dataset Dataset::without(const std::vector<bool>& is_bad,
                         const std::vector<bool>& is_file_gone) const {
  Dataset rest{origin()};
  for (int64_t row = 0, gap = 0; row <= rows(); ++row) {
    for (; gap < gaps.size() && gaps[gap] == row; ++gap) rest.add_gap(gap_ids[gap]);
    if (row == rows()) break;
    if (!is_file_gone.empty() && is_file_gone[places[row].file]) continue;
    is_bad[row] ? rest.add_gap(ids.empty() ? "" : ids[row]) : rest.copy_row(*this, row);
  }
  rest.seal();
  return rest;
}

Dataset Dataset::followed_by(const Dataset& more) const {
  Dataset both{more.origin()};
  for (const Dataset* part : {this, &more}) {
    for (int64_t row = 0; row < part->rows(); ++row) both.copy_row(*part, row);
    part->release();
  }
  both.seal();
  return both;
}

}  // namespace octavo
