#include "export/onnx_runtime.h"

#include <cstring>

#include "base/python.h"
#include "batch/masking.h"

namespace octavo {
namespace {

constexpr const char* kRuntimeHelper = "onnx_runtime";
constexpr int64_t kBatchTokens = 2048;

// An example, or one of its windows.
struct GraphRow {
  int32_t example;
  int64_t first, length;
};

// Shortest first, so that a batch has little padding.
std::vector<GraphRow> graph_rows(const TokenStore& tokens, int64_t window) {
  std::vector<GraphRow> rows;
  for (int32_t example = 0; example < tokens.size(); ++example) {
    const int64_t all = tokens.lengths()[example], length = all / count_windows(all, window);
    for (int64_t first = 0; first < all; first += length) rows.push_back({example, first, length});
  }
  std::ranges::stable_sort(rows, {}, &GraphRow::length);
  return rows;
}

Json describe_row(const GraphRow& row, const ModelConfig& config, const TokenStore& tokens) {
  const std::span<const int32_t> ids = tokens[row.example].subspan(row.first, row.length);
  Json json{{"ids", std::vector(ids.begin(), ids.end())},
            {"second_type", tokens.second_type(row.example)}};
  if (config.head.kind != HeadKind::kMaskedWords) return json;
  const MaskedText masked =
      mask(tokens, row.example, {config.mask_id.value(), config.vocabulary}, std::nullopt);
  json["ids"] = masked.tokens;
  json["guesses"] = Json::array();
  for (const int32_t place : masked.places) json["guesses"].push_back({place, ids[place]});
  return json;
}

// A line for each batch.
std::unique_ptr<File> write_batches(const std::vector<GraphRow>& rows, const ModelConfig& config,
                                    const TokenStore& tokens) {
  std::unique_ptr<File> file = scratch_file();
  Json batch;
  for (size_t i = 0; i < rows.size(); ++i) {
    batch.push_back(describe_row(rows[i], config, tokens));
    if (i + 1 == rows.size() || (std::ssize(batch) + 1) * rows[i + 1].length > kBatchTokens) {
      file->write(to_line(std::exchange(batch, {})) + "\n");
    }
  }
  return file;
}

}  // namespace

Matrix<float> run_in_onnx_runtime(const fs::path& graph, const ModelConfig& config,
                                  const TokenStore& tokens) {
  const std::vector<GraphRow> rows = graph_rows(tokens, config.window);
  LargeVector<char> printed;
  run_python(
      {helper_script(kRuntimeHelper), "run", graph, std::to_string(config.padding_id)},
      [&](std::string_view block) { printed.insert(printed.end(), block.begin(), block.end()); },
      write_batches(rows, config, tokens)->descriptor());

  const bool pools = !config.head.is_per_token();
  Matrix<float> outputs(pools ? tokens.size() : tokens.token_count(), config.head.outputs);
  std::vector<float> values(outputs.columns());
  const size_t bytes = values.size() * sizeof(float);
  if (printed.size() != (pools ? rows.size() : outputs.rows()) * bytes) {
    throw Error("ONNX Runtime gives outputs of another size than the model's");
  }
  const char* next = printed.data();
  for (const GraphRow& row : rows) {
    const auto share =
        static_cast<float>(row.length) / static_cast<float>(tokens.lengths()[row.example]);
    for (int64_t i = 0; i < (pools ? 1 : row.length); ++i, next += bytes) {
      std::memcpy(values.data(), next, bytes);
      const std::span<float> mean = outputs[pools ? row.example : tokens.start(row.example) + i];
      for (size_t j = 0; j < values.size(); ++j) mean[j] += share * values[j];
    }
  }
  return outputs;
}

void quantize_in_onnx_runtime(const fs::path& graph, bool wants_second_file) {
  run_python(
      {helper_script(kRuntimeHelper), "quantize", graph, wants_second_file ? "apart" : "auto"},
      [](std::string_view) {});
}

}  // namespace octavo
