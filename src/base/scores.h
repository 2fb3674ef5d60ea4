// How well a model does on some labelled rows. docs/outputs.md describes their JSON.
#pragma once

#include <limits>

#include "base/json.h"
#include "base/lists.h"

namespace octavo {

// As the AUC is where only one class occurs. JSON has null for it.
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

struct Metrics {
  int64_t count = 0;  // Of rows.
  Named<double> values;

  double operator[](std::string_view name) const {
    return values.contains(name) ? values[name] : kUndefined;
  }
  // Without those that are undefined.
  Named<double> defined() const;
};

struct ClassTable {
  struct Row {
    std::string label;
    int64_t count = 0;
    double precision = 0, recall = 0, f1 = 0;
  };

  // Counts by the actual class, and then by the predicted one.
  using Confusion = std::vector<std::vector<int64_t>>;

  std::vector<Row> rows;
  // Where a text has one class. It is empty if the classes are too many.
  std::optional<Confusion> confusion;

  bool has_confusion() const { return confusion && !confusion->empty(); }
};

struct Scores : Metrics {
  ClassTable classes;
  Named<Metrics> groups;   // Those of --metrics-by.
  Named<Metrics> targets;  // Of each, where several numbers are predicted.
};

void to_json(Json& json, const Scores& scores);
void from_json(const Json& json, Scores& scores);

}  // namespace octavo
