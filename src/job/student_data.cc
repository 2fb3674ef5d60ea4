// What a Teacher tells of its student's files: their columns, their task and their prior.
#include "data/column_finder.h"
#include "job/teacher.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/labels.h"
#include "tasks/mixture.h"

namespace octavo {
namespace {

// Labels that are words are known on sight, and must not be dropped for the name of their column.
void refuse_unread_labels(const Tables& tables, const Names& columns, const Names& labels) {
  if (std::ranges::any_of(labels, [](auto& label) { return parse_number(label).has_value(); })) {
    return;
  }
  const LabelIndex known(labels);
  for (const Table& table : tables) {
    const Fields& header = table.header();
    const ColumnFinder finder(table);
    const auto is_there = [&](const std::string& name) {
      return finder.find("", "", name).has_value();
    };
    if (table.sample().empty() || std::ranges::any_of(columns, is_there)) continue;
    for (size_t i = 0; table.has_header() && i < header.size(); ++i) {
      const auto is_label = [&](const Fields& row) { return known.find(row[i]).has_value(); };
      if (!std::ranges::all_of(table.sample(), is_label)) continue;
      throw InputError(
          "the column {} of {} holds the teacher's labels, and would not be read\n"
          "name it with --label, alike in each file; or remove it to learn from the teacher alone",
          quote(header[i]), table.path().string());
    }
  }
}

}  // namespace

DataSource Teacher::open(Tables tables, ColumnRequest request, const TrainOptions& options) const {
  const ColumnNames usual = first().columns();
  request.preferred.text = usual.text;
  request.preferred.text_pair = usual.text_pair;
  request.preferred.choices = usual.choices;
  request.preferred.label = usual.label;
  request.may_lack_labels = true;
  // The first file that has labels leads.
  for (size_t leader = 0; leader < tables.size(); ++leader) {
    std::swap(tables[0], tables[leader]);
    try {
      DataSource source(tables, request);
      refuse_unread_labels(tables, source.column_names().label, first().task.labels);
      return source;
    } catch (const UnclearColumns&) {
      const bool is_named = !request.given.label.empty() && options.valid.empty();
      if (is_named && leader + 1 == tables.size()) throw;
    }
  }
  std::rotate(tables.begin(), tables.begin() + 1, tables.end());  // As they were given.
  refuse_unread_labels(tables, {}, first().task.labels);
  request.form = first().form();
  request.label = Need::kNo;
  request.given.label.clear();
  return {std::move(tables), request};
}

void Teacher::require_task(const TrainOptions& options, const Dataset& labelled) const {
  const TaskInfo* own = first().task.info;
  const Form form = labelled.form;
  const bool has_texts = form == Form::kText || form == Form::kPair;
  const bool is_other_form = has_texts ? own->form != Form::kTextOrPair : own->form != form;
  InferredTask choice{own};
  try {
    if (options.task == "auto" && (labelled.rows() > 0 || is_other_form)) {
      choice = infer_task(labelled, options.exact_labels);
    }
  } catch (const UnclearTask&) {
    if (is_other_form) throw;  // Otherwise the teacher's will do.
  }
  if (choice.task != own) {
    throw InputError(
        "the teacher {} is for the task {}, but the task here is {}, since {}\nchoose a teacher of "
        "that task, or name the task of both with --task",
        name_, own->name, choice.task->name, choice.reason);
  }
  if (!has_texts || first().form() == form || first().form() == Form::kTextOrPair) return;
  const bool is_pair = form == Form::kPair;
  throw InputError(
      "the teacher {} was trained on {}, and {} has {}\nname the columns with {}, or choose "
      "another teacher",
      name_, is_pair ? "single texts" : "pairs", labelled.name, is_pair ? "pairs" : "single texts",
      is_pair ? "--text" : "--text and --text-pair");
}

std::unique_ptr<Task> Teacher::task_for(const TrainOptions& options, Dataset& labelled,
                                        bool has_unlabelled, const Events& events) const {
  const TaskSpec& taught = first().task;
  refuse_other_structures(labelled);
  require_task(options, labelled);
  events.emit(event::Task{std::string(taught.info->name), "the teacher does that"});
  TaskSpec spec{.info = taught.info,
                .labels = taught.labels,
                .max_answer_length = taught.max_answer_length,
                .grades = taught.grades,
                .first_choice = taught.first_choice};
  if (labelled.rows() > 0) {
    spec = describe_task(*taught.info, labelled, options.exact_labels, events);
  } else if (!taught.thresholds.empty()) {
    spec.thresholds = taught.info->published_thresholds;
  }
  // The other rows may be of classes that no label names.
  const LabelIndex known(taught.labels);
  if (has_unlabelled && labelled.columns.label.size() == 1 &&
      spec.labels.size() < taught.labels.size() &&
      std::ranges::all_of(spec.labels, [&](auto& own) { return known.find(own).has_value(); })) {
    events.note(fmt::format("the rows have {} of the teacher's {}, and the model learns them all",
                            spec.labels.size(), counted(std::ssize(taught.labels), "label")));
    spec.labels = taught.labels;
  }
  for (const Member& own : members_) {
    if (label_places(spec, own.model.task)) continue;
    const auto in_words = [](const Names& labels) {
      return labels.empty() ? "one number" : quote_some(labels);
    };
    throw InputError(
        "the teacher {} has other labels than {}\nthe teacher: {}\nthe rows: {}\nchoose a teacher "
        "that was trained on these labels, or give them the names in its config's id2label",
        own.model.base.files.name(), labelled.name, in_words(own.model.task.labels),
        in_words(spec.labels));
  }
  const bool follows = labelled.rows() == 0 && options.positive_label.empty();
  spec.positive = follows ? taught.positive : positive_class(spec, options.positive_label);
  return make_task(spec);
}

// The teacher's head began at its own prior, from which its bias has moved little. Numbers have the
// mean and the deviation that it learnt them in.
Prior Teacher::prior_for(const TaskSpec& task) const {
  const TrainedModel& model = first();
  Rescaling own = model.trained.standard;
  if (!own) {
    own = {std::vector(task.outputs(), 1.0), std::vector<double>(task.outputs())};
    if (!model.config.head.is_users()) {
      model.weights(model.config.output_weight("bias"), [&](const Array& bias) {
        std::ranges::copy(bias.values<float>(), own.offsets.begin());
      });
    }
  }
  const std::vector<size_t> places = label_places(task, model.task).value();
  if (places.empty()) return {.outputs = own.offsets, .deviations = own.scales};
  Prior prior;
  for (const size_t place : places) {
    prior.outputs.push_back(own.offsets[place]);
    prior.deviations.push_back(own.scales[place]);
  }
  return prior;
}

}  // namespace octavo
