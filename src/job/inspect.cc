#include "job/inspect.h"

#include "job/reading.h"
#include "tasks/label_forms.h"
#include "tasks/subsets.h"

namespace octavo {
namespace {

constexpr int64_t kShownRows = 20;

// The label as the task understands it.
Json label_of(const Split& split, const Task* task, int64_t row) {
  if (!split.data.is_labelled()) return nullptr;
  return task != nullptr ? task->label(split, row) : Json(split.data.label(row));
}

Json lengths_of(const Reading& reading, const TokenStore& tokens, int64_t rows,
                const Truncation& truncation) {
  // Each window counts as an example, as a question's does.
  std::vector<int64_t> counts(truncation.max_length + 1);
  for (const int32_t length : tokens.lengths()) {
    const int64_t windows = count_windows(length, truncation.window());
    counts[length / windows] += windows;
  }
  const int64_t examples = count_windows(tokens.lengths(), truncation.window());
  const auto percentile = [&](int64_t percent) {
    int64_t length = 0;
    for (int64_t seen = counts[0]; 100 * seen < percent * examples;) seen += counts[++length];
    return length;
  };
  return {{"examples", examples},
          {"mean", static_cast<double>(tokens.token_count()) / static_cast<double>(examples)},
          {"median", percentile(50)},
          {"p95", percentile(95)},
          {"max", percentile(100)},
          {"max_length", truncation.max_length},
          {"max_windows", truncation.has_windows() ? Json(truncation.most_windows) : Json()},
          {"truncated", reading.truncated},
          {"truncated_share", static_cast<double>(reading.truncated) / static_cast<double>(rows)}};
}

class Inspector {
 public:
  Inspector(const TrainOptions& options, const Events& outer) : options_(options) {
    events_.observe([&](const Event& event) {
      if (const auto* note = event.as<event::Note>()) return warn(note->text);
      if (const auto* task = event.as<event::Task>()) {
        return report_.update({{"reason", task->reason}});
      }
      outer.emit(event.body);
    });
    for (const char* key : {"rows", "skipped", "formats", "columns", "text", "text_pair", "label",
                            "task", "reason"}) {
      report_[key] = nullptr;
    }
    report_.update({{"labels", Json::object()},
                    {"lengths", nullptr},
                    {"warnings", Json::array()},
                    {"sample", Json::array()}});
  }

  Json operator()() {
    const Tables tables = open_training(options_);
    const std::vector<Fields>& rows = tables[0].sample();
    report_["columns"] = tables[0].header();
    report_["first_rows"] =
        std::vector(rows.begin(), rows.begin() + std::min(kShownRows, std::ssize(rows)));
    ColumnRequest request = training_request(options_);
    std::optional<DataSource> source = find_columns(tables, request);
    // A file to predict has no labels. A column that the user has named must be there.
    request.label = Need::kNo;
    if (!source) source = find_columns(tables, request);
    source ? read(*source) : count_rows(tables);
    return report_;
  }

 private:
  void warn(std::string text) {
    for (size_t at = 0; (at = text.find('\n')) != text.npos;) text.replace(at, 1, "; ");
    Json& warnings = report_["warnings"];
    if (std::count(warnings.begin(), warnings.end(), text) == 0) warnings.push_back(text);
  }

  std::optional<DataSource> find_columns(const Tables& tables, const ColumnRequest& request) try {
    return DataSource(tables, request);
  } catch (const UnclearColumns& error) {
    if (request.label == Need::kNo && !all_of_roles(request.given).empty()) throw;
    if (request.label == Need::kYes && !request.given.label.empty()) throw;
    warn(error.what());
    return std::nullopt;
  }

  void count_rows(const Tables& tables) {
    int64_t rows = 0, skipped = 0;
    for (const Table& table : tables) {
      const Json pass = table.visit([&](const Row& row) {
        if (!row.fault.empty() && !options_.reading.skip_bad_rows) {
          throw InputError("{}: {}", at_line(table.path(), row.number, table.unit()), row.fault);
        }
        ++(row.fault.empty() ? rows : skipped);
        return true;
      });
      report_["formats"].push_back(pass.at("format"));
    }
    report_.update({{"rows", rows}, {"skipped", skipped}});
  }

  Reading read_with_model(const DataSource& source) {
    if (options_.model.empty()) return source.read(nullptr, events_);
    if (!model_) {
      model_.emplace(options_.model, TokenizerOptions{options_.normalize_tweets}, events_);
    }
    truncation_ = choose_truncation(*model_, source.form(), options_);
    return read_for(source, *model_, truncation_, events_);
  }

  void read(const DataSource& source) {
    const DataFiles files(options_, source);
    Reading reading = read_with_model(source);
    for (const std::string& note : reading.notes) warn(note);
    const TokenStore& tokens = reading.data.tokens;
    if (tokens.size() > 0) {
      report_["lengths"] = lengths_of(reading, tokens, reading.data.rows(), truncation_);
    }

    Split train{std::move(reading.data)};
    const std::unique_ptr<Task> task = clear_task(train.data);
    if (task) train = with_targets(std::move(train.data), *task, events_);
    std::optional<Dataset> valid;
    if (files.valid) valid = files.valid->read(nullptr, events_).data;
    if (valid && task) valid = with_targets(std::move(*valid), *task, events_).data;

    describe(train, task.get());
    report_["formats"] = reading.formats;
    if (const auto line = task ? task->doubt_on_training(train) : std::nullopt) warn(*line);
    for (const std::string& line : repeated_texts(train, valid ? &*valid : nullptr)) warn(line);
  }

  std::unique_ptr<Task> clear_task(Dataset& data) try {
    return data.is_labelled() ? choose_task(options_, data, events_) : nullptr;
  } catch (const UnclearTask& error) {
    warn(error.what());
    report_["reason"] = nullptr;
    return nullptr;
  }

  void describe(const Split& train, const Task* task) {
    const Dataset& data = train.data;
    report_.update({{"rows", data.rows()},
                    {"skipped", data.gaps.size()},
                    {"text", data.columns.text},
                    {"text_pair", or_null(data.columns.text_pair)},
                    {"label", or_null(fmt::to_string(fmt::join(data.columns.label, ",")))}});
    data.read_texts(0, std::min(kShownRows, data.rows()), [&](int64_t row, const Texts& texts) {
      Json example = {{"text", texts.first}, {"label", label_of(train, task, row)}};
      if (texts.second) example["text_pair"] = *texts.second;
      if (!texts.choices.empty()) {
        example[data.columns.negative.empty() ? "choices" : "negatives"] = texts.choices;
      }
      report_["sample"].push_back(example);
    });
    if (task == nullptr) return;
    report_["task"] = task->spec().info->name;
    const std::vector<int64_t> counts = task->label_counts(train);
    for (size_t c = 0; c < counts.size(); ++c) {
      append_member(report_["labels"], task->spec().labels[c], counts[c]);
    }
  }

  const TrainOptions& options_;
  Events events_;
  std::optional<Pretrained> model_;
  Truncation truncation_;
  Json report_;
};

}  // namespace

Json inspect(const TrainOptions& options, const Events& events) {
  return Inspector(options, events)();
}

}  // namespace octavo
