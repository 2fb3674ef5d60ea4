// The pieces that a tokenizer knows, as a trie over code points in one array.
#pragma once

#include <algorithm>

#include "text/unicode.h"

namespace octavo {

constexpr int32_t kNoId = -1;

// A part of a word: its id, and how many characters it takes.
struct Piece {
  int32_t id = kNoId;
  int32_t length = 0;
};

using Pieces = std::vector<Piece>;

// Gathers a vocabulary's entries, with no allocation for each.
class PieceList {
 public:
  // Of two entries with the same text, the later one counts.
  void add(std::string_view text, int32_t id);
  int32_t size() const { return static_cast<int32_t>(entries_.size()); }

 private:
  friend class Vocabulary;
  struct Entry {
    uint32_t begin;
    uint32_t size;
    int32_t id;
  };

  std::string_view text(Entry entry) const { return {bytes_.data() + entry.begin, entry.size}; }

  std::string bytes_;
  std::vector<Entry> entries_;
};

class Vocabulary {
 public:
  // What has been read so far. A step that leaves the trie leads nowhere, and stays there.
  enum class Place : uint32_t { kNowhere, kStart };

  explicit Vocabulary(PieceList list = {});

  Place after(Place place, char32_t code) const;
  Place after(Place place, CharSpan text) const;
  Place after(Place place, std::string_view text) const;
  int32_t id(Place place) const { return nodes_[static_cast<size_t>(place)].id; }

  int32_t find(std::string_view text) const { return id(after(Place::kStart, text)); }
  // The same, but throws if there is no such piece.
  int32_t at(std::string_view text) const;
  int32_t highest_id() const { return std::ranges::max(nodes_, {}, &Node::id).id; }

  // Visits each piece that `text` starts with, the shortest first.
  template <class Visit>
  void for_each_prefix(CharSpan text, Visit visit, Place place = Place::kStart) const {
    for (int32_t length = 0; length < std::ssize(text) && place != Place::kNowhere;) {
      place = after(place, text[length++].code);
      if (id(place) != kNoId) visit(Piece{id(place), length});
    }
  }

  Piece longest_prefix(CharSpan text, Place place = Place::kStart) const;

 private:
  // In breadth-first order, so that a node's children end where the next node's begin.
  struct Node {
    char32_t code = 0;
    int32_t id = kNoId;
    uint32_t children = 0;
  };

  std::vector<Node> nodes_;
};

}  // namespace octavo
