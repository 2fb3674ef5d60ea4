#include "tasks/table.h"

namespace octavo {

std::vector<const TaskInfo*>& task_table() {
  static std::vector<const TaskInfo*> table(std::begin(kTasks), std::end(kTasks));
  return table;
}

const TaskInfo* find_task(std::string_view name) {
  const auto found = std::ranges::find(task_table(), name, &TaskInfo::name);
  return found != task_table().end() ? *found : nullptr;
}

const TaskInfo* find_task(const Metrics& metrics) {
  const TaskInfo* closest = nullptr;
  for (const TaskInfo* task : task_table()) {
    const auto is_listed = [&](const std::string& name) { return task->metric(name) != nullptr; };
    const bool is_closer = closest == nullptr || task->metrics.size() < closest->metrics.size();
    if (is_closer && std::ranges::all_of(metrics.values.names(), is_listed)) closest = task;
  }
  return closest;
}

const TaskInfo* parse_task(std::string_view name) {
  if (const TaskInfo* task = find_task(name); task != nullptr || name == "auto") return task;
  Names names;
  for (const TaskInfo* task : task_table()) names.emplace_back(task->name);
  throw InputError("Octavo does not do the task {}\nchoose one of {}", quote(name),
                   fmt::join(names, ", "));
}

std::vector<MetricInfo> TaskSpec::metrics() const {
  std::vector<MetricInfo> own = info->metrics;
  if (!is_binary()) std::erase_if(own, std::mem_fn(&MetricInfo::needs_two_classes));
  if (!grades) std::erase_if(own, std::mem_fn(&MetricInfo::needs_grades));
  return own;
}

}  // namespace octavo
