#include "job/reading.h"

#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "models/sentence_modules.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/task_spec.h"

namespace octavo {

namespace {

const Events kUnobserved;

bool holds_out_rows(const TrainOptions& options) {
  return options.valid_fraction || options.has_folds();
}

// The file for validation or testing has what the training file has, unless a flag says otherwise.
DataSource open_held_out(const TrainOptions& options, const DataFiles& files, bool is_test) {
  const DataSource& train = files.train;
  ColumnRequest request{.given = options.columns,
                        .preferred = train.column_names(),
                        .form = train.form(),
                        .label = is_test ? Need::kIfPresent : Need::kYes,
                        .text_flag = is_test ? "--test-text" : "--valid-text"};
  if (request.preferred.label.empty() && files.teacher) {
    request.preferred.label = files.teacher->first().columns().label;
  }
  ColumnNames& given = request.given;
  if (const std::string& text = is_test ? options.test_text : options.valid_text; !text.empty()) {
    given.text = text;
  }
  given.weight = "";
  if (is_test) given.label.clear();
  ReadOptions reading = options.reading;
  reading.keeps_empty_rows = is_test;
  Tables tables =
      open_tables(open_inputs(is_test ? options.test : options.valid, reading.encoding), reading,
                  concat({all_of_roles(given), all_of_roles(request.preferred)}));
  // Without a header, a file of fewer columns has lost its labels, and others have moved up.
  if (is_test && tables[0].header().size() < train.width()) {
    std::erase_if(request.preferred.label,
                  [](const std::string& name) { return parse_number(name).has_value(); });
  }
  // With both files, a column that is named for these need be in only one.
  for (const auto role : {&ColumnNames::id, &ColumnNames::group}) {
    if ((!options.valid.empty() || holds_out_rows(options)) && !options.test.empty() &&
        !parse_number(given.*role)) {
      request.preferred.*role = std::exchange(given.*role, "");
    }
  }
  return {std::move(tables), request};
}

// What the options leave open is as the model was trained, if Octavo did that.
Truncation fit_texts(const Pretrained& model, bool is_pair, std::optional<int64_t> length,
                     const CommonOptions& options) {
  HeadMetadata earlier = HeadMetadata::read_base(model);
  Truncation fit{.max_length = model.max_length(length, 512, is_pair),
                 .cut = options.truncate.empty() ? earlier.cut.value_or(model.tokenizer.parts().cut)
                                                 : parse_cut(options.truncate)};
  if (options.long_texts.empty() ? !earlier.most_windows : options.long_texts != "windows") {
    if (!options.stride && !options.max_windows) return fit;
    throw InputError("{} applies to {}--long-texts windows\nleave it out",
                     options.stride ? "--stride" : "--max-windows",
                     options.stride ? "question answering, tagging and " : "");
  }
  if (!earlier.most_windows || earlier.max_length != fit.max_length) earlier = {};
  fit.stride = text_stride(model.tokenizer, fit.max_length, is_pair,
                           options.stride ? options.stride : earlier.stride);
  fit.most_windows = options.max_windows.value_or(
      earlier.most_windows.value_or(divide_up(kUsualWindowedTokens, fit.max_length)));
  return fit;
}

}  // namespace

Tables open_training(const TrainOptions& options) {
  return open_tables(open_inputs(options.train, options.reading.encoding), options.reading,
                     all_of_roles(options.columns));
}

ColumnRequest training_request(const TrainOptions& options) {
  ColumnRequest request{.given = options.columns};
  if (const TaskInfo* task = parse_task(options.task)) {
    request.form = task->form;
    request.wants_marks = task->labels_a_row == LabelsARow::kAny;
  }
  request.given.fold = options.fold_column.empty() ? options.group : options.fold_column;
  if (!options.fold_column.empty()) request.fold_flag = "--fold-column";
  // These are for the rows that are predicted.
  for (const auto role : {&ColumnNames::id, &ColumnNames::group}) {
    const bool may_be_elsewhere = !options.test.empty() && !parse_number(request.given.*role);
    if (holds_out_rows(options) && may_be_elsewhere) request.preferred.*role = request.given.*role;
    if (!holds_out_rows(options) || may_be_elsewhere) request.given.*role = "";
  }
  return request;
}

DataFiles::DataFiles(const TrainOptions& options, const Events& events)
    : teacher(options.teacher.empty() ? nullptr : std::make_shared<Teacher>(options, events)),
      train(teacher ? teacher->open(open_training(options), training_request(options), options)
                    : DataSource(open_training(options), training_request(options))) {
  open_others(options);
}

DataFiles::DataFiles(const TrainOptions& options) : DataFiles(options, kUnobserved) {}

DataFiles::DataFiles(const TrainOptions& options, DataSource training)
    : train(std::move(training)) {
  open_others(options);
}

void DataFiles::open_others(const TrainOptions& options) {
  if (!options.valid.empty()) valid = open_held_out(options, *this, false);
  if (!options.test.empty()) test = open_held_out(options, *this, true);
  if (!(valid || holds_out_rows(options)) || !test) return;
  const DataSource& held_out = valid ? *valid : train;
  for (const auto& [role, flag] :
       {std::pair(&ColumnNames::id, "--id"), {&ColumnNames::group, "--metrics-by"}}) {
    const std::string name = folded(options.columns.*role);
    if (name.empty() || parse_number(name)) continue;
    if (folded(held_out.column_names().*role) == name ||
        folded(test->column_names().*role) == name) {
      continue;
    }
    throw InputError("neither {} nor {} has a column {}\nchoose another with {}",
                     (valid ? options.valid : options.train)[0].string(), options.test[0].string(),
                     quote(name), flag);
  }
}

Truncation choose_truncation(const Pretrained& model, Form form, const CommonOptions& options,
                             const HeadMetadata& trained) {
  const std::optional<int64_t> length =
      options.max_length ? options.max_length : trained.max_length;
  if (is_grouped(form)) {
    if (options.long_texts == "windows") {
      throw InputError("--long-texts windows does not apply to this task\nleave it out");
    }
    CommonOptions cutting = options;
    cutting.long_texts = "truncate";
    if (form == Form::kChoices) return fit_texts(model, /*is_pair=*/true, length, cutting);
    return fit_texts(model, /*is_pair=*/false,
                     length ? length : SentenceModules::read(model).max_length, cutting);
  }
  if (!has_window_examples(form)) return fit_texts(model, form == Form::kPair, length, options);
  for (const auto& [is_given, flag] : {std::pair(!options.truncate.empty(), "--truncate"),
                                       {options.long_texts == "truncate", "--long-texts truncate"},
                                       {options.max_windows.has_value(), "--max-windows"}}) {
    if (!is_given) continue;
    throw InputError(
        "{} does not apply to {} are read whole, in windows\nleave it out", flag,
        form == Form::kQuestion ? "questions, whose contexts" : "this task, whose texts");
  }
  // The stride of training goes with its length.
  const std::optional<int64_t> stride =
      options.stride || options.max_length ? options.stride : trained.stride;
  if (form == Form::kQuestion) {
    return fit_questions(model.tokenizer, model.max_length(length, 384, true), stride);
  }
  const int64_t max_length = model.max_length(length, 512, false);
  if (form == Form::kProse) {
    if (!options.stride) return {max_length};
    throw InputError(
        "--stride does not apply to this task, whose windows do not overlap\nleave it out");
  }
  return {max_length, text_stride(model.tokenizer, max_length, false, stride)};
}

Reading read_for(const DataSource& source, const Pretrained& model, const Truncation& truncation,
                 const Events& events) {
  const auto& [normalize_tweets, is_version_1, new_tokens] = model.tokenizer_options;
  Hash identity;
  identity.add(to_line({or_null(normalize_tweets), is_version_1}));
  if (!new_tokens.empty()) identity.add(to_line(new_tokens));
  if (source.caches_tokens()) {
    for (const auto& [name, path] : model.tokenizer_files) identity.add(name).add_file(path);
  }
  const Tokenizing tokenizing{model.tokenizer, identity.hex(), truncation};
  return source.read(&tokenizing, events);
}

std::unique_ptr<Task> choose_task(const TrainOptions& options, Dataset& train, const Events& events,
                                  const Json& version_1) {
  if (version_1.is_null()) refuse_other_structures(train);
  const TaskInfo* given = parse_task(options.task);
  const InferredTask choice = given != nullptr ? InferredTask{given, "--task says so"}
                                               : infer_task(train, options.exact_labels);
  events.emit(event::Task{std::string(choice.task->name), choice.reason});
  TaskSpec spec{choice.task};
  // Version 1 may have taken "-" or a list for a class.
  if (!version_1.is_null() && version_1.at("task") == options.task) {
    version_1.at("classes").get_to(spec.labels);
  }
  if (spec.labels.empty()) spec = describe_task(*choice.task, train, options.exact_labels, events);
  spec.positive = positive_class(spec, options.positive_label);
  return make_task(spec);
}

Dataset read_and_announce(const DataSource& source, const Pretrained& model,
                          const Truncation& truncation, const Events& events) {
  Reading reading = read_for(source, model, truncation, events);
  const Dataset& data = reading.data;
  const ColumnNames& columns = data.columns;
  const bool are_questions = data.form == Form::kQuestion;
  events.emit(event::Data{
      .file = data.name,
      .rows = data.rows(),
      .text = columns.text,
      .text_pair = unless_empty(columns.text_pair),
      .label = unless_empty(fmt::to_string(fmt::join(columns.label, ","))),
      .questions = are_questions,
      .windows = are_questions || truncation.has_windows() || data.units() > data.rows()
                     ? std::optional(count_windows(data.tokens.lengths(), truncation.window()))
                     : std::nullopt,
      .tokens = data.tokens.token_count(),
      .max_length = truncation.max_length,
      .truncated = reading.truncated,
      .skipped = data.gaps.size(),
      .cached = reading.was_cached});
  for (const std::string& note : reading.notes) events.note(note);
  return std::move(reading.data);
}

}  // namespace octavo
