// A fine-tuned model that is to be used as it is, to predict or to teach.
#pragma once

#include "job/options.h"
#include "tasks/head_metadata.h"

namespace octavo {

struct ModelSource {
  std::string name;
  std::vector<double> thresholds;  // In place of the model's own, if there are any.
  std::optional<int> fold;         // That it held out, if it is of a cross-validation.
};

// A cross-validation stands for the models of its folds, with the thresholds of all its rows, and a
// sweep for its best trial.
std::vector<ModelSource> sources_of(const std::string& name, const Events& events);

struct TrainedModel {
  // It refuses a model without a head, or with one for another task than the options name. `events`
  // must outlive this object.
  TrainedModel(const ModelSource& source, const InferenceOptions& options, const Events& events);

  // Of the rows that it reads, and the names that their columns are likely to have.
  Form form() const;
  ColumnNames columns() const;

  Pretrained base;
  HeadMetadata trained;
  TaskSpec task;
  ModelConfig config;
  WeightValues weights;
};

}  // namespace octavo
