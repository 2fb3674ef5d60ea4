#include "tasks/task_spec.h"

#include "base/error.h"
#include "base/strings.h"

namespace octavo {

std::string_view to_string(TaskKind kind) { return kTaskNames[static_cast<int>(kind)]; }

std::optional<TaskKind> parse_task(std::string_view name) {
  if (name == "auto") return std::nullopt;
  for (size_t i = 0; i < std::size(kTaskNames); ++i) {
    if (kTaskNames[i] == name) return static_cast<TaskKind>(i);
  }
  throw InputError("Octavo does not do the task {}\nchoose one of {}", quote(name),
                   fmt::join(kTaskNames, ", "));
}

}  // namespace octavo
