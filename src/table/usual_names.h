// The names that data sets give their columns, in order of preference, and their missing values.
#pragma once

#include <algorithm>

#include "base/lists.h"
#include "base/strings.h"

namespace octavo {

inline const Names kTextNames = {
    "text", "sentence", "comment_text", "tweet",     "content", "review",   "comment",  "message",
    "body", "input",    "document",     "utterance", "query",   "question", "headline", "title"};
inline const Names kLabelNames = {"label",     "labels",       "target", "class",       "category",
                                  "sentiment", "intent",       "topic",  "emotion",     "toxic",
                                  "y",         "is_duplicate", "score",  "class index", "ner_tags"};
inline const Names kAnswerNames = {"answers", "answer_text", "answer"};
inline const Names kWordNames = {"tokens", "words"};
inline const Names kTagNames = {"ner_tags", "tags", "labels",      "label",    "entities",
                                "spans",    "ents", "annotations", "pos_tags", "upos"};
inline const Names kChoiceListNames = {"choices", "options", "endings"};
inline const Names kRightChoiceNames = {"label",      "answer",  "answerkey",
                                        "answer_key", "correct", "target"};
inline const Names kPromptNames = {"prompt", "question", "startphrase", "ctx", "goal", "premise"};
inline const Names kPassageNames = {"context", "article", "passage"};
inline const Names kAnchorNames = {"anchor", "query", "question"};
inline const Names kIdNames = {"id"};
// Where a file has one of each, they are a pair.
inline const Names kTitleNames = {"title",        "headline",        "subject",
                                  "review_title", "review_headline", "question_title"};
inline const Names kBodyNames = {"text",        "body",        "content",       "description",
                                 "abstract",    "article",     "message",       "review",
                                 "review_text", "review_body", "question_body", "question_content"};
// What Label Studio adds to a row of CSV.
inline const Names kBookkeepingNames = {"annotation_id", "annotator",  "agreement",
                                        "created_at",    "updated_at", "lead_time"};
inline const std::vector<Names> kPairNames = {{"text", "text_pair"},     {"sentence1", "sentence2"},
                                              {"premise", "hypothesis"}, {"question1", "question2"},
                                              {"text1", "text2"},        {"text_a", "text_b"},
                                              {"question", "sentence"},  {"question", "context"},
                                              {"question", "passage"},   {"query", "passage"}};

// How many of `fields` are among the `expected`. A number is no name.
inline int64_t count_expected_names(const Names& fields, Names expected) {
  std::ranges::transform(expected, expected.begin(), folded);
  return std::ranges::count_if(fields, [&](const std::string& field) {
    return !field.empty() && !parse_number(field) &&
           std::ranges::count(expected, folded(field)) > 0;
  });
}

// The same, with the usual names too.
inline int64_t count_known_names(const Names& fields, const Names& expected) {
  Names known = concat({kTextNames, kLabelNames, kIdNames, expected});
  for (const Names& pair : kPairNames) known.insert(known.end(), pair.begin(), pair.end());
  return count_expected_names(fields, std::move(known));
}

constexpr const char* kNoLabel = "-";
constexpr std::string_view kFasttextPrefix = "__label__";

// What pandas, R and spreadsheets write for a value that is missing, such as NA.
inline bool marks_missing(std::string_view field) {
  constexpr std::string_view kMarks[] = {"na",   "n/a",  "#n/a", "<na>", "nan",
                                         "null", "none", "?",    "-"};
  return std::ranges::count(kMarks, ascii_lower(field)) > 0;
}

// Whether the tag is "O", or has a prefix of BIO, BIOES or BILOU, as "B-PER" has.
inline bool is_in_scheme(std::string_view tag) {
  return tag == "O" || (tag.size() > 2 && tag[1] == '-' && tag.find_first_of("BIESLUM") == 0);
}

}  // namespace octavo
