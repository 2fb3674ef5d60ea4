#include "job/new_rows.h"

#include "text/new_tokens.h"

namespace octavo {
namespace {

// The rows [first, last) of the word table. There may be none.
struct NewRows {
  explicit NewRows(const Pretrained& base) {
    if (base.tokenizer_options.new_tokens.empty()) return;
    first = last = first_new_id(base.tokenizer.parts());
    for (const AddedToken& token : base.tokenizer.parts().added) {
      last = std::max<int64_t>(last, token.id + 1);
    }
    if (last > first) first = std::min(first, base.stored_vocabulary);
  }

  bool empty() const { return first == last; }

  int64_t first = 0, last = 0;
};

// Hands on a weight that has a row for each word, as its pieces come.
void write_with_new_rows(const WeightValues& stored, const WeightSpec& spec, NewRows rows,
                         const PieceWriter& write) {
  const int64_t width = element_count(spec.dims) / spec.dims[0];
  std::vector<double> mean(width);
  std::vector<float> values;
  int64_t at = 0;  // Among all values.
  const auto add = [&](float value) {
    double& own = mean[at % width];
    if (at < rows.first * width) own += value / static_cast<double>(rows.first);
    const bool is_new = at >= rows.first * width && at < rows.last * width;
    values.push_back(is_new ? static_cast<float>(own) : value);
    ++at;
  };
  const auto flush = [&] {
    Dims dims = spec.dims;
    dims[0] = std::ssize(values) / width;
    if (dims[0] > 0) write({dims, std::exchange(values, {})});
  };
  stored(spec.name, [&](const Array& piece) {
    std::ranges::for_each(piece.values<float>(), add);
    if (spec.is_word_table()) flush();
  });
  while (at < rows.last * width) add(0);
  flush();
}

}  // namespace

ModelConfig as_stored(const ModelSpec& model) {
  ModelConfig config = model.config;
  config.vocabulary = model.base->stored_vocabulary;
  return config;
}

WeightValues with_new_rows(WeightValues stored, const ModelSpec& model) {
  const NewRows rows(*model.base);
  if (rows.empty()) return stored;
  const std::string bias =
      model.config.head.kind == HeadKind::kMaskedWords ? model.config.output_weight("bias") : "";
  return [=, stored = std::move(stored), parameters = model.parameters](const std::string& name,
                                                                        const PieceWriter& write) {
    const bool goes_by_words =
        name == bias || (parameters.contains(name) && parameters[name].is_word_table());
    goes_by_words ? write_with_new_rows(stored, parameters[name], rows, write)
                  : stored(name, write);
  };
}

void check_new_rows(const Settings& settings, const ModelSpec& model) {
  const bool is_frozen = std::ranges::any_of(model.parameters.values(), [](const Parameter& own) {
    return own.is_word_table() && own.rule.is_frozen;
  });
  if (!is_frozen || NewRows(*model.base).empty()) return;
  throw InputError(
      "--add-tokens does not go with {}, under which the new tokens' embeddings would all stay at "
      "the mean\nleave out one of the two",
      settings.lora > 0 ? "--lora"
      : settings.freeze ? "--freeze"
                        : "a module whose word embeddings are frozen");
}

void remark_on_new_tokens(const Job& job, const Events& events) {
  if (job.settings.add_tokens.empty()) return;
  const TokenizerParts& parts = job.model.base->tokenizer.parts();
  const std::span<const int32_t> used = job.corpus.train->data.tokens.used_ids();
  const int32_t first = first_new_id(parts);
  Names known, unused;
  for (const AddedToken& token : parts.added) {
    if (token.id < first) {
      if (std::ranges::count(job.settings.add_tokens, token.content) == 0) continue;
      if (std::ranges::count(known, token.content) == 0) known.push_back(token.content);
    } else if (std::ranges::count(used, token.id) == 0) {
      unused.push_back(token.content);
    }
  }
  if (!known.empty()) {
    events.note(fmt::format(
        "the tokenizer has {} already; such a token keeps its embedding, and is read whole even "
        "within a word",
        quote_some(known)));
  }
  if (!unused.empty()) {
    events.note(fmt::format("no training text has {}, so the model cannot learn what that means",
                            quote_some(unused)));
  }
}

}  // namespace octavo
