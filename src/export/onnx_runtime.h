// What ONNX Runtime does with an exported graph. helpers/onnx_runtime.py is the other side.
#pragma once

#include "base/matrix.h"
#include "data/token_store.h"
#include "models/config.h"

namespace octavo {

// What a Predictor gives for those examples, but rescaled as the graph's outputs are.
Matrix<float> run_in_onnx_runtime(const fs::path& graph, const ModelConfig& config,
                                  const TokenStore& tokens);

// Replaces the graph by one whose products and tables are in int8.
void quantize_in_onnx_runtime(const fs::path& graph, bool wants_second_file);

}  // namespace octavo
