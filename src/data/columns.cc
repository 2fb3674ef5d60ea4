#include "data/columns.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/strings.h"
#include "data/forms.h"

namespace octavo {
namespace {

// Haystack calls an answer its `text`.
Names answer_names(const ColumnFinder& finder) {
  return finder.find("--label", "", "answer_start") ? concat({kAnswerNames, {"text"}})
                                                    : kAnswerNames;
}

bool holds_questions(const ColumnFinder& finder, const ColumnRequest& request) {
  if (request.form != Form::kAny) return request.form == Form::kQuestion;
  const Names& label = request.given.label;
  const Names usual = answer_names(finder);
  const bool has_answers =
      label.empty() ? finder.find("--label", "", "", usual).has_value()
                    : std::ranges::count(usual, folded(label[0].substr(0, label[0].find(',')))) > 0;
  return has_answers && !finder.all({"question", "context"}, "--text").empty();
}

void find_title_and_body(const ColumnFinder& finder, Columns& found) {
  const Column title = finder.find("--text", "", "", kTitleNames);
  const std::string text =
      found.text && found.text != title ? folded(finder.name(*found.text)) : "";
  if (!text.empty() && std::ranges::count(kBodyNames, text) == 0) return;
  const Column body = finder.find("--text-pair", "", text, kBodyNames);
  if (!title || !body || finder.holds_ids(*title) || finder.holds_ids(*body)) return;
  if (std::ranges::count(found.label, title) + std::ranges::count(found.label, body) > 0) return;
  // A subject that many rows share is a topic, and may give the label away.
  if (finder.has_few_values(*title)) return;
  found.text = title;
  found.text_pair = body;
  found.form = Form::kPair;
}

void find_texts(const ColumnFinder& finder, const ColumnRequest& request, Columns& found) {
  const ColumnNames& given = request.given;
  const ColumnNames& preferred = request.preferred;
  if (found.form == Form::kQuestion) {
    found.text = finder.find(request.text_flag, given.text, preferred.text, {"question"});
    found.text_pair = finder.find("--text-pair", given.text_pair, preferred.text_pair, {"context"});
    return;
  }
  found.text = finder.find(request.text_flag, given.text, preferred.text, kTextNames);
  if (!found.text && finder.find("--label", "", "", {"ner_tags", "tags"})) {
    found.text = finder.find(request.text_flag, "", "tokens");
  }
  found.text_pair = finder.find("--text-pair", given.text_pair, preferred.text_pair);
  if (!found.text_pair && given.text.empty() && request.form != Form::kText) {
    if (const auto pair = finder.usual_pair(); !pair.empty()) {
      found.text = pair[0];
      found.text_pair = pair[1];
    }
  }
  found.form = found.text_pair || request.form == Form::kPair ? Form::kPair : Form::kText;
}

std::vector<Column> find_labels(const ColumnFinder& finder, const ColumnRequest& request,
                                Form form) {
  const Names& given = request.given.label;
  std::vector<Column> labels = given.empty() ? finder.all(request.preferred.label, "--label")
                                             : finder.listed(given[0], "--label");
  if (labels.empty() && request.label == Need::kYes) {
    labels = finder.annotations();
    if (labels.size() > 1) finder.fail("has annotations of several kinds", "--label");
  }
  // Where labels are optional, a column of another name may well mean something else.
  if (labels.empty() && (form == Form::kQuestion || request.label != Need::kIfPresent)) {
    labels = {finder.find("--label", "", "",
                          form == Form::kQuestion ? answer_names(finder) : kLabelNames)};
  }
  if (form == Form::kQuestion && labels.size() == 1 && labels[0]) {
    labels.push_back(finder.find("--label", "", "answer_start"));
  }
  std::erase(labels, Column());
  return labels;
}

// Several columns of 0 and 1 are the labels if that is wanted, or if nothing else could be. Where
// just one of them has a usual name, as in Jigsaw's files, the user is told of the others.
void consider_marks(const Table& table, const ColumnRequest& request, Columns& found) {
  std::vector<Column> marks;
  Names names;
  for (const size_t column : ColumnFinder(table).of_marks()) {
    if (std::ranges::count(found.all_but_labels(), Column(column)) > 0) continue;
    marks.emplace_back(column);
    names.push_back(table.header()[column]);
  }
  const bool is_among = !found.label.empty() && std::ranges::count(marks, found.label[0]) > 0;
  if (marks.size() < 2 || !(is_among || found.label.empty())) return;
  if (request.wants_marks || (request.form == Form::kAny && !is_among)) {
    found.label = marks;
  } else if (request.form == Form::kAny) {
    found.notes.push_back(
        fmt::format("{} has numbers from 0 to 1 in {}; --task multilabel learns them all",
                    table.path().string(), quote_some(names)));
  }
}

std::vector<Column> with_roles(const Columns& found) {
  return concat({found.label, found.all_but_labels()});
}

// Finds a text that has no usual name, or refuses the file. Returns whether its values had to tell.
bool settle_text(const Table& table, const ColumnRequest& request, Columns& found) {
  const bool is_named = table.has_header();
  const ColumnFinder finder(table);
  // A column is taken by elimination only once another is known.
  if (!found.text && !found.label.empty()) found.text = finder.only_other(with_roles(found));
  const bool has_ids = found.text && request.given.text.empty() && !table.options().is_version_1 &&
                       table.header()[*found.text] != request.preferred.text &&
                       finder.holds_ids(*found.text);
  if (has_ids) {
    const std::string name = table.header()[*found.text];
    found.text = finder.only_prose();
    if (!found.text) {
      finder.fail(fmt::format("has ids in {}, and no text", quote(name)), request.text_flag);
    }
  }
  // The number that the text had in another file without a header may well be wrong in this one.
  if (!is_named && request.given.text.empty() && found.text != finder.wordiest() &&
      found.text_pair != finder.wordiest()) {
    found.text.reset();
    if (request.given.label.empty()) found.label.clear();
  }
  const bool goes_by_values = !found.text || !is_named;
  if (!found.text && found.form == Form::kText) {
    found.text = table.header().size() == 1 ? 0 : finder.only_prose();
  }
  if (!found.text) {
    finder.fail(is_named ? "has no column with a usual name for the text"
                         : "has no header to name its text",
                request.text_flag);
  }
  if (found.form != Form::kText && !found.text_pair) {
    finder.fail(found.form == Form::kPair ? "has no column for the second text of each pair"
                                          : "has no column for each question's context",
                "--text-pair");
  }
  return goes_by_values;
}

// In a later file with a header, a column of another name may well mean something else.
Column label_without_name(const Table& table, const ColumnRequest& request, const Columns& found,
                          bool goes_by_values) {
  const ColumnFinder finder(table);
  const bool is_first_file = request.preferred.label.empty();
  Column label;
  if (goes_by_values && (is_first_file || !table.has_header())) {
    label = finder.only_label(with_roles(found));
  }
  if (!label && is_first_file && (!goes_by_values || !request.given.text.empty())) {
    label = finder.only_other(with_roles(found));
  }
  if (!label && is_first_file && table.header().size() == 1) {
    throw UnclearColumns(
        "{} has one column, and so no labels\nadd a column of them, name the --separator, or pass "
        "--task mlm to adapt the model to these texts",
        table.path().string());
  }
  if (!label) finder.fail("has no column with a usual name for the label", "--label");
  return label;
}

Names notes_on_text(const Table& table, const Columns& found, const ColumnRequest& request) {
  const Names& header = table.header();
  const std::string path = table.path().string();
  if (!request.given.text.empty()) return {};
  if (header[*found.text] == request.preferred.text || found.text_pair) return {};
  Names others;
  for (size_t i = 0; i < header.size(); ++i) {
    const std::string name = folded(header[i]);
    const bool is_second =
        std::ranges::any_of(kPairNames, [&](auto& pair) { return pair[1] == name; });
    if (i != found.text &&
        (std::ranges::count(kTextNames, name) > 0 || name.ends_with("text") || is_second)) {
      others.push_back(header[i]);
    }
  }
  if (others.empty()) return {};
  return {fmt::format("{} also has {}, which is not read; {} and --text-pair choose columns", path,
                      quote_some(others), request.text_flag)};
}

void check_labels(const ColumnFinder& finder, const Columns& found) {
  for (const Column& label : found.label) {
    if (label == found.text || label == found.text_pair ||
        std::ranges::count(found.choices, label) > 0) {
      finder.fail("would give its text and its label from one column", "--label");
    }
    if (std::ranges::count(found.label, label) > 1) {
      finder.fail("would give one label twice", "--label");
    }
  }
}

// `form` has no labels. It is that of the result.
Columns choose_one_text(const Table& table, ColumnRequest request, Form form) {
  if (!request.given.text_pair.empty()) {
    throw InputError("--text-pair does not apply to this task, which reads one text\nleave it out");
  }
  request.form = Form::kText;
  request.label = Need::kNo;
  request.preferred.text_pair = request.given.negative = "";
  Columns found = choose_columns(table, request);
  found.form = form;
  return found;
}

}  // namespace

Names all_of_roles(const ColumnNames& names) {
  Names all = concat({names.all_but_labels(), names.label});
  for (const std::string& list : concat({names.label, names.choices})) {
    all = concat({all, split_at(list, ",")});
  }
  std::erase(all, "");
  return all;
}

Columns choose_columns(const Table& table, const ColumnRequest& request) {
  if (labels_itself(request.form) && !request.given.label.empty()) {
    throw InputError(
        "--label does not apply to this task, which learns from texts alone\nleave it out");
  }
  if (request.form == Form::kProse) return choose_one_text(table, request, Form::kProse);
  const ColumnFinder finder(table);
  const ColumnNames& given = request.given;
  Columns found;
  found.id = finder.find("--id", given.id, request.preferred.id, kIdNames);
  found.weight = finder.find("--weight", given.weight);
  found.group = finder.find("--metrics-by", given.group, request.preferred.group);
  found.fold = finder.find(request.fold_flag, given.fold);
  if (!table.options().is_version_1 && find_matches(table, request, found)) return found;
  if (request.form == Form::kMatches) {
    ColumnRequest alone = request;
    if (const Column anchor = finder.find("--text", "", request.preferred.text, {"anchor"})) {
      alone.preferred.text = finder.name(*anchor);
    }
    return choose_one_text(table, alone, Form::kText);
  }
  const bool has_questions = holds_questions(finder, request);
  if (!table.options().is_version_1 &&
      (find_choices(table, request, found) ||
       (!has_questions && find_tagged_words(table, request, found)))) {
    check_labels(finder, found);
    return found;
  }
  if (has_questions) found.form = Form::kQuestion;
  find_texts(finder, request, found);
  found.label = find_labels(finder, request, found.form);
  if (!found.text_pair && given.text.empty() && request.form != Form::kText &&
      found.form != Form::kQuestion && !table.options().is_version_1) {
    find_title_and_body(finder, found);
  }

  const bool goes_by_values = settle_text(table, request, found);
  found.notes = notes_on_text(table, found, request);
  if (request.label == Need::kNo) found.label.clear();
  if (request.label == Need::kYes && given.label.empty() && request.preferred.label.empty() &&
      found.form != Form::kQuestion) {
    consider_marks(table, request, found);
  }
  if (found.label.empty() && request.label == Need::kYes) {
    found.label = {label_without_name(table, request, found, goes_by_values)};
  }
  check_labels(finder, found);
  return found;
}

}  // namespace octavo
