// What the columns of a file are for.
#pragma once

#include <string>
#include <vector>

#include "base/lists.h"

namespace octavo {

template <class T>
struct Roles {
  T text;                // For question answering, the question.
  T text_pair;           // And the context.
  std::vector<T> label;  // And the answers, perhaps with a column for their starts.
  T id, weight;
  T group;                 // Of --metrics-by.
  T fold;                  // A row's fold, or the group with which it goes into one.
  std::vector<T> choices;  // One for each, or one that lists them.
  T negative;              // For embeddings: a text that does not match.

  std::vector<T> all_but_labels() const {
    return concat<T>({{text, text_pair, id, weight, group, fold, negative}, choices});
  }
};

// Each is a name, or a number from 1, or empty for none.
using ColumnNames = Roles<std::string>;

}  // namespace octavo
