// What a model's config.json says of its fine-tuning: in transformers' own members where it has
// them, and otherwise in the member "octavo".
#pragma once

#include "data/columns.h"
#include "data/windows.h"
#include "models/pretrained.h"
#include "tasks/task_spec.h"

namespace octavo {

struct HeadMetadata {
  // The task that the model's head does, if it has one. Its weights have the last word on that.
  // Only read_base may leave it out.
  std::optional<TaskSpec> task;
  Pooling pooling = Pooling::kFirst;  // Of a text.
  bool normalises = false;            // Its embeddings.

  // These are known of Octavo's own exports alone.
  bool is_ours = false;
  std::optional<int64_t> max_length, stride;
  std::optional<Cut> cut;
  std::optional<int64_t> most_windows;  // If texts are read in windows.
  ColumnNames columns;
  std::string custom_head;  // Its name, if it is one.
  Rescaling standard;       // The deviation and mean that a regression's targets were learnt in.

  static HeadMetadata read(const Pretrained& model);
  // For training, which can do without a head whose config, from elsewhere, makes no sense.
  static HeadMetadata read_base(const Pretrained& model);

  // The same, as a base for that task, or as a model that does it with no more training.
  static HeadMetadata read_for(const Pretrained& model, const TaskInfo& task);
  // For prediction. Unless a task is `wanted`, a model without a head may be one for embeddings.
  static HeadMetadata read_to_use(const Pretrained& model, const TaskInfo* wanted,
                                  int64_t stored_outputs);

  // A config from elsewhere may still have the labels of an earlier head. They are then numbered.
  void fit_to(int64_t stored_outputs);

  // Whether the head may be for that task. A config from elsewhere need not say that it is
  // multi-label.
  bool serves(const TaskInfo& wanted) const;

  // The config.json of `base`, for a model of this `config` that was trained so.
  Json write(const Pretrained& base, const ModelConfig& config) const;
  // Any other files that its library needs.
  void write_beside(const fs::path& folder, const ModelConfig& config) const;
};

// `task` with its labels in the order of the earlier head's outputs, if that head can go on
// learning it. Unless `is_positive_given`, a class that both name stays the positive one.
std::optional<TaskSpec> continue_head(TaskSpec task, const HeadMetadata& earlier,
                                      bool is_positive_given, const Events& events);

}  // namespace octavo
