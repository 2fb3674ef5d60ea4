#include "data/forms.h"

#include "data/worded_text.h"
#include "table/literal.h"

namespace octavo {
namespace {

// The first rows are enough to tell what a column holds.
std::span<const Fields> first_rows(const Table& table) {
  return std::span(table.sample()).first(std::min<size_t>(table.sample().size(), 1000));
}

template <class Test>
bool any_cell(const Table& table, Column column, const Test& test) {
  return column && std::ranges::any_of(first_rows(table), [&](const Fields& row) {
           return static_cast<bool>(test(trim(row[*column])));
         });
}

bool holds_spans(const Table& table, Column column) {
  return any_cell(table, column,
                  [](std::string_view cell) { return has_span(parse_literal(cell)); });
}

// Beside lists of words, it is enough that nearly every row has as many tags.
bool holds_tags(const Table& table, Column column, Column words) {
  TagClues clues;
  size_t matches = 0;
  for (const Fields& row : first_rows(table)) {
    clues.add(row[*column]);
    const size_t count = words ? listed_words(row[*words]).value_or(Names()).size() : 0;
    matches += count > 1 && count == tags_in(row[*column]).size() ? 1 : 0;
  }
  return clues.are_enough() || 2 * matches > first_rows(table).size();
}

// Those that may hold the tags or spans, the likeliest first.
std::vector<Column> candidates_for_tags(const ColumnFinder& finder, const ColumnRequest& request) {
  if (!request.given.label.empty()) return finder.listed(request.given.label[0], "--label");
  std::vector<Column> columns = finder.all(request.preferred.label, "--label");
  if (!columns.empty()) return columns;
  columns = finder.annotations();
  for (const std::string& name : kTagNames) columns.push_back(finder.find("--label", "", name));
  std::erase(columns, Column());
  return columns;
}

// Whether a file that has labels of whole texts too is meant for those.
bool has_other_labels(const ColumnFinder& finder, const ColumnRequest& request, Column tags) {
  if (!request.given.label.empty()) return false;
  const Column usual = finder.find("--label", "", "", kLabelNames);
  return (usual && usual != tags) || finder.annotations().size() > 1;
}

}  // namespace

bool find_tagged_words(const Table& table, const ColumnRequest& request, Columns& found) {
  if (request.form != Form::kWords && request.form != Form::kAny) return false;
  const ColumnFinder finder(table);
  const std::string& flag = request.text_flag;
  const Column words = finder.find(flag, request.given.text, "", kWordNames);
  const std::vector<Column> candidates = candidates_for_tags(finder, request);
  const auto clear = std::ranges::find_if(candidates, [&](Column column) {
    return holds_spans(table, column) || holds_tags(table, column, words);
  });
  if (request.form == Form::kAny &&
      (clear == candidates.end() || has_other_labels(finder, request, *clear))) {
    return false;
  }
  if (!request.given.text_pair.empty()) {
    throw InputError("--text-pair does not apply to texts that are tagged\nleave it out");
  }

  const Column label = clear != candidates.end() ? *clear
                       : candidates.empty()      ? Column()
                                                 : candidates[0];
  // Spans count the characters of the text, and tags its words.
  const Names usual = holds_spans(table, label) ? concat({kTextNames, kWordNames})
                                                : concat({kWordNames, kTextNames});
  found.text = finder.find(flag, request.given.text, request.preferred.text, usual);
  if (!found.text)
    found.text = table.header().size() == 1 ? 0 : finder.only_other({label, found.id});
  if (!found.text) finder.fail("has no column with a usual name for the text", flag);
  if (label && request.label != Need::kNo) found.label = {label};
  if (!label && request.label == Need::kYes) {
    finder.fail("has no column with a usual name for the tags or spans", "--label");
  }
  found.form = Form::kWords;
  return true;
}

}  // namespace octavo
