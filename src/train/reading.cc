#include "train/reading.h"

namespace octavo {

Fitting choose_fitting(const Pretrained& model, Form form, std::optional<int64_t> max_length,
                       std::optional<int64_t> stride) {
  if (form == Form::kQuestion) {
    return fit_questions(model.tokenizer, model.max_length(max_length, 384, true), stride);
  }
  if (stride) throw InputError("--stride applies to question answering alone\nleave it out");
  return {.max_length = model.max_length(max_length, 512, form == Form::kPair)};
}

Dataset read_and_announce(const DataFile& file, const Pretrained& model, const Fitting& fitting,
                          const Events& events) {
  events.begin("reading " + file.path().string());
  Dataset data = file.read(model.tokenizer, fitting);
  const ColumnNames& columns = data.columns;
  events.emit(
      "data",
      {{"file", data.path.string()},
       {"rows", data.rows()},
       {"text", columns.text},
       {"text_pair", columns.text_pair.empty() ? Json() : Json(columns.text_pair)},
       {"label", data.is_labelled() ? Json(fmt::to_string(fmt::join(columns.label, ","))) : Json()},
       {"windows", file.form() == Form::kQuestion ? Json(data.tokens.size()) : Json()},
       {"tokens", data.tokens.all_ids().size()},
       {"max_length", fitting.max_length},
       {"truncated", data.truncated}});
  for (const std::string& note : data.notes) events.note(note);
  return data;
}

}  // namespace octavo
