#include "data/forms.h"

#include <cmath>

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

// The longest run of columns such as A, B, C or ending0, ending1.
std::vector<Column> numbered_choices(const ColumnFinder& finder) {
  std::vector<Column> longest;
  const auto try_run = [&](const std::string& stem, char first) {
    std::vector<Column> run;
    while (const Column next = finder.find("--choices", "", stem + first++)) run.push_back(next);
    if (run.size() > std::max<size_t>(1, longest.size())) longest = run;
  };
  try_run("", 'a');
  for (const std::string stem : {"ending", "option", "choice", "answer", "op", "sol"}) {
    for (const char* gap : {"", "_", " "}) {
      for (const char first : {'0', '1', 'a'}) try_run(stem + gap, first);
    }
  }
  return longest;
}

std::vector<Column> columns_of_choices(const Table& table, const ColumnRequest& request) {
  const ColumnFinder finder(table);
  if (!request.given.choices.empty()) return finder.listed(request.given.choices[0], "--choices");
  std::vector<Column> columns = finder.all(request.preferred.choices, "--choices");
  if (!columns.empty()) return columns;
  const Column list = finder.find("--choices", "", "", kChoiceListNames);
  return list ? std::vector{list} : numbered_choices(finder);
}

// Whether most rows have several texts there, and a label that could name one of them.
bool has_clear_choices(const Table& table, const std::vector<Column>& columns, Column label) {
  const auto is_number = [](const std::string& cell) {
    return parse_score(trim(cell)).has_value();
  };
  const auto is_clear = [&](const Fields& row) {
    const Names choices = choices_in(row, columns);
    const std::string_view right = trim(row[*label]);
    const double index = parse_score(right).value_or(right.size() == 1 ? 0 : -1);
    const bool is_index =
        index >= 0 && index <= static_cast<double>(choices.size()) && index == std::floor(index);
    return choices.size() > 1 && !std::ranges::all_of(choices, is_number) &&
           (is_index || std::ranges::count(choices, right, trim) > 0);
  };
  return label &&
         2 * std::ranges::count_if(first_rows(table), is_clear) > std::ssize(first_rows(table));
}

// By their usual names, or as the only two columns beside an id.
std::pair<Column, Column> usual_matches(const Table& table, const Columns& found) {
  const ColumnFinder finder(table);
  const Column anchor = finder.find("--text", "", "", kAnchorNames);
  const Column match = finder.find("--text-pair", "", "", {"positive", "answer", "document"});
  if (anchor && match) return {anchor, match};
  if (const auto pair = finder.usual_pair(); !pair.empty()) return {pair[0], pair[1]};
  const std::vector<size_t> others = finder.without_role(found.all_but_labels());
  if (others.size() != 2 || finder.has_few_values(others[1]) || finder.holds_ids(others[0]) ||
      std::ranges::count(kLabelNames, folded(finder.name(others[1]))) > 0) {
    return {};
  }
  return {others[0], others[1]};
}

// Gives `found` its one column of labels, as far as the request wants it.
void settle_label(const ColumnFinder& finder, const ColumnRequest& request, Column label,
                  std::string_view what, Columns& found) {
  if (label && request.label != Need::kNo) found.label = {label};
  if (!label && request.label == Need::kYes) {
    finder.fail(fmt::format("has no column with a usual name for {}", what), "--label");
  }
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
  if (!found.text) {
    found.text = table.header().size() == 1 ? 0 : finder.only_other({label, found.id});
  }
  if (!found.text) finder.fail("has no column with a usual name for the text", flag);
  settle_label(finder, request, label, "the tags or spans", found);
  found.form = Form::kWords;
  return true;
}

bool find_choices(const Table& table, const ColumnRequest& request, Columns& found) {
  const ColumnNames &given = request.given, &preferred = request.preferred;
  if (request.form != Form::kChoices && request.form != Form::kAny) {
    if (given.choices.empty()) return false;
    throw InputError("--choices applies to the task choice alone\nleave it out");
  }
  const ColumnFinder finder(table);
  const bool is_wanted = request.form == Form::kChoices || !given.choices.empty();
  const std::vector<Column> choices = columns_of_choices(table, request);
  if (choices.empty() && !is_wanted) return false;
  if (choices.empty()) finder.fail("has no columns with usual names for the choices", "--choices");
  const std::vector<Column> labels =
      given.label.empty() ? std::vector{finder.find("--label", "", "",
                                                    concat({preferred.label, kRightChoiceNames}))}
                          : finder.listed(given.label[0], "--label");
  const Column label = labels.size() == 1 ? labels[0] : Column();
  const std::string& flag = request.text_flag;
  const Column text = finder.find(flag, given.text);
  const Column passage = finder.find(flag, "", "", kPassageNames);
  // Columns such as a and b may be anything, if the user gives them other roles or names a pair
  // that does not begin with a passage.
  const bool names_a_pair = !given.text_pair.empty() && !(passage && text == passage);
  const bool has_other_roles = names_a_pair || std::ranges::count(choices, label) > 0 ||
                               std::ranges::count(choices, text) > 0;
  if (!is_wanted && (has_other_roles || !has_clear_choices(table, choices, label))) return false;

  found.choices = choices;
  found.text = finder.find(flag, given.text, preferred.text,
                           concat({kPromptNames, kTextNames, kPassageNames}));
  found.text_pair = finder.find("--text-pair", given.text_pair, preferred.text_pair);
  // A passage comes first, and its question goes with each choice.
  if (given.text.empty() && preferred.text.empty() && !found.text_pair && passage &&
      passage != found.text) {
    found.text_pair = std::exchange(found.text, passage);
  }
  if (!found.text) found.text = finder.only_other(concat({found.all_but_labels(), {label}}));
  if (!found.text) finder.fail("has no column with a usual name for the prompt", flag);
  settle_label(finder, request, label, "the right choice", found);
  found.form = Form::kChoices;
  return true;
}

bool find_matches(const Table& table, const ColumnRequest& request, Columns& found) {
  const ColumnNames &given = request.given, &preferred = request.preferred;
  if (request.form != Form::kMatches && request.form != Form::kAny) {
    if (given.negative.empty()) return false;
    throw InputError("--negative applies to the task embed alone\nleave it out");
  }
  const ColumnFinder finder(table);
  const Column label = finder.find("--label", "", "", kLabelNames);
  if (request.form == Form::kAny && given.negative.empty() &&
      (!given.label.empty() || label || !finder.find("--text", "", "", kAnchorNames) ||
       !any_cell(table, finder.find("--text-pair", "", "positive"),
                 [](std::string_view cell) { return cell.find(' ') != cell.npos; }))) {
    return false;
  }
  const std::string& flag = request.text_flag;
  Columns own = found;
  own.negative = finder.find("--negative", given.negative, preferred.negative, {"negative"});
  const auto [anchor, match] = usual_matches(table, own);
  own.text = finder.find(flag, given.text, preferred.text);
  own.text_pair = finder.find("--text-pair", given.text_pair, preferred.text_pair);
  if (!own.text) own.text = anchor;
  if (!own.text_pair && match != own.text) own.text_pair = match;
  if (request.label == Need::kNo || (request.label == Need::kIfPresent && !own.text_pair)) {
    return false;
  }
  if (!own.text) finder.fail("has no columns with usual names for a pair of texts", flag);
  if (!own.text_pair) finder.fail("has no column for the text that matches each", "--text-pair");
  if (label && std::ranges::count(own.all_but_labels(), label) == 0) {
    own.notes.push_back(
        fmt::format("{} also has {}, which is not read: every pair is taken to match",
                    table.path().string(), quote(finder.name(*label))));
  }
  found = own;
  found.form = Form::kMatches;
  return true;
}

// A list may be wrapped as Hugging Face's sets have it: {"text": [..], "label": [..]}.
Names choices_in(const Fields& fields, std::span<const Column> columns) {
  Names choices;
  if (columns.size() == 1) {
    const Json cell = parse_literal(fields[*columns[0]]);
    for (const Json& item : cell.is_object() ? cell.value("text", cell) : cell) {
      choices.push_back(as_cell(item.is_object() ? item.value("text", item) : item));
    }
  } else {
    for (const Column& column : columns) choices.push_back(fields[*column]);
  }
  while (!choices.empty() && trim(choices.back()).empty()) choices.pop_back();
  return choices;
}

}  // namespace octavo
