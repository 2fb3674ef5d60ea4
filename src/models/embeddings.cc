// What the first layer gets: a vector for each token, and for each distance between two.
#include "base/arithmetic.h"
#include "graph/autodiff.h"
#include "graph/portable.h"
#include "models/encoder.h"

namespace octavo {
namespace {

using Role = WeightSpec::Role;

// As in PyTorch, the padding token's rows learn nothing, even where a text spells it out.
Tensor take_rows_but_padding(const Tensor& table, const Tensor& indices, const Tensor& is_padding) {
  const Tensor rows = take_rows(table, indices);
  return select(unsqueeze(is_padding, -1), stop_gradient(rows), rows);
}

}  // namespace

Embeddings::Embeddings(const Weights& weights, const ModelConfig& config) : config_(config) {
  const EncoderNames& names = config.family->names;
  const auto table = [&](std::string_view name, int64_t rows, int64_t width,
                         Role role = Role::kMatrix) {
    return (weights / name).get("weight", {rows, width}, role);
  };
  const int64_t width = config.embedding_width.value_or(config.width);
  words_ = table(names.words, config.vocabulary, width, Role::kWordTable);
  if (config.has_position_table) positions_ = table(names.positions, config.positions, width);
  if (config.token_types > 0) token_types_ = table(names.token_types, config.token_types, width);
  norm_ = {weights / names.embedding_norm, width, config.norm_epsilon, config.has_bias.norm};
  if (config.embedding_width) {
    projection_ = {weights / names.embedding_projection, width, config.width};
  }
  if (const RelativePositions& relative = config.relative) {
    const bool is_bias = relative.kind == RelativePositions::Kind::kBias;
    relative_table_ = is_bias
                          ? table(names.relative_table, relative.rows, config.heads, Role::kBias)
                          : table(names.relative_table, relative.rows, config.width);
    if (relative.is_normalised) relative_norm_ = config.norm(weights / names.relative_norm);
  }
}

Hidden Embeddings::operator()(const Batch& batch, const Noise& noise) const {
  const Tensor is_padding = equal(batch.tokens, config_.padding_row);
  Tensor x = take_rows_but_padding(words_, batch.tokens, is_padding);
  if (token_types_) x = x + take_rows(token_types_, minimum(batch.types, config_.token_types - 1));
  if (config_.counts_from_padding) {
    x = x + take_rows_but_padding(positions_, batch.counts + config_.padding_id, is_padding);
  } else if (positions_) {
    x = x + take_rows(positions_, batch.positions);
  }
  const Places places{batch.examples, batch.positions};
  x = noise.fork(places).dropout(0, config_.dropout.embeddings)(norm_(x));
  return {projection_ ? projection_(x) : x, places, distances(x.dim(1), /*from_queries=*/true),
          distances(x.dim(1), /*from_queries=*/false)};
}

// Within an example, two tokens are as far apart as they are in their row. So the table is looked
// up once, for every distance that an example can hold.
Distances Embeddings::distances(int64_t row_length, bool from_queries) const {
  if (!relative_table_) return {};
  const int64_t longest = config_.form.longest > 0 ? bucket(config_.form.longest, 8) : row_length;
  const int64_t n = config_.attended(std::min(longest, row_length));
  // A portable graph serves every length, so it takes the middle of the list for the longest.
  const int64_t listed = is_portable() ? config_.longest() : n;
  std::vector<int32_t> numbers;
  for (int64_t ahead = 1 - listed; ahead < listed; ++ahead) {
    const int64_t query_after_key = from_queries ? -ahead : ahead;
    numbers.push_back(static_cast<int32_t>(config_.relative.row_of(query_after_key)));
  }
  Tensor rows = integers(numbers);
  if (is_portable()) {
    const Tensor middle = iota(DType::kI32, 2 * n - 1) + static_cast<double>(listed - n);
    rows = reshape(take_rows(unsqueeze(rows, -1), middle), {-1});
  }
  return {rows, relative_norm_(take_rows(relative_table_, rows))};
}

}  // namespace octavo
