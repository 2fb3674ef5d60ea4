#include "data/columns.h"

#include "support.h"

namespace octavo::test {
namespace {

Columns columns_of(const std::string& bytes, const ColumnRequest& request = {}) {
  const TemporaryFolder folder;
  const Table table(Input(folder.write("data.csv", bytes)), {.names = all_of_roles(request.given)});
  return choose_columns(table, request);
}

std::pair<size_t, size_t> text_and_label(const std::string& header,
                                         const ColumnRequest& request = {}) {
  const Columns columns = columns_of(header, request);
  return {*columns.text, columns.label.empty() ? 99 : *columns.label[0]};
}

TEST(Columns, AreFoundByNameByNumberOrByElimination) {
  using Found = std::pair<size_t, size_t>;
  EXPECT_EQ(text_and_label("id, Category ,title,TEXT"), Found(3, 1));
  EXPECT_EQ(text_and_label(",id,words,label"), Found(2, 3));
  EXPECT_EQ(text_and_label("stars,review"), Found(1, 0));
  EXPECT_EQ(text_and_label("id,text,1", {.given = {.text = "2", .label = {"1"}}}), Found(1, 2));
  EXPECT_EQ(text_and_label("text,summary,label", {.preferred = {"summary"}}), Found(1, 2));
  EXPECT_EQ(text_and_label("a,text,b", {.label = Need::kNo}), Found(1, 99));
}

TEST(Columns, TheHeaderTellsTextsFromPairsAndQuestions) {
  EXPECT_EQ(columns_of("question,label").form, Form::kText);
  EXPECT_EQ(columns_of("sentence2,sentence1,score").text_pair, 0);
  EXPECT_EQ(columns_of("sentence2,sentence1,score", {.given = {"sentence2"}}).form, Form::kText);
  EXPECT_EQ(columns_of("question,context,label").form, Form::kPair);
  EXPECT_EQ(columns_of("question,context,answer").form, Form::kQuestion);
  EXPECT_EQ(columns_of("question,context,answer_text,answer_start").label.size(), 2);
  EXPECT_THAT([] { columns_of("text,label", {.form = Form::kPair}); }, fails_with("--text-pair"));
}

TEST(Columns, AnswersKeepTheirStartsHoweverTheyAreNamed) {
  for (const char* label : {"answer_text", "answer_text,answer_start"}) {
    const Columns columns =
        columns_of("question,context,answer_text,answer_start", {.given = {.label = {label}}});
    EXPECT_EQ(columns.form, Form::kQuestion);
    EXPECT_THAT(columns.label, ::testing::ElementsAre(2, 3));
  }
}

TEST(Columns, OfMarksAreTheLabelsIfWantedOrIfNothingElseIs) {
  const std::string jigsaw = "id,text,toxic,threat,votes\n0,a,1,0,1\n1,b,0.5,0,7";
  EXPECT_THAT(columns_of(jigsaw).label, ::testing::ElementsAre(2));
  EXPECT_THAT(columns_of(jigsaw).notes.at(0),
              ::testing::HasSubstr("\"toxic\", \"threat\"; --task"));
  EXPECT_THAT(columns_of(jigsaw, {.wants_marks = true}).label, ::testing::ElementsAre(2, 3));
  EXPECT_THAT(columns_of("text,joy,fear\na,1,0").label, ::testing::ElementsAre(1, 2));
}

TEST(Columns, ARememberedNumberMustStillLookLikeTheText) {
  const ColumnRequest request{.preferred = {"1"}, .label = Need::kNo};
  EXPECT_EQ(columns_of("a tale of woe,7\nhi,8", request).text, 0);
  EXPECT_THAT([&] { columns_of("7,a tale of woe\n8,hi", request); }, fails_with("no header"));
}

TEST(Columns, ALabelListHasCommasUnlessANameDoes) {
  const ColumnRequest both{.given = {.label = {"a,b"}}};
  EXPECT_THAT(columns_of("text,b,a", both).label, ::testing::ElementsAre(2, 1));
  EXPECT_THAT(columns_of("text,b,a,\"a,b\"", both).label, ::testing::ElementsAre(3));
}

TEST(Columns, AFirstLineIsAnExampleIfItLooksLikeOne) {
  const auto first_name = [](const std::string& bytes, const std::string& header = "auto") {
    const TemporaryFolder folder;
    return Table(Input(folder.write("data.csv", bytes)), {.header = header}).header()[0];
  };
  for (const char* bytes :
       {"bad,0\ngood,1", "bad,no\ngood,yes\npoor,no", "a tale of woe,review\nhi,chat"}) {
    EXPECT_EQ(first_name(bytes), "1") << bytes;
    EXPECT_NE(first_name(bytes, "yes"), "1") << bytes;
  }
  for (const char* bytes : {"toxic,text\ntoxic,bad", "satz,klasse\ngut,1", "0,1\ngood,1"}) {
    EXPECT_NE(first_name(bytes), "1") << bytes;
    EXPECT_EQ(first_name(bytes, "no"), "1") << bytes;
  }
}

TEST(Columns, AFirstRowIsJudgedByTheRowsBelow) {
  const auto judge = [](const Fields& first, const Names& labels, int rows = 40) {
    std::vector<Fields> below;
    for (int i = 0; i < rows; ++i) {
      below.push_back({fmt::format("the sentence with the number {}", i), labels[i % labels.size()],
                       std::to_string(i)});
      below.back().resize(first.size());
    }
    return judge_first_row(first, below, {});
  };
  using enum FirstRow;
  EXPECT_EQ(judge({"text", "Is this a complaint?"}, {"yes", "no"}, 4), kHeader);
  EXPECT_EQ(judge({"text", "spam"}, {"spam", "ham"}), kHeader);
  EXPECT_EQ(judge({"phrase", "polarity", "2020"}, {"good", "bad"}), kHeader);
  EXPECT_EQ(judge({"What do you think of us?", "Stars"}, {"1", "5"}), kHeader);
  EXPECT_EQ(judge({"What do you think of us?", "label"}, {"0", "1"}), kHeader);
  EXPECT_EQ(judge({"What do you think of us?", "Mood"}, {"good", "bad"}), kUnclear);
  EXPECT_EQ(judge({"a tale of woe", "NA"}, {"1", "5"}), kExample);
  EXPECT_EQ(judge({"you idiot", "toxic"}, {"toxic", "fine"}), kExample);
  EXPECT_EQ(judge({"hello there", "Message "}, {"message", "order"}), kExample);
  EXPECT_EQ(judge({"Satz", "Klasse"}, {"gut", "schlecht"}, 2), kLikelyHeader);

  for (const char* text : {"Loved it", "Great!", "很好", "12"}) {
    EXPECT_EQ(judge({text}, {""}), kExample) << text;
  }
  EXPECT_EQ(judge({"Great"}, {""}, 0), kExample);
  EXPECT_EQ(judge({"Tweet"}, {""}), kHeader);
  EXPECT_EQ(judge({"Review Text"}, {""}), kLikelyHeader);
}

TEST(Columns, WithoutUsualNamesAreFoundByTheirValuesIfThoseLeaveNoDoubt) {
  using Found = std::pair<size_t, size_t>;
  std::string rows, pairs, two_labels;
  for (int i = 0; i < 8; ++i) {
    rows += fmt::format("{},k{},the sentence with the number {}\n", i % 2, i, i);
    pairs +=
        fmt::format("{},a sentence before the number,the sentence with the number {}\n", i % 2, i);
    two_labels += fmt::format("{},k{},the sentence with the number {}\n", i % 2, i % 3, i);
  }
  EXPECT_EQ(text_and_label(rows), Found(2, 0));
  EXPECT_EQ(text_and_label("Klasse,Nr,Satz\n" + rows), Found(2, 0));
  EXPECT_THAT([&] { text_and_label(pairs); }, fails_with("--text NAME"));
  EXPECT_THAT([&] { text_and_label(two_labels); }, fails_with("--label NAME"));
}

TEST(Columns, AreNeverGuessed) {
  EXPECT_THAT(
      [] { text_and_label("idx,text", {.preferred = {.text = "text", .label = {"label"}}}); },
      fails_with("--label"));
  EXPECT_THAT([] { text_and_label("good film,1"); }, fails_with("--text NAME"));
  EXPECT_THAT([] { text_and_label("text,a,b"); }, fails_with("--label NAME"));
  EXPECT_THAT([] { text_and_label("text,text,label"); }, fails_with("2 columns named \"text\""));
  EXPECT_THAT([] { text_and_label("text,label", {.given = {"3"}}); },
              fails_with("no column \"3\""));
  EXPECT_THAT([] { text_and_label("text,label", {.given = {"label"}}); }, fails_with("one column"));
}

}  // namespace
}  // namespace octavo::test
