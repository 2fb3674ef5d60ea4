#include "table/json_records.h"

#include <algorithm>
#include <map>

#include "table/row.h"

namespace octavo {
namespace {

// Empty unless the member is a list.
Json list_in(const Json& object, const char* key) {
  const Json list = member<Json>(object, key).value_or(Json());
  return list.is_array() ? list : Json::array();
}

bool is_set(const Json& object, const char* key) { return member<Json>(object, key) == Json(true); }

Json finished_annotations(const Json& task) {
  Json finished = Json::array();
  for (const Json& one :
       list_in(task, task.contains("annotations") ? "annotations" : "completions")) {
    if (!is_set(one, "was_cancelled") && !is_set(one, "skipped")) finished.push_back(one);
  }
  return finished;
}

// For each control, all that was chosen or marked with it. A result keeps that under its `type`.
std::map<std::string, Json> values_of(const Json& annotation) {
  std::map<std::string, Json> values;
  for (const Json& result : list_in(annotation, "result")) {
    const Json control = member<Json>(result, "from_name").value_or(Json());
    const Json type = member<Json>(result, "type").value_or(Json());
    const Json value = member<Json>(result, "value").value_or(Json());
    if (!control.is_string() || !type.is_string() || !value.is_object()) continue;
    const Json chosen =
        value.contains("start") ? value : value.value(type.get<std::string>(), value);
    Json& all = values.try_emplace(control, Json::array()).first->second;
    for (const Json& item : chosen.is_array() ? chosen : Json::array({chosen})) all.push_back(item);
  }
  for (auto& [control, all] : values) std::sort(all.begin(), all.end());
  return values;
}

}  // namespace

bool is_label_studio_task(const Json& item) {
  if (!item.contains("data") || !item["data"].is_object()) return false;
  const auto is_work = [](const Json& annotation) { return annotation.contains("result"); };
  for (const char* key : {"annotations", "completions", "predictions"}) {
    if (item.contains(key) && item[key].is_array()) return std::ranges::all_of(item[key], is_work);
  }
  return item.size() == 1 + item.count("id");
}

bool is_annotated(const Json& task) { return !finished_annotations(task).empty(); }

Json flatten_task(const Json& task) {
  Json record = Json::object();
  if (task.contains("id")) record["id"] = task["id"];
  for (const auto& entry : task["data"].items()) {
    append_member(record, std::string(kDataPrefix) + entry.key(), entry.value());
  }

  const Json annotations = finished_annotations(task);
  std::map<std::string, std::map<std::string, size_t>> votes;
  for (const Json& annotation : annotations) {
    const size_t weight = is_set(annotation, "ground_truth") ? annotations.size() : 1;
    for (const auto& [control, value] : values_of(annotation)) {
      votes[control][to_line(value)] += weight;
    }
  }
  for (const auto& [control, counts] : votes) {
    const auto count_of = [](const auto& entry) { return entry.second; };
    const auto most = std::ranges::max_element(counts, {}, count_of);
    const bool is_tie = std::ranges::count(counts, most->second, count_of) > 1;
    append_member(record, std::string(kAnnotationPrefix) + control,
                  is_tie ? kDisputed : most->first);
  }
  return record;
}

}  // namespace octavo
