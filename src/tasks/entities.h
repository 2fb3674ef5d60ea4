// Entities, and the two ways in which files mark them: a tag for each word, or spans of characters.
#pragma once

#include "data/bad_rows.h"
#include "data/worded_text.h"

namespace octavo {

// The words [first, last).
struct Entity {
  size_t first = 0, last = 0;
  std::string type;

  auto operator<=>(const Entity&) const = default;
};

// How a set of tags spells entities.
class TagScheme {
 public:
  explicit TagScheme(const Names& tags);

  // Prefixed tags are read as seqeval does by default, so an entity may begin with I-. Of plain
  // tags, a run of one kind is an entity if the scheme has an "O", and otherwise each word is.
  std::vector<Entity> entities(const Names& tags) const;
  Names tags(std::span<const Entity> entities, size_t words) const;
  // Every tag that these kinds of entity can have, with "O" first.
  Names all_tags(const Names& types) const;

  bool has_prefixes() const { return has_prefixes_; }
  // Without its prefix. It is empty for "O".
  std::string type_of(const std::string& tag) const;

 private:
  bool has_prefixes_, has_outside_;
  char inside_ = 'I', end_ = 'I', single_ = 'B';
};

// A row's words, and what its label says of them.
struct Annotated : WordedText {
  std::optional<Names> tags;     // One for each word, if the label has tags.
  std::vector<Entity> entities;  // Or else those of its spans, in order.
  int64_t widened = 0;           // The spans that began or ended inside a word.
};

// A label that does not fit its text makes the row bad, and gives no entities.
Annotated read_annotated(const Dataset& data, int64_t row, BadRows* bad = nullptr);

}  // namespace octavo
