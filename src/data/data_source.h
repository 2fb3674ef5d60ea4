// The files of one split, opened and with their columns found, so that a wrong path or name is
// reported before any slow work.
#pragma once

#include "base/events.h"
#include "data/row_writer.h"
#include "table/input.h"

namespace octavo {

using Tables = std::vector<Table>;

// `expected` are names that help to find each file's header.
Tables open_tables(const std::vector<Input>& inputs, ReadOptions options, const Names& expected);

// Whether it is what a file has for labels where they are not known, such as -1 or nothing.
bool is_placeholder(std::string_view label);

struct Reading {
  Dataset data;
  Json formats;  // Of each file.
  int64_t truncated = 0;
  bool was_cached = false;
  std::vector<std::string> notes;
};

class DataSource {
 public:
  // The first table answers the request, and the others must have its columns, in any order.
  DataSource(Tables tables, const ColumnRequest& request);

  Form form() const { return first().columns.form; }
  size_t width() const { return first().table.header().size(); }
  ColumnNames column_names() const { return first().names(); }

  bool caches_tokens() const { return first().table.options().caches_tokens; }

  // In one pass, or from the token cache. Emits `reading`. Labels that are optional, and are all
  // blank or -1 as in many test files, are dropped.
  Reading read(const Tokenizing* tokenizing, const Events& events) const;
  // From now on, those who read it with the same tokenizing share one set of rows.
  void share_readings() { readings_ = std::make_shared<std::map<std::string, Reading>>(); }

 private:
  struct Part {
    Table table;
    Columns columns;

    ColumnNames names() const;
  };

  const Part& first() const { return parts_->front(); }
  void add_part(Table table, const ColumnRequest& request);
  DatasetOrigin origin() const;
  Reading read_anew(const Tokenizing* tokenizing, const Events& events) const;
  std::string cache_key(const Tokenizing& tokenizing) const;
  Json fill(Dataset& data, const Tokenizing* tokenizing, const Events& events) const;

  std::shared_ptr<std::vector<Part>> parts_ = std::make_shared<std::vector<Part>>();
  Need need_;
  std::shared_ptr<std::map<std::string, Reading>> readings_;
};

}  // namespace octavo
