#include "data/rows_by_id.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace octavo {

RowsById::RowsById(const Dataset& data, std::string_view purpose)
    : data_(data), sorted_(data.rows()) {
  if (data.columns.id.empty()) {
    throw InputError("{} has no column of ids, which {} needs\nname it with --id", data.name,
                     purpose);
  }
  std::iota(sorted_.begin(), sorted_.end(), 0);
  std::ranges::sort(sorted_, {}, [&](int32_t row) { return std::pair(id_of(row), row); });
  const auto twin =
      std::ranges::adjacent_find(sorted_, {}, [&](int32_t row) { return id_of(row); });
  if (twin == sorted_.end()) return;
  throw InputError("{}: the id {} is also that of {}\n{} needs an id of its own for each row",
                   data.where(twin[1]), quote(id_of(twin[1])), data.where(twin[0]), purpose);
}

std::optional<int64_t> RowsById::find(std::string_view id) const {
  const auto at =
      std::ranges::lower_bound(sorted_, trim(id), {}, [&](int32_t row) { return id_of(row); });
  return at != sorted_.end() && id_of(*at) == trim(id) ? std::optional<int64_t>(*at) : std::nullopt;
}

}  // namespace octavo
