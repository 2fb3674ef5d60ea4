// Finds rows by their ids, without outer spaces.
#pragma once

#include "base/scratch.h"
#include "data/dataset.h"

namespace octavo {

class RowsById {
 public:
  // A repeated id is an error, since `purpose` needs them to be distinct. `data` must outlive this
  // object.
  RowsById(const Dataset& data, std::string_view purpose);

  std::optional<int64_t> find(std::string_view id) const;

 private:
  std::string_view id_of(int64_t row) const { return trim(data_.ids[row]); }

  const Dataset& data_;
  LargeVector<int32_t> sorted_;
};

}  // namespace octavo
