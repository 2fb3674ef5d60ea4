#include "run/out_of_fold.h"

#include "run/model_store.h"
#include "tasks/predictions.h"

namespace octavo {

// NAME.rows.jsonl has this on its first line, and then a line for each row.
struct RowsHeader {
  std::string task;
  Names labels;
  size_t positive = 1;
  std::vector<double> thresholds;
  std::string metric, file, text, text_pair, id, group;
  Names label;
  std::optional<Grades> grades;
  std::string first_choice;
  OCTAVO_JSON_MEMBERS(task, labels, positive, thresholds, metric, file, text, text_pair, id, group,
                      label, grades, first_choice)
};

namespace {

constexpr const char* kRows = ".rows.jsonl";

Json stored_row(const Dataset& data, int64_t row) {
  Json line = {{"hash", data.text_hashes[row]}};
  for (size_t column = 0; column < data.columns.label.size(); ++column) {
    line["label"].push_back(data.label(row, column));
  }
  if (!data.ids.empty()) line["id"] = data.ids[row];
  if (!data.groups.empty()) line["group"] = data.groups[row];
  if (!data.contexts.empty()) line["context"] = data.contexts[row];
  return line;
}

void write_rows(const fs::path& path, const OutOfFold& all, const Dataset& data, bool has_folds) {
  const ColumnNames& columns = data.columns;
  AtomicFile file(path);
  const auto put = [&](const Json& line) { file.write(to_line(line) + "\n"); };
  put(RowsHeader{std::string(all.task.info->name), all.task.labels, all.task.positive,
                 all.task.thresholds, all.metric, data.name, columns.text, columns.text_pair,
                 columns.id, columns.group, columns.label, all.task.grades, all.task.first_choice});
  for (int64_t row = 0, gap = 0; row <= data.rows(); ++row) {
    for (; gap < data.gaps.size() && data.gaps[gap] == row; ++gap) {
      put({{"gap", data.gap_ids[gap]}});
    }
    if (row == data.rows()) break;
    Json line = stored_row(data, row);
    if (has_folds) line["fold"] = all.folds[row];
    put(line);
  }
  file.commit();
}

void add_stored_row(const Json& line, Dataset& data, LargeVector<uint8_t>& folds) {
  if (line.contains("gap")) return data.add_gap(line["gap"].get<std::string>());
  data.places.push_back({.number = static_cast<uint32_t>(data.rows() + data.gaps.size() + 1)});
  data.text_hashes.push_back(line.at("hash"));
  for (size_t column = 0; column < data.columns.label.size(); ++column) {
    data.labels.push_back(line.at("label").at(column).get<std::string>());
  }
  if (!data.columns.id.empty()) data.ids.push_back(line.at("id").get<std::string>());
  if (!data.columns.group.empty()) data.groups.push_back(line.at("group").get<std::string>());
  if (has_contexts(data.form)) data.contexts.push_back(line.at("context").get<std::string>());
  if (line.contains("fold")) folds.push_back(line["fold"]);
}

// It gives `all` its task too, and its folds if the rows have any.
Estimated read_estimated(const ModelStore& store, std::string_view name, OutOfFold& all) {
  const MappedFile file(store.predictions(name, kRows));
  std::string_view rest = file.bytes();
  const auto next_line = [&] {
    const size_t end = rest.find('\n');
    if (end == rest.npos) throw Damage("its rows end too soon");
    return parse_json(std::exchange(rest, rest.substr(end + 1)).substr(0, end));
  };
  const RowsHeader header = next_line();
  all.task = {find_task(header.task), header.labels, header.thresholds, header.positive};
  if (header.grades && header.grades->is_sound()) all.task.grades = header.grades;
  all.task.first_choice = header.first_choice;
  all.metric = header.metric;
  if (all.task.info == nullptr || all.task.positive > 1) throw Damage("its task is unknown");

  Dataset data;
  data.name = header.file;
  data.files = {{header.file, "row"}};
  data.form = all.task.info->form;
  data.columns = {.text = header.text,
                  .text_pair = header.text_pair,
                  .label = header.label,
                  .id = header.id,
                  .group = header.group};
  while (!rest.empty()) add_stored_row(next_line(), data, all.folds);
  data.seal();
  std::optional<Estimates> estimates =
      read_estimates(store.predictions(name, kEstimates), data.rows());
  if (!estimates || !fits(*estimates, *make_task(all.task), data)) {
    throw Damage("its estimates are not those of its rows");
  }
  return {std::make_shared<Split>(with_targets(std::move(data), *make_task(all.task), Events())),
          *std::move(estimates)};
}

Estimates with_cross_fit(const OutOfFold& all, const Task& task) {
  Estimates estimates = all.train.estimates;
  CrossFit fit{.folds = all.folds};
  for (int fold = 0; fold < all.fold_count(); ++fold) {
    fit.thresholds.push_back(
        task.tuned(*all.train.rows, estimates, all.rows_where(fold, false), all.metric));
  }
  estimates.cross_fit = std::move(fit);
  return estimates;
}

}  // namespace

OutOfFold OutOfFold::read(const fs::path& folder) {
  const ModelStore store(folder);
  try {
    OutOfFold all;
    all.train = read_estimated(store, "oof", all);
    if (fs::exists(store.predictions("test", kRows))) all.test = read_estimated(store, "test", all);
    const Dataset& data = all.train.rows->data;
    if (data.is_labelled() && data.rows() > 0 && std::ssize(all.folds) == data.rows()) return all;
  } catch (const Damage&) {  // The cure is the same for all.
  } catch (const Json::exception&) {
  }
  throw InputError(
      "the predictions in {} are damaged\nrun its command again, which writes them anew",
      folder.string());
}

LargeVector<int64_t> OutOfFold::rows_where(int fold, bool is_held_out) const {
  LargeVector<int64_t> rows = all_rows(*train.rows);
  std::erase_if(rows, [&](int64_t row) { return (folds[row] == fold) != is_held_out; });
  return rows;
}

Scores OutOfFold::scores() const {
  const std::unique_ptr<Task> own = make_task(task);
  return score(*own, *train.rows, with_cross_fit(*this, *own));
}

OutOfFold::Outcome OutOfFold::write(const fs::path& folder) const {
  const ModelStore store(folder);
  const auto keep = [&](std::string_view name, const Estimated& part) {
    write_rows(store.predictions(name, kRows), *this, part.rows->data, &part == &train);
    write_estimates(store.predictions(name, kEstimates), part.estimates);
  };
  fs::create_directories(store.predictions("oof").parent_path());
  const std::unique_ptr<Task> untuned = make_task(task);
  const Estimates judged = with_cross_fit(*this, *untuned);
  PredictionFile file(store.predictions("oof"));
  file.show_folds();
  file.write(*untuned, train.rows->data, judged);
  keep("oof", train);
  Outcome outcome{
      .oof = score(*untuned, *train.rows, judged),
      .thresholds = untuned->tuned(*train.rows, train.estimates, all_rows(*train.rows), metric)};
  if (!test) return outcome;

  TaskSpec spec = task;
  spec.thresholds = outcome.thresholds;
  const std::unique_ptr<Task> tuned = make_task(spec);
  PredictionFile(store.predictions("test")).write(*tuned, test->rows->data, test->estimates);
  keep("test", *test);
  if (test->rows->data.is_labelled()) outcome.test = score(*tuned, *test->rows, test->estimates);
  return outcome;
}

}  // namespace octavo
