// What is data about a task: its row in the table of tasks, and what a config.json holds of it.
#pragma once

#include <numeric>

#include "base/events.h"
#include "base/scores.h"
#include "data/columns.h"
#include "models/config.h"

namespace octavo {

class Task;
struct Dataset;
struct TaskSpec;

struct MetricInfo {
  std::string_view name;
  bool is_lower_better = false;
  double full_marks = 1;  // If higher is better.
  bool needs_two_classes = false, needs_grades = false;
  bool is_minor = false;  // The terminal leaves it out.
};

constexpr MetricInfo kLossMetric{.name = "loss", .is_lower_better = true};

// How many of the task's labels a row has.
enum class LabelsARow { kNone, kOne, kAny, kOneEachWord };

// All that other folders may know of a task without making one. They never ask which it is.
struct TaskInfo {
  std::string_view name;

  // ---- Its data
  Form form = Form::kTextOrPair;
  LabelsARow labels_a_row = LabelsARow::kNone;
  bool has_numbers = false;        // They are learnt as standard scores.
  bool strata_are_groups = false;  // Task::strata gives rows that must stay together.
  // A row is scored against the others of its file, by outputs that mean nothing to another model.
  bool compares_rows = false;

  // ---- Its head
  HeadKind head = HeadKind::kText;
  int64_t outputs = 1;                       // If it has no labels.
  std::vector<double> published_thresholds;  // For a model whose config has none.

  // ---- Its export, in transformers' words
  std::string_view architecture = "SequenceClassification";  // None for an encoder alone.
  std::string_view problem_type;
  std::string_view pipeline = "text-classification";
  std::string_view library = "transformers";

  // ---- Its runs
  std::vector<MetricInfo> metrics;  // As the terminal shows them.
  std::string_view best_by = "loss";
  Names flags;   // Of those that only some tasks take.
  Names losses;  // What --loss may name.

  // Finds its labels and first thresholds, if it has any. It refuses data that the task cannot
  // learn from. With `is_exact`, no two spellings of a label are merged.
  TaskSpec (*describe)(Dataset& train, bool is_exact, const Events& events) = nullptr;
  std::unique_ptr<Task> (*make)(const TaskSpec& spec) = nullptr;

  // Whether it gives each text a label or a number, as a head or a loss of the user's own must.
  bool is_of_whole_texts() const { return head == HeadKind::kText; }
  bool takes(std::string_view flag) const { return std::ranges::count(flags, flag) > 0; }
  // Null for one of the user's own.
  const MetricInfo* metric(std::string_view wanted) const {
    const auto found = std::ranges::find(metrics, wanted, &MetricInfo::name);
    return found == metrics.end() ? nullptr : &*found;
  }
};

// Those of tasks/table.h. A test may add its own.
std::vector<const TaskInfo*>& task_table();

// Null if there is none of that name.
const TaskInfo* find_task(std::string_view name);
// The one that lists those metrics and the fewest others, if any does.
const TaskInfo* find_task(const Metrics& metrics);
// Null for "auto". Any other name is refused.
const TaskInfo* parse_task(std::string_view name);

// A scale and an offset for each of a head's outputs. It takes standardised numbers back to the
// user's units, or calibrates logits.
struct Rescaling {
  std::vector<double> scales, offsets;  // Without any, it changes nothing.

  bool operator==(const Rescaling&) const = default;
  explicit operator bool() const { return !scales.empty(); }

  void apply(std::span<const float> outputs, std::span<double> rescaled) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      rescaled[i] = *this ? outputs[i] * scales[i] + offsets[i] : outputs[i];
    }
  }

  // Of the scales. It takes an absolute error of standard scores to the user's units.
  double mean() const {
    return std::accumulate(scales.begin(), scales.end(), 0.0) / static_cast<double>(scales.size());
  }

  // Of the scales. It takes a squared error of standard scores to the user's units.
  double mean_square() const {
    return std::inner_product(scales.begin(), scales.end(), scales.begin(), 0.0) /
           static_cast<double>(scales.size());
  }

  Rescaling inverse() const {
    Rescaling back;
    for (size_t i = 0; i < scales.size(); ++i) {
      back.scales.push_back(1 / scales[i]);
      back.offsets.push_back(-offsets[i] / scales[i]);
    }
    return back;
  }

  Json to_json() const { return *this ? Json{{"scales", scales}, {"offsets", offsets}} : Json(); }
  // Throws Json's exceptions.
  static Rescaling from_json(const Json& json) {
    if (json.is_null()) return {};
    Rescaling read{json.at("scales"), json.at("offsets")};
    read.offsets.resize(read.scales.size());
    return read;
  }
};

// The range of scores that are whole numbers.
struct Grades {
  static constexpr int64_t kLargest = 1'000'000, kMostCuts = 100;

  int64_t lowest = 0, highest = 0;
  OCTAVO_JSON_MEMBERS(lowest, highest)

  bool operator==(const Grades&) const = default;
  int64_t cuts() const { return highest - lowest; }
  bool is_sound() const {
    return -kLargest <= lowest && lowest < highest && highest <= kLargest && cuts() <= kMostCuts;
  }
};

constexpr int64_t kUsualAnswerLength = 30;

struct TaskSpec {
  const TaskInfo* info = nullptr;
  Names labels;  // Or the names of several targets. In the order of the head's outputs.
  // For multilabel, the least probability at which each label is given; without any, 0.5. For qa,
  // how far "no answer" must outscore the best span; without one, every question is answered.
  // For two classes, the least probability of the positive one; without one, the likelier wins.
  // For grades, the cut points of one target after another; without any, they lie halfway.
  std::vector<double> thresholds;
  size_t positive = 1;                             // Of two classes.
  int64_t max_answer_length = kUsualAnswerLength;  // In tokens.
  Rescaling rescaling;  // Of the head's outputs, where that is not folded into its weights.
  std::optional<Grades> grades;  // If the numbers that it is trained on are such.
  bool has_soft_labels = false;  // Whether it is trained on a probability for each class.
  // Its name, such as "A" or "0". Without one, labels are the choices' texts.
  std::string first_choice;
  int64_t group_size = 1;  // The most examples that a training row gives, if they are a group.

  int64_t outputs() const { return labels.empty() ? info->outputs : std::ssize(labels); }
  bool is_binary() const { return info->labels_a_row == LabelsARow::kOne && labels.size() == 2; }
  std::optional<std::string> positive_label() const {
    return is_binary() ? std::optional(labels[positive]) : std::nullopt;
  }
  // Those that it is scored by, and that can pick the best model.
  std::vector<MetricInfo> metrics() const;
};

}  // namespace octavo
