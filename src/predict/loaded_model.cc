#include "predict/loaded_model.h"

#include "job/reading.h"
#include "predict/ensemble.h"
#include "step/resident_model.h"
#include "tasks/predictions.h"

namespace octavo {
namespace {

constexpr const char* kRowsName = "<data>";

std::string_view rows_in_words(Form form) {
  switch (form) {
    case Form::kPair: return "a pair of texts, or named columns";
    case Form::kQuestion: return "a question and its context as a pair, or named columns";
    case Form::kChoices: return "named columns, with the prompt and the choices";
    default: return "a text, or named columns";
  }
}

// The columns of a row that has no names for them, if a model of that form can read it.
std::optional<Json> named_row(const Json& row, Form form) {
  const bool takes_pairs = form == Form::kPair || form == Form::kQuestion;
  if (row.is_object() || form == Form::kChoices) return std::nullopt;
  if (row.is_array() ? form == Form::kWords : !takes_pairs) return Json{{"text", row}};
  if (row.is_array() && row.size() == 2 && (takes_pairs || form == Form::kTextOrPair)) {
    return Json{{"text", row[0]}, {"text_pair", row[1]}};
  }
  return std::nullopt;
}

// The rows as a table in JSON Lines. If they have no names, `columns` gets those that they are
// given.
Input as_table(const Json& rows, Form form, ColumnNames& columns) {
  const bool are_named = rows[0].is_object();
  Spool lines;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Json> row = are_named ? std::optional(rows[i]) : named_row(rows[i], form);
    const bool is_pair = row && row->contains("text_pair");
    if (i == 0 && !are_named) columns = {.text = "text", .text_pair = is_pair ? "text_pair" : ""};
    if (!row || !row->is_object() || (!are_named && is_pair == columns.text_pair.empty())) {
      throw InputError("{}, row {}: this model cannot read {}{}\ngive each row {}", kRowsName,
                       with_commas(static_cast<int64_t>(i) + 1), quote(to_line(rows[i])),
                       i > 0 ? " beside the rows before it" : "", rows_in_words(form));
    }
    lines.append(to_line(*row) + "\n");
  }
  lines.seal();
  return {kRowsName, std::move(lines), Conversion{"JSON"}};
}

InferenceOptions for_calls(InferenceOptions options) {
  options.reading.caches_tokens = false;  // That would keep every caller's texts on the disk.
  return options;
}

InferenceOptions with_model(const std::string& model) {
  InferenceOptions options;
  options.models = {model};
  return options;
}

}  // namespace

struct LoadedModel::Parts {
  Parts(const InferenceOptions& options, const Events& caller)
      : columns(options.columns),
        loading(&caller),
        events([this](const Event& event) { pass_on(event); }),
        models(options, events),
        session(options, events) {
    session.keep_programs();  // Like models share them.
    for (const TrainedModel& member : models.members()) {
      const Truncation fit = choose_truncation(member.base, member.form(), options, member.trained);
      resident.emplace_back(session, member.config, member.weights, fit.max_length, options);
    }
    std::exchange(loading, nullptr)
        ->emit(event::Compiled{"predict", session.compile_wait_seconds(), session.compiles() == 0});
  }

  // The programs of all sizes are told of as one.
  void pass_on(const Event& event) const {
    if (loading == nullptr) return;
    event.is<event::Compiled>() ? loading->beat() : loading->emit(event.body);
    if (loading->is_stop_requested()) events.request_stop();
  }

  ColumnNames columns;
  const Events* loading;  // Null once the model is loaded, since each call brings its own.
  Events events;
  Ensemble models;
  Session session;
  std::deque<ResidentModel> resident;
  std::mutex turn;
};

LoadedModel::LoadedModel(const std::string& model) : LoadedModel(with_model(model)) {}

LoadedModel::LoadedModel(const InferenceOptions& options, const Events& events)
    : parts_(std::make_unique<Parts>(for_calls(options), events)) {}

LoadedModel::~LoadedModel() = default;

Json LoadedModel::predict(const Json& rows, const Events& events) const {
  if (!rows.is_array()) throw InputError("the rows are not an array\nput even one text in one");
  Json predictions = Json::array();
  if (rows.empty()) return predictions;

  const std::scoped_lock lock(parts_->turn);
  const Ensemble& models = parts_->models;
  ColumnRequest request{.given = parts_->columns, .label = Need::kNo};
  const Input table = as_table(rows, models.members()[0].form(), request.given);
  const Ensemble::Readings readings = models.read({table}, request, events);

  Session session(parts_->session, events);
  const auto logits = [&](size_t member, const TokenStore& part, event::Predicting before) {
    return parts_->resident[member](session, part, before);
  };
  const Dataset& data = readings[0].data;
  int64_t gap = 0;
  const auto fill_gaps = [&] {
    for (; gap < data.gaps.size() && data.gaps[gap] + gap == std::ssize(predictions); ++gap) {
      predictions.push_back(with_id(data, data.gap_ids[gap], models.task().blank_prediction(data)));
    }
  };
  models.estimate(readings, logits, [&](const Dataset& slice, const Estimates& estimates) {
    for (int64_t row = 0; row < slice.rows(); ++row) {
      fill_gaps();
      predictions.push_back(with_id(data, slice.ids.empty() ? "" : slice.ids[row],
                                    models.task().prediction(slice, estimates, row)));
    }
  });
  fill_gaps();
  return predictions;
}

}  // namespace octavo
