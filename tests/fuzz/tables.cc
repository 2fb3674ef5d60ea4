#include "data/data_source.h"
#include "fuzz.h"
#include "tasks/entities.h"
#include "text/unicode.h"

namespace octavo::fuzz {

// The first byte chooses the file's name and the options.
const Target kTables("tables", [](std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input[0]);
  constexpr const char* kNames[] = {"t.csv", "t.tsv", "t.json", "t.jsonl"};
  const ReadOptions options{.header = (choice & 4) != 0 ? "no" : "auto",
                            .quoting = (choice & 8) != 0 ? "off" : "auto",
                            .skip_bad_rows = true};
  const Table table(Input(put(kNames[choice % 4], input.substr(1))), options);
  int64_t last = 0;
  table.visit([&](const Row& row) {
    require(row.number >= std::exchange(last, row.number));
    if (!row.fault.empty()) return true;
    require(row.fields.size() == table.header().size());
    for (const std::string& field : row.fields) require(is_utf8(field));
    return true;
  });
  const Dataset data = DataSource({table}, {}).read(nullptr, Events()).data;
  for (int64_t row = 0; data.form == Form::kWords && row < data.rows(); ++row) {
    const Annotated own = read_annotated(data, row);
    require(!own.tags || own.tags->size() == own.words.size());
    for (const Entity& entity : own.entities) {
      require(entity.first < entity.last && entity.last <= own.words.size());
    }
  }
});

}  // namespace octavo::fuzz
