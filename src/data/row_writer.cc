#include "data/row_writer.h"

#include <limits>

#include "base/parallel.h"
#include "data/forms.h"
#include "data/worded_text.h"
#include "table/limits.h"

namespace octavo {
namespace {

constexpr size_t kBlockRows = 8192, kBlockBytes = 2'000'000;

// A later file may lack some columns of the first.
std::string_view cell_in(const Fields& fields, Column column, std::string_view usual = "") {
  return column ? trim(fields[*column]) : usual;
}

std::vector<Windowed> examples_of(const Texts& texts, Form form, const Tokenizing& how) {
  const auto& [tokenizer, identity, truncation] = how;
  if (form == Form::kQuestion) {
    return cut_windows(tokenizer, texts.first, *texts.second, truncation);
  }
  if (has_window_examples(form)) return cut_windows(tokenizer, texts.first, truncation);
  if (!is_grouped(form)) return {{fit_text(tokenizer, texts.first, texts.second, truncation)}};
  std::vector<Windowed> group;
  if (form == Form::kMatches) {
    for (const std::string& text : concat({{texts.first, *texts.second}, texts.choices})) {
      group.push_back({fit_text(tokenizer, text, std::nullopt, truncation)});
    }
  } else {
    for (const std::string& choice : texts.choices) {
      const std::string ending = texts.second ? *texts.second + " " + choice : choice;
      group.push_back({fit_text(tokenizer, texts.first, ending, truncation)});
    }
  }
  group.front().window.is_first = group.back().window.is_last = true;
  return group;
}

}  // namespace

void RowWriter::add(Row& row, const Columns& columns, uint32_t file) {
  const Fields& fields = row.fields;
  if (std::max({data_.rows(), data_.tokens.size(), data_.labels.size(), row.number}) > kMostRows) {
    throw InputError("{} has more than the limit of {}\nsplit it, and train on a part", data_.name,
                     counted(kMostRows, "row"));
  }
  Texts texts = texts_in(fields, columns);
  if (columns.form == Form::kChoices && texts.choices.size() < 2) {
    row.fault = fmt::format("the row has {} in {}\ngive it two or more",
                            counted(std::ssize(texts.choices), "choice"),
                            quote_some(data_.columns.choices));
    return;
  }
  if (columns.form == Form::kMatches &&
      (trim(texts.first).empty() || trim(*texts.second).empty())) {
    row.fault = "a text of the pair is empty\nfill it in";
    return;
  }
  if (!data_.columns.weight.empty()) {
    const double weight = parse_score(cell_in(fields, columns.weight, "1")).value_or(-1);
    if (weight < 0 || weight > std::numeric_limits<float>::max()) {
      row.fault = fmt::format("the weight is {}\ngive each row a number of 0 or more in {}",
                              quote(fields[*columns.weight]), quote(data_.columns.weight));
      return;
    }
    data_.weights.push_back(static_cast<float>(weight));
  }
  data_.places.push_back({file, static_cast<uint32_t>(row.number)});
  for (const Column& column : columns.label) data_.labels.push_back(cell_in(fields, column));
  if (!data_.columns.id.empty()) data_.ids.push_back(columns.id ? fields[*columns.id] : "");
  if (!data_.columns.group.empty()) data_.groups.push_back(cell_in(fields, columns.group));
  if (!data_.columns.fold.empty()) data_.folds.push_back(cell_in(fields, columns.fold));
  if (columns.form == Form::kQuestion) data_.contexts.push_back(fields[*columns.text_pair]);
  if (columns.form == Form::kWords) data_.contexts.push_back(fields[*columns.text]);
  if (columns.form == Form::kChoices) data_.contexts.push_back(to_line(texts.choices));

  data_.text_hashes.push_back(texts.hash());
  if (texts.first.empty() || texts.second == std::string()) ++empty_texts_;
  if (tokenizing_ == nullptr) return;
  block_bytes_ += texts.first.size() + (texts.second ? texts.second->size() : 0);
  block_bytes_ += texts.choices.size() * texts.first.size();
  block_.push_back(std::move(texts));
  if (block_.size() == kBlockRows || block_bytes_ > kBlockBytes) tokenize_block();
}

void RowWriter::tokenize_block() {
  std::vector<std::vector<Windowed>> examples(block_.size());
  parallel_for(std::ssize(block_),
               [&](int64_t i) { examples[i] = examples_of(block_[i], data_.form, *tokenizing_); });

  auto row = static_cast<int32_t>(data_.rows() - std::ssize(block_));
  std::vector<int32_t> ids;
  for (std::vector<Windowed>& of_row : examples) {
    if (std::ranges::any_of(of_row, &Encoding::truncated, &Windowed::encoding)) ++truncated_;
    for (auto& [encoding, window] : of_row) {
      ids.resize(encoding.tokens.size());
      std::ranges::transform(encoding.tokens, ids.begin(), &Token::id);
      data_.tokens.append(ids, encoding.second_type);
      if (!has_window_examples(data_.form) && !is_grouped(data_.form)) continue;
      window.row = row;
      data_.windows.push_back(window);
      if (has_window_examples(data_.form) && has_contexts(data_.form)) {
        data_.offsets.append(encoding.tokens);
      }
    }
    ++row;
  }
  block_.clear();
  block_bytes_ = 0;
}

Json RowWriter::finish() {
  tokenize_block();
  data_.seal();
  return {{"truncated", truncated_}, {"empty_texts", empty_texts_}};
}

Texts texts_in(const Fields& fields, const Columns& columns) {
  if (columns.negative && !trim(fields[*columns.negative]).empty()) {
    return {fields[*columns.text], fields[*columns.text_pair], {fields[*columns.negative]}};
  }
  if (columns.form == Form::kWords || columns.form == Form::kProse) {
    return {running_text(fields[*columns.text])};
  }
  return {fields[*columns.text],
          columns.text_pair ? std::optional(fields[*columns.text_pair]) : std::nullopt,
          choices_in(fields, columns.choices)};
}

}  // namespace octavo
