// Finds the texts, the labels and the other roles among a file's columns.
#pragma once

#include "data/column_finder.h"
#include "data/roles.h"

namespace octavo {

// Those that are not empty.
Names all_of_roles(const ColumnNames& names);

// What a row consists of.
enum class Form {
  kText,
  kPair,
  kQuestion,    // And its context.
  kTextOrPair,  // With this and the next, the file decides.
  kAny,
  kWords,    // A text or a list of words, whose parts have the labels.
  kChoices,  // A prompt, and several endings.
  kProse,    // A text that is its own label.
  kMatches,  // A text, one that matches it, and perhaps one that does not. Each is read by itself.
};

// Whether a row's text is read whole, in windows that are examples of their own.
inline bool has_window_examples(Form form) {
  return form == Form::kQuestion || form == Form::kWords || form == Form::kProse;
}

// Whether a row gives several examples that are learnt together, and so stay in one step.
inline bool is_grouped(Form form) { return form == Form::kChoices || form == Form::kMatches; }

// Whether a row's labels and predictions refer to a text of its own, which is then kept.
inline bool has_contexts(Form form) {
  return form == Form::kQuestion || form == Form::kWords || form == Form::kChoices;
}

// Whether a row can be learnt from and scored without a column of labels.
inline bool labels_itself(Form form) { return form == Form::kProse || form == Form::kMatches; }

enum class Need { kNo, kIfPresent, kYes };

struct ColumnRequest {
  ColumnNames given;  // By the user, so these must exist. A label may list several, with commas.
  ColumnNames preferred;  // Tried before the usual names: those that the model was trained on.
  Form form = Form::kAny;
  Need label = Need::kYes;
  bool wants_marks = false;          // Unless labels are named, every column of 0 and 1 is one.
  bool may_lack_labels = false;      // A later file, whose labels are then empty.
  std::string text_flag = "--text";  // For messages.
  std::string fold_flag = "--group";
};

struct Columns : Roles<Column> {
  Form form = Form::kText;
  std::vector<std::string> notes;  // What the user may want to know about the choice.
};

Columns choose_columns(const Table& table, const ColumnRequest& request);

}  // namespace octavo
