#include "data/data_source.h"

#include <algorithm>

#include "base/hash.h"
#include "base/spool_cache.h"
#include "data/bad_rows.h"
#include "text/unicode.h"

namespace octavo {
namespace {

// It is part of the cache's keys. Raise it whenever the same file would give other arrays.
constexpr int kReaderVersion = 4;
constexpr int64_t kRowsBetweenEvents = 8192;

std::string line_in_words(const Row& row) {
  std::string line(row.source.substr(0, row.source.find_first_of("\r\n")));
  if (!is_utf8(line)) {
    std::ranges::replace_if(
        line, [](unsigned char c) { return c >= 0x80; }, '?');
  }
  return line.empty() ? "" : "the line is " + quote(line);
}

std::string id_of_bad_row(const Row& row, Column id) {
  return id && *id < row.fields.size() && is_utf8(row.fields[*id]) ? row.fields[*id] : "";
}

void check_cells(Row& row, std::span<const Column> columns) {
  for (const Column& column : columns) {
    if (column && row.fields[*column] == kNotText) {
      row.fault =
          "a cell holds bytes that are not UTF-8\ndecode its column, as with "
          ".str.decode(\"windows-1252\")";
    } else if (column && row.fields[*column] == kDisputed) {
      row.fault = "its annotations disagree, and none has a majority\nmark one as the ground truth";
    }
  }
}

// A file without any column of labels needs none of those that go with labels.
void forgo_labels(const ColumnFinder& finder, const ColumnNames& names, Columns& columns) {
  const auto find = [&](const std::string& name) { return finder.find("", "", name); };
  if (std::ranges::any_of(names.label, &Column::has_value, find)) return;
  std::ranges::fill(columns.label, Column());
  columns.group = columns.fold = {};
  if (columns.weight) columns.weight = find(names.weight);
}

}  // namespace

bool is_placeholder(std::string_view label) {
  return label.empty() || label == "-1" || label == "-1.0" || label == "[]" || label == kNoLabel ||
         label == "nan" || label.find(R"("text":[])") != label.npos;
}

Tables open_tables(const std::vector<Input>& inputs, ReadOptions options, const Names& expected) {
  options.names = expected;
  Tables tables;
  for (const Input& input : inputs) {
    const Table& table = tables.emplace_back(input, options);
    if (tables.size() == 1 && table.has_header()) {
      options.names = concat({options.names, table.header()});
    }
  }
  return tables;
}

ColumnNames DataSource::Part::names() const {
  const auto name = [&](Column column) -> std::string {
    if (!column) return "";
    return table.header()[*column].empty() ? std::to_string(*column + 1) : table.header()[*column];
  };
  ColumnNames names{.text = name(columns.text),
                    .text_pair = name(columns.text_pair),
                    .id = name(columns.id),
                    .weight = name(columns.weight),
                    .group = name(columns.group),
                    .fold = name(columns.fold),
                    .negative = name(columns.negative)};
  for (const Column& column : columns.label) names.label.push_back(name(column));
  for (const Column& column : columns.choices) names.choices.push_back(name(column));
  return names;
}

DataSource::DataSource(Tables tables, const ColumnRequest& request) : need_(request.label) {
  parts_->push_back({tables.at(0), choose_columns(tables[0], request)});
  for (size_t i = 1; i < tables.size(); ++i) add_part(std::move(tables[i]), request);
}

void DataSource::add_part(Table table, const ColumnRequest& request) {
  const ColumnNames names = column_names();
  Columns columns = first().columns;
  columns.notes.clear();
  // A file of one column holds texts. Any other without a header is the rest of a file that was cut
  // up, and has the same order.
  if (request.may_lack_labels && table.header().size() == 1 && !columns.text_pair &&
      columns.choices.empty()) {
    columns = {{.text = 0, .label = std::vector<Column>(names.label.size())}, columns.form};
  } else if (table.has_header() || table.header().size() != width()) {
    const ColumnFinder finder(table);
    if (request.may_lack_labels) forgo_labels(finder, names, columns);
    const auto find = [&](Column& column, const std::string& name) {
      if (!column) return;
      column = table.has_header() ? finder.find("", "", name) : std::nullopt;
      if (column || (&column == &columns.id && request.given.id.empty())) return;
      throw InputError(
          "{} has no column {}, which {} has\nits columns are {}\n"
          "give the columns of one split the same names in each file",
          table.path().string(), quote(name), first().table.path().string(),
          quote_some(table.header()));
    };
    find(columns.text, names.text);
    find(columns.text_pair, names.text_pair);
    find(columns.id, names.id);
    find(columns.weight, names.weight);
    find(columns.group, names.group);
    find(columns.fold, names.fold);
    find(columns.negative, names.negative);
    for (size_t i = 0; i < names.label.size(); ++i) find(columns.label[i], names.label[i]);
    for (size_t i = 0; i < names.choices.size(); ++i) find(columns.choices[i], names.choices[i]);
  } else if (const Column prose = ColumnFinder(table).only_prose();
             prose && prose != columns.text &&
             ColumnFinder(first().table).only_prose() == columns.text) {
    throw InputError(
        "{} has no header, and its text is not in the same column as that of {}\ngive each file a "
        "header",
        table.path().string(), first().table.path().string());
  }
  parts_->push_back({std::move(table), std::move(columns)});
}

DatasetOrigin DataSource::origin() const {
  DatasetOrigin origin{.name = first().table.path().string(),
                       .columns = column_names(),
                       .form = form(),
                       .skips_bad_rows = first().table.options().skip_bad_rows};
  if (parts_->size() > 1) origin.name += " and " + counted(std::ssize(*parts_) - 1, "more file");
  for (const Part& part : *parts_) origin.files.push_back({part.table.path(), part.table.unit()});
  origin.read_again = [parts = parts_](uint32_t file, const auto& visitor) {
    const Part& part = (*parts)[file];
    part.table.visit([&](const Row& row) {
      const Place place{file, static_cast<uint32_t>(row.number)};
      return !row.fault.empty() || visitor(place, texts_in(row.fields, part.columns));
    });
  };
  if (const auto& conversion = first().table.input().conversion;
      conversion && origin.columns.label.size() == 1) {
    const auto declared = conversion->classes.find(origin.columns.label[0]);
    if (declared != conversion->classes.end()) origin.classes = declared->second;
  }
  return origin;
}

std::string DataSource::cache_key(const Tokenizing& tokenizing) const {
  Json recipe = {OCTAVO_VERSION,
                 kReaderVersion,
                 tokenizing.recipe(),
                 form(),
                 need_ == Need::kIfPresent && first().table.options().keeps_empty_rows,
                 first().table.options().skip_bad_rows};
  for (const auto& [table, columns] : *parts_) {
    Hash content;
    table.input().stored.scan([&](std::string_view block) { content.add(block); });
    recipe.push_back({content.hex(), table.identity()});
    for (const Column& column : concat<Column>({columns.all_but_labels(), columns.label})) {
      recipe.push_back(or_null(column));
    }
  }
  return Hash().add(to_line(recipe)).hex();
}

// The facts that it returns are cached by content, so what they say of a file does not name it.
Json DataSource::fill(Dataset& data, const Tokenizing* tokenizing, const Events& events) const {
  RowWriter writer(data, tokenizing);
  Json passes = Json::array();
  size_t total = 0, before = 0, position = 0;
  for (const Part& part : *parts_) total += part.table.input().stored.byte_count();

  Json first_bad;
  int64_t seen = 0, bad_rows = 0;
  for (uint32_t file = 0; file < parts_->size(); ++file) {
    const Part& part = (*parts_)[file];
    const auto read = concat<Column>({part.columns.all_but_labels(), part.columns.label});
    const auto take = [&](Row& row) {
      if (++seen % kRowsBetweenEvents == 0) {
        events.emit(event::Reading{data.name, seen, static_cast<int64_t>(before + position),
                                   static_cast<int64_t>(total)});
      }
      // A test file may be scored, which such a row cannot be. It only keeps its place.
      if (row.is_empty && need_ == Need::kIfPresent) {
        data.add_gap("");
        return true;
      }
      if (row.fault.empty()) check_cells(row, read);
      // Once the run is sure to stop, the rest is only counted.
      const bool is_wanted = data.skips_bad_rows || bad_rows == 0;
      if (row.fault.empty() && is_wanted) writer.add(row, part.columns, file);
      if (row.fault.empty()) return true;
      if (bad_rows++ == 0) {
        first_bad = {{"file", file},
                     {"number", row.number},
                     {"fault", row.fault},
                     {"shown", line_in_words(row)}};
      }
      data.add_gap(id_of_bad_row(row, part.columns.id));
      return true;
    };
    passes.push_back(part.table.visit(take, &position));
    before += part.table.input().stored.byte_count();
  }

  Json facts = writer.finish();
  facts.update({{"passes", passes},
                {"first_bad", first_bad},
                {"bad_rows", bad_rows},
                {"rows", data.rows()},
                {"name", data.name}});
  return facts;
}

Reading DataSource::read(const Tokenizing* tokenizing, const Events& events) const {
  if (!readings_ || tokenizing == nullptr) return read_anew(tokenizing, events);
  const std::string key = to_line(tokenizing->recipe());
  if (!readings_->contains(key)) readings_->emplace(key, read_anew(tokenizing, events));
  return readings_->at(key);
}

Reading DataSource::read_anew(const Tokenizing* tokenizing, const Events& events) const {
  Reading reading{.data = {origin()}, .notes = first().columns.notes};
  Dataset& data = reading.data;
  events.begin(Phase::kReading, data.name);
  const SpoolCache cache;
  const bool is_cached = tokenizing != nullptr && caches_tokens() && cache.folder().limit() > 0;
  const std::string key = is_cached ? cache_key(*tokenizing) : "";
  std::optional<Json> facts = is_cached ? cache.read(key, data.spools()) : std::nullopt;
  reading.was_cached = facts.has_value();
  if (!facts) facts.emplace(fill(data, tokenizing, events));

  if (const Json& bad = facts->at("first_bad"); !bad.is_null()) {
    const std::string where = data.where(Place{bad.at("file"), bad.at("number")});
    const std::string fault = bad.at("fault");
    const int64_t count = facts->at("bad_rows");
    if (!data.skips_bad_rows) refuse_bad_rows(where, fault, bad.at("shown"), count);
    if (data.rows() == 0) throw InputError("every row is bad; {}: {}", where, fault);
    reading.notes.push_back(skipping_in_words(where, fault, count));
  }
  if (need_ == Need::kYes && data.rows() == 0) {
    throw InputError("{} has a header but no rows\nadd a row for each example", data.name);
  }
  // Read back, so that the scratch files go.
  if (is_cached && !reading.was_cached && cache.write(key, data.spools(), *facts)) {
    cache.read(key, data.spools());
  }

  reading.truncated = facts->at("truncated");
  data.cut_share = static_cast<double>(reading.truncated) / std::max<double>(1, data.rows());
  for (size_t file = 0; file < data.files.size(); ++file) {
    const Json& pass = facts->at("passes").at(file);
    reading.formats.push_back(pass.at("format"));
    std::vector<std::string> notes = pass.at("notes");
    if (const auto& conversion = (*parts_)[file].table.input().conversion) {
      notes = concat({conversion->notes, notes});
    }
    for (const std::string& note : notes) {
      reading.notes.push_back(fmt::format("{}: {}", data.files[file].path.string(), note));
    }
  }
  if (const int64_t empty = facts->at("empty_texts"); empty > 0) {
    reading.notes.push_back(
        fmt::format("{} has {} with an empty text", data.name, counted(empty, "row")));
  }
  if (need_ == Need::kIfPresent && data.labels.all_of(is_placeholder)) {
    data.labels = {};
    data.columns.label.clear();
  }
  return reading;
}

}  // namespace octavo
