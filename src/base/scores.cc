#include "base/scores.h"

#include <cmath>

namespace octavo {
namespace {

Json score_to_json(double score) { return std::isfinite(score) ? Json(score) : Json(); }
double score_from_json(const Json& json) {
  return json.is_number() ? json.get<double>() : kUndefined;
}

int64_t count_from_json(const Json& json) {
  return json.is_number_integer() ? json.get<int64_t>() : 0;
}

Json metrics_to_json(const Metrics& metrics) {
  Json json = {{"count", metrics.count}};
  for (const auto& [name, value] : metrics.values) json[name] = score_to_json(value);
  return json;
}

Metrics metrics_from_json(const Json& json) {
  Metrics metrics{.count = count_from_json(json.value("count", Json()))};
  for (const auto& item : json.items()) {
    const std::string& name = item.key();
    if (name == "count" || name == "confusion" || item.value().is_object()) continue;
    metrics.values.add(name, score_from_json(item.value()));
  }
  return metrics;
}

Named<Metrics> table_from_json(const Json& json) {
  Named<Metrics> table;
  for (const auto& item : json.items()) {
    if (item.value().is_object()) table.add(item.key(), metrics_from_json(item.value()));
  }
  return table;
}

}  // namespace

Named<double> Metrics::defined() const {
  Named<double> finite;
  for (const auto& [name, value] : values) {
    if (std::isfinite(value)) finite.add(name, value);
  }
  return finite;
}

void to_json(Json& json, const Scores& scores) {
  json = metrics_to_json(scores);
  for (const ClassTable::Row& row : scores.classes.rows) {
    append_member(json["classes"], row.label,
                  {{"count", row.count},
                   {"precision", score_to_json(row.precision)},
                   {"recall", score_to_json(row.recall)},
                   {"f1", score_to_json(row.f1)}});
  }
  if (const auto& confusion = scores.classes.confusion) json["confusion"] = or_null(*confusion);
  for (const auto& [name, metrics] : scores.groups) {
    append_member(json["by"], name, metrics_to_json(metrics));
  }
  for (const auto& [name, metrics] : scores.targets) {
    append_member(json["targets"], name, metrics_to_json(metrics));
  }
}

void from_json(const Json& json, Scores& scores) {
  scores = {metrics_from_json(json)};
  const Json classes = json.value("classes", Json::object());
  for (const auto& item : classes.items()) {
    const Metrics row = metrics_from_json(item.value());
    scores.classes.rows.push_back(
        {item.key(), row.count, row["precision"], row["recall"], row["f1"]});
  }
  scores.groups = table_from_json(json.value("by", Json::object()));
  scores.targets = table_from_json(json.value("targets", Json::object()));
  if (json.contains("confusion")) {
    auto& confusion = scores.classes.confusion.emplace();
    if (json.at("confusion").is_null()) return;
    for (size_t actual = 0; actual < classes.size(); ++actual) {
      const Json& counts = json.at("confusion").at(actual);
      std::vector<int64_t>& row = confusion.emplace_back();
      while (row.size() < classes.size()) row.push_back(count_from_json(counts.at(row.size())));
    }
  }
}

}  // namespace octavo
