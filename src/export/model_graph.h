// A model as an ONNX graph, with the inputs and outputs that Optimum expects of its task.
#pragma once

#include "job/trained_model.h"
#include "onnx/graph.h"

namespace octavo {

constexpr const char* kGraphFile = "model.onnx";

// Those that its tokenizer is to give.
Names input_names(const TrainedModel& model);

// Each row of its inputs is one text or window, padded on either side. Its logits are calibrated,
// and its numbers are in the user's units.
onnx::Graph model_graph(const TrainedModel& model);

}  // namespace octavo
