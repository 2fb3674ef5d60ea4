// A tag for each word, from which entities follow. A word's first token has the index of its tag as
// its target, and every other token has none.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "graph/fused.h"
#include "table/usual_names.h"
#include "tasks/describe.h"
#include "tasks/entities.h"
#include "tasks/label_forms.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"
#include "text/unicode.h"

namespace octavo {
namespace {

constexpr int32_t kNoTag = -1;

// Where a word is read, counted through all tokens of the data.
struct WordToken {
  int64_t token = -1;      // It has none, if the tokenizer drops all its characters.
  bool is_shared = false;  // The token began in the word before.

  bool is_own() const { return token >= 0 && !is_shared; }
};

std::vector<WordToken> tokens_of(const WordedText& text, const Dataset& data, int64_t row) {
  Tokens tokens;
  std::vector<int64_t> places;
  for (auto [example, last] = data.examples_of(row); example < last; ++example) {
    int64_t place = data.tokens.start(example) + data.windows[example].first;
    for (const Token& token : data.context_of(example)) {
      tokens.push_back(token);
      places.push_back(place++);
    }
  }
  std::vector<WordToken> all;
  for (int32_t before = -1; const int32_t first : text.first_tokens(tokens)) {
    all.push_back(first < 0 ? WordToken()
                            : WordToken{places[first], std::exchange(before, first) == first});
  }
  return all;
}

// Most tags in a scheme make the others slips, which would turn them all into plain ones.
void refuse_strays(Dataset& train, const Spellings& tags, const Events& events) {
  int64_t prefixed = 0, plain = 0;
  for (const auto& [tag, words] : tags) {
    (is_in_scheme(tag) ? prefixed : plain) += tag != "O" ? words : 0;
  }
  if (plain == 0 || prefixed < plain) return;
  BadRows bad(train);
  for (int64_t row = 0; row < train.rows(); ++row) {
    for (const std::string& tag : read_annotated(train, row).tags.value_or(Names())) {
      if (is_in_scheme(tag)) continue;
      bad.add(row, "the tag {} lacks a prefix such as B-, which the others have\ncorrect it",
              quote(tag));
    }
  }
  bad.settle(train, events);
}

TaskSpec find_tags(Dataset& train, bool /*is_exact*/, const Events& events) {
  Spellings tags, types;
  int64_t widened = 0;
  BadRows bad(train);
  for (int64_t row = 0; row < train.rows(); ++row) {
    const Annotated own = read_annotated(train, row, &bad);
    for (const std::string& tag : own.tags.value_or(Names())) ++tags[tag];
    for (const Entity& entity : own.entities) ++types[entity.type];
    widened += own.widened;
  }
  const int64_t rows = train.rows();
  bad.settle(train, events);
  refuse_strays(train, tags, events);
  if (train.rows() < rows) return find_tags(train, false, events);
  if (widened > 0) {
    events.note(fmt::format("{}: widened {} to whole words", train.name, counted(widened, "span")));
  }

  const Names seen = distinct_labels(tags, /*is_exact=*/true);
  const TagScheme scheme(seen);
  for (const std::string& tag : seen) ++types[scheme.type_of(tag)];
  types.erase("");
  if (types.empty() || scheme.all_tags({types.begin()->first}).size() + types.size() < 3) {
    throw UnclearTask("{} has {}\nchoose the column with --label", label_column(train),
                      types.empty() ? "no entities" : "a single tag");
  }
  const Names all = scheme.all_tags(labels_among(types, train, /*is_exact=*/true, 1, events));
  if (std::ranges::all_of(all, [](auto& tag) { return parse_number(tag).has_value(); })) {
    events.note(
        "the tags are numbers, so each word is scored alone; for whole entities, give "
        "names such as B-PER");
  }
  // The column's own order is kept, so that the outputs have the data set's numbers.
  const auto is_declared = [&](auto& tag) { return std::ranges::count(train.classes, tag) == 1; };
  return {.labels = !seen.empty() && std::ranges::all_of(seen, is_declared) ? train.classes : all};
}

// Each slot's mean of a value for each token, over those that have a target.
Tensor mean_over_words(const Tensor& values, const Tensor& targets, const Batch& batch) {
  const Tensor each = reshape(values, {-1});
  const Tensor counts = batch.membership() & less(kNoTag, reshape(targets, {-1}));
  return row_sum(select(counts, each, 0)) / maximum(row_sum(convert(counts, each.type())), 1);
}

// Visits the token of each word that has one of its own, with the word's number in its row.
void visit_words(const Dataset& data,
                 const std::function<void(int64_t row, size_t word, int64_t token)>& visit) {
  parallel_for(data.rows(), [&](int64_t row) {
    const std::vector<WordToken> tokens = tokens_of(read_annotated(data, row), data, row);
    for (size_t word = 0; word < tokens.size(); ++word) {
      if (tokens[word].is_own()) visit(row, word, tokens[word].token);
    }
  });
}

Matrix<float> without_tags(const Dataset& data) {
  Matrix<float> targets(data.tokens.token_count(), 1);
  for (int64_t token = 0; token < targets.rows(); ++token) targets[token][0] = kNoTag;
  return targets;
}

// Both lists are in order.
std::vector<Mark> marks_of(const WordedText& text, std::span<const Entity> all,
                           std::span<const Entity> wrong) {
  std::vector<Mark> marks;
  for (const Entity& entity : all) {
    marks.push_back({text.words[entity.first].begin, text.words[entity.last - 1].end, entity.type,
                     std::ranges::binary_search(wrong, entity)});
  }
  return marks;
}

class Tag : public Task {
 public:
  // The columns of a row's estimates. Its list has the probability of each tag for each word.
  enum Column { kMeanLoss, kScoredWords, kColumns };

  explicit Tag(const TaskSpec& spec) : Task(spec), tags_(spec.labels.size()), scheme_(spec.labels) {
    for (size_t i = 0; i < tags_; ++i) {
      index_.emplace(spec.labels[i], i);
      const std::string type = scheme_.type_of(spec.labels[i]);
      if (!type.empty() && type_index_.emplace(type, types_.size()).second) types_.push_back(type);
    }
    for (size_t i = 0; i < tags_; ++i) {
      if (spec.labels[i] == fmt::format("LABEL_{}", i)) index_.emplace(std::to_string(i), i);
    }
  }

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    Matrix<float> targets = without_tags(data);
    parallel_for(data.rows(), [&](int64_t row) {
      const Annotated own = read_annotated(data, row, &bad);
      const std::vector<WordToken> tokens = tokens_of(own, data, row);
      for (size_t word = 0; const std::string& tag : spelled(own)) {
        const auto found = index_.find(tag);
        if (found == index_.end()) return LabelIndex(spec().labels).report(tag, row, bad);
        const WordToken at = tokens[word++];
        if (at.is_own()) targets[at.token][0] = static_cast<float>(found->second);
      }
    });
    return targets;
  }

  BatchFields batch_fields(const Split& split) const override {
    const auto fill = [&split](const PlacedExample& example, std::span<float> values) {
      int64_t token = split.data.tokens.start(example.index);
      for (float& value : values) value = split.targets[token++][0];
    };
    return {{"targets", {.per = BatchField::Per::kToken, .empty = kNoTag, .fill = fill}}};
  }

  // Every word of a step counts alike, as in transformers.
  float terms(const Split& split, int64_t example) const override {
    float words = 0;
    for (auto [token, last] = split.targets_of(example); token < last; ++token) {
      if (split.targets[token][0] != kNoTag) ++words;
    }
    return words;
  }

  std::vector<int64_t> label_counts(const Split& split) const override {
    std::vector<int64_t> counts(tags_);
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      for (const size_t tag : tags_in_row(split, row)) ++counts[tag];
    }
    return counts;
  }

  // By a row's rarest tag.
  Strata strata(const Split& split) const override {
    const std::vector<int64_t> counts = label_counts(split);
    Strata rarest(split.data.rows());
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      const std::set<size_t> own = tags_in_row(split, row);
      if (own.empty()) continue;
      rarest[row] =
          static_cast<int32_t>(std::ranges::min(own, {}, [&](size_t tag) { return counts[tag]; }));
    }
    return rarest;
  }

  Json label(const Split& split, int64_t row) const override {
    const Annotated own = read_annotated(split.data, row);
    return in_words(own, scheme_.entities(actual_tags(own)));
  }

  Tensor losses(const LossInputs& in) const override {
    const Tensor targets = reshape(in.targets, {-1, 1});
    return mean_over_words(class_losses(one_hot_targets(targets, spec().outputs()), in), targets,
                           in.batch);
  }

  Matrix<float> blank_targets(const Dataset& data) const override {
    Matrix<float> targets = without_tags(data);
    visit_words(data, [&](int64_t, size_t, int64_t token) { targets[token][0] = 0; });
    return targets;
  }

  Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                double temperature) const override {
    Matrix<float> all(data.tokens.token_count(), spec().outputs());
    visit_words(data, [&](int64_t row, size_t word, int64_t token) {
      soften(std::span(estimates.lists[row]).subspan(word * tags_, tags_), temperature, all[token]);
    });
    return all;
  }

  Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const override {
    return mean_over_words(Task::teacher_losses(in, reshape(wanted, in.logits.dims())), in.targets,
                           in.batch);
  }

  Prior prior(const Split& split, const RowWeight& weight) const override {
    std::vector<double> totals(tags_);
    int64_t words = 0;
    for (int64_t example = 0; example < split.data.tokens.size(); ++example) {
      for (auto [token, last] = split.targets_of(example); token < last; ++token) {
        if (split.targets[token][0] == kNoTag) continue;
        totals[static_cast<size_t>(split.targets[token][0])] += weight(example);
        ++words;
      }
    }
    return prior_of_classes(totals, words);
  }

  // The prior finds no entity, unless every word is one.
  bool beats_prior(const Split& split, const Scores& scores) const override {
    return Task::beats_prior(split, scores) || (index_.contains("O") && scores["f1"] > 0.05);
  }

  Estimates decode(const Split& split, const Matrix<float>& logits) const override {
    const Dataset& data = split.data;
    Estimates estimates{.values = {data.rows(), kColumns}};
    estimates.lists.resize(data.rows());
    parallel_for(data.rows(), [&](int64_t row) {
      double loss = 0, scored = 0;
      for (const WordToken at : tokens_of(read_annotated(data, row), data, row)) {
        const std::vector<double> own = probabilities(at, logits);
        estimates.lists[row].insert(estimates.lists[row].end(), own.begin(), own.end());
        if (!split.has_targets() || !at.is_own()) continue;
        loss += cross_entropy(1, own[static_cast<size_t>(split.targets[at.token][0])]);
        ++scored;
      }
      estimates.values[row][kMeanLoss] = loss / std::max(1.0, scored);
      estimates.values[row][kScoredWords] = scored;
    });
    return estimates;
  }

  int64_t value_count() const override { return kColumns; }
  std::optional<size_t> list_size(const Dataset& data, int64_t row) const override {
    return tags_ * read_annotated(data, row).words.size();
  }

  double loss(const Split&, int64_t, std::span<const double> values) const override {
    return values[kMeanLoss];
  }

  // As in seqeval, a share of nothing is 0.
  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    const Comparison compared = compare(split, estimates, rows);
    Tally all;
    for (const Tally& own : compared.types) all += own;
    double loss = 0, scored = 0;
    for (const int64_t row : rows) {
      loss += estimates.values[row][kMeanLoss] * estimates.values[row][kScoredWords];
      scored += estimates.values[row][kScoredWords];
    }
    return {{"loss", ratio(loss, scored)},
            {"f1", all.f1()},
            {"precision", all.correct > 0 ? all.precision() : 0},
            {"recall", all.correct > 0 ? all.recall() : 0},
            {"accuracy", compared.words.recall()}};
  }

  ClassTable class_table(const Split& split, const Estimates& estimates, Rows rows) const override {
    return {class_rows(types_, compare(split, estimates, rows).types)};
  }

  // It names only the entities that differ.
  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    const Annotated own = read_annotated(split.data, row);
    const Guess guess = guess_of(estimates, row);
    const std::vector<Entity> actual = scheme_.entities(actual_tags(own));
    std::vector<Entity> missed, invented;
    std::ranges::set_difference(actual, guess.entities, std::back_inserter(missed));
    std::ranges::set_difference(guess.entities, actual, std::back_inserter(invented));
    if (missed.empty() && invented.empty()) return std::nullopt;
    Mistake mistake{fmt::to_string(fmt::join(in_words(own, missed), ", ")),
                    fmt::to_string(fmt::join(in_words(own, invented), ", "))};
    mistake.actual_marks = marks_of(own, actual, missed);
    mistake.predicted_marks = marks_of(own, guess.entities, invented);
    for (const Entity& entity : concat({missed, invented})) {
      mistake.size = std::max(mistake.size, guess.score(entity));
    }
    return mistake;
  }

  Names fields() const override { return {"entities"}; }

  Json blank_prediction(const Dataset& data) const override {
    Json blank = {{"entities", nullptr}};
    if (data.rows() > 0 && read_annotated(data, 0).are_given) blank["tags"] = nullptr;
    return blank;
  }

  Json prediction(const Dataset& data, const Estimates& estimates, int64_t row) const override {
    const Annotated own = read_annotated(data, row);
    const Guess guess = guess_of(estimates, row);
    const Chars chars = octavo::decode(own.text);
    Json prediction = {{"entities", Json::array()}};
    for (const Entity& entity : guess.entities) {
      const int32_t begin = own.words[entity.first].begin, end = own.words[entity.last - 1].end;
      prediction["entities"].push_back({{"start", begin},
                                        {"end", end},
                                        {"label", entity.type},
                                        {"text", excerpt(chars, begin, end)},
                                        {"score", guess.score(entity)}});
    }
    if (own.are_given) prediction["tags"] = guess.tags;
    return prediction;
  }

 private:
  // The likeliest tag of each word.
  struct Guess {
    Names tags;
    std::vector<double> probabilities;
    std::vector<Entity> entities;

    double score(const Entity& entity) const {
      const auto own = std::span(probabilities).first(entity.last).subspan(entity.first);
      return std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(own.size());
    }
  };

  struct Comparison {
    std::vector<Tally> types;
    Tally words;
  };

  // A word without a token is outside, and one that shares its token goes on with that one's
  // entity.
  std::vector<double> probabilities(WordToken at, const Matrix<float>& logits) const {
    std::vector<double> own(tags_);
    if (at.token < 0) {
      own[index_.contains("O") ? index_.at("O") : 0] = 1;
      return own;
    }
    std::ranges::copy(logits[at.token], own.begin());
    apply_softmax(own);
    for (size_t tag = 0; at.is_shared && tag < tags_; ++tag) {
      if (!spec().labels[tag].starts_with("B-")) continue;
      const auto inside = index_.find("I" + spec().labels[tag].substr(1));
      if (inside != index_.end()) own[inside->second] += std::exchange(own[tag], 0);
    }
    return own;
  }

  Guess guess_of(const Estimates& estimates, int64_t row) const {
    Guess guess;
    const std::vector<double>& list = estimates.lists[row];
    for (size_t first = 0; first < list.size(); first += tags_) {
      const std::span<const double> own = std::span(list).subspan(first, tags_);
      const auto best = std::ranges::max_element(own);
      guess.tags.push_back(spec().labels[best - own.begin()]);
      guess.probabilities.push_back(*best);
    }
    guess.entities = scheme_.entities(guess.tags);
    return guess;
  }

  // A row's tags in the model's scheme, which need not be the file's.
  Names spelled(const Annotated& row) const {
    if (!row.tags) return scheme_.tags(row.entities, row.words.size());
    const auto is_known = [&](const std::string& tag) { return index_.contains(tag); };
    const TagScheme theirs(*row.tags);
    return std::ranges::all_of(*row.tags, is_known) || !theirs.has_prefixes()
               ? *row.tags
               : scheme_.tags(theirs.entities(*row.tags), row.words.size());
  }

  // Of a row that has been given targets, so a number that is no tag's name is a tag's index.
  Names actual_tags(const Annotated& row) const {
    Names tags = spelled(row);
    for (std::string& tag : tags) {
      const auto found = index_.find(tag);
      tag = spec().labels.at(
          found != index_.end() ? found->second : static_cast<size_t>(parse_number(tag).value()));
    }
    return tags;
  }

  std::set<size_t> tags_in_row(const Split& split, int64_t row) const {
    std::set<size_t> own;
    for (const std::string& tag : actual_tags(read_annotated(split.data, row))) {
      own.insert(index_.at(tag));
    }
    return own;
  }

  Comparison compare(const Split& split, const Estimates& estimates, Rows rows) const {
    Comparison compared{std::vector<Tally>(types_.size())};
    for (const int64_t row : rows) {
      const Names tags = actual_tags(read_annotated(split.data, row));
      const std::vector<Entity> actual = scheme_.entities(tags);
      const Guess guess = guess_of(estimates, row);
      for (size_t i = 0; i < tags.size(); ++i) compared.words.add(true, tags[i] == guess.tags[i]);
      for (const Entity& entity : actual) {
        compared.types[type_index_.at(entity.type)].add(
            true, std::ranges::binary_search(guess.entities, entity));
      }
      for (const Entity& entity : guess.entities) {
        compared.types[type_index_.at(entity.type)].add(
            false, !std::ranges::binary_search(actual, entity));
      }
    }
    return compared;
  }

  // Each as "New York (PLACE)".
  static Names in_words(const WordedText& text, std::span<const Entity> entities) {
    const Chars chars = octavo::decode(text.text);
    Names all;
    for (const auto& [first, last, type] : entities) {
      all.push_back(fmt::format(
          "{} ({})", excerpt(chars, text.words[first].begin, text.words[last - 1].end), type));
    }
    return all;
  }

  size_t tags_;
  TagScheme scheme_;
  Names types_;
  std::map<std::string, size_t> index_, type_index_;
};

}  // namespace

const TaskInfo kTag{.name = "tag",
                    .form = Form::kWords,
                    .labels_a_row = LabelsARow::kOneEachWord,
                    .head = HeadKind::kTag,
                    .architecture = "TokenClassification",
                    .pipeline = "token-classification",
                    .metrics = {kLossMetric,
                                {"f1"},
                                {"precision"},
                                {"recall"},
                                {.name = "accuracy", .is_minor = true}},
                    .best_by = "f1",
                    .flags = {"--label-smoothing", "--teacher", "--teacher-temperature"},
                    .losses = {"focal"},
                    .describe = find_tags,
                    .make = make<Tag>};

}  // namespace octavo
