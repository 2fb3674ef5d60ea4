// Looks columns up by name or number. `flag` is what an error tells the user to pass.
#pragma once

#include <optional>

#include "base/error.h"
#include "table/table.h"
#include "table/usual_names.h"

namespace octavo {

using Column = std::optional<size_t>;

// The file was read, but its columns do not give what is wanted.
class UnclearColumns : public InputError {
 public:
  using InputError::InputError;
};

class ColumnFinder {
 public:
  // `table` must outlive this object.
  explicit ColumnFinder(const Table& table) : table_(table), header_(table.header()) {}

  // A column that the user named must exist. Otherwise the preferred and usual names are tried.
  Column find(std::string_view flag, const std::string& given, const std::string& preferred = "",
              const Names& usual = {}) const;

  // All of these columns, or else none.
  std::vector<Column> all(const Names& names, std::string_view flag) const;
  // Two texts with the usual names of a pair, or else none.
  std::vector<Column> usual_pair() const;

  // Those of a list with commas, unless a column has just that name.
  std::vector<Column> listed(const std::string& list, std::string_view flag) const;

  const std::string& name(size_t column) const { return header_[column]; }

  // Those of Label Studio's controls.
  std::vector<Column> annotations() const;

  std::vector<size_t> without_role(const std::vector<Column>& taken) const;
  // The one column that has no role yet, if there is just one.
  Column only_other(const std::vector<Column>& taken) const;

  // The rest judge by the first rows. These hold numbers from 0 to 1 alone.
  std::vector<size_t> of_marks() const;
  size_t wordiest() const;
  // Such as 17, a31f09c2 or doc_0042, each another.
  bool holds_ids(size_t column) const;
  bool has_few_values(size_t column) const;
  // The one column of sentences, if the others are all far shorter.
  Column only_prose() const;
  // The one column without a role whose values recur or are fractions, as labels do and ids do not.
  Column only_label(const std::vector<Column>& taken) const;

  [[noreturn]] void fail(std::string_view cause, std::string_view flag) const;

 private:
  Column named(std::string_view name, std::string_view flag) const;
  std::vector<size_t> sampled_bytes() const;

  const Table& table_;
  const Names& header_;
};

}  // namespace octavo
