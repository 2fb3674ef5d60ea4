#include "job/corpus.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/arithmetic.h"
#include "job/criterion.h"
#include "tasks/unlabelled.h"

namespace octavo {
namespace {

// While rows may still move from one to another.
struct Splits {
  Split train;
  std::optional<Split> valid, test;
  Dataset unlabelled;
};

// Under a teacher there may be no rows.
Split labelled_split(Dataset data, const Task& task, const Events& events) {
  return data.rows() > 0 ? with_targets(std::move(data), task, events) : Split{std::move(data)};
}

// Takes the rows without a label out of the training data, and refuses what needs some with one.
Dataset part_for_teacher(Dataset& data, const Teacher& teacher, const Settings& settings,
                         const Events& events) {
  if (data.rows() == 0) throw InputError("{} has no rows\nadd a row for each text", data.name);
  Dataset unlabelled = take_unlabelled(data, teacher.first().task);
  if (data.rows() > 0) {
    if (unlabelled.rows() == 0) return unlabelled;
    events.note(fmt::format("the teacher alone teaches {} with no label, such as {}",
                            counted(unlabelled.rows(), "row"), unlabelled.where(0)));
    return unlabelled;
  }
  for (const auto& [is_given, flag] : {std::pair(settings.has_folds(), "cross-validation"),
                                       {settings.valid_fraction.has_value(), "--valid-fraction"},
                                       {settings.balance != "none", "--balance"}}) {
    if (!is_given) continue;
    throw InputError("{} needs labels, and {} has none\nleave it out, or name them with --label",
                     flag, data.name);
  }
  events.note(fmt::format(
      "{} has no labels, so the teacher alone teaches it; if it has some, name them with --label",
      data.name));
  const Names named = teacher.first().columns().label;
  if (data.columns.label.empty()) data.columns.label = named;  // For the export.
  return unlabelled;
}

// Those with a label and those without keep their shares.
void sample_training(Splits& splits, const Task& task, int64_t rows, Random random,
                     const Events& events) {
  const int64_t labelled = splits.train.data.rows(), others = splits.unlabelled.rows();
  if (rows >= labelled + others) return;
  const int64_t own = divide_up(rows * labelled, labelled + others);
  sample_rows(splits.train, task, own, random, events);
  if (others == 0) return;
  splits.unlabelled = splits.unlabelled.only(
      pick_stratified(Strata(others), rows - own, /*leaves_one=*/false, random));
  events.note(fmt::format("took a sample of {} of the {} with no label", with_commas(rows - own),
                          counted(others, "row")));
}

void choose_rows(Splits& splits, const Settings& settings, const Task& task, const Events& events) {
  auto& [train, valid, test, unlabelled] = splits;
  const Random random = Random(settings.seed).fork("rows");
  if (settings.valid_fraction) {
    valid = hold_out(train, task, *settings.valid_fraction,
                     /*parts_copies=*/settings.is_version_1(), random.fork(0), events);
  }
  if (settings.max_train_rows) {
    sample_training(splits, task, *settings.max_train_rows, random.fork(1), events);
  }
  if (settings.max_valid_rows && valid) {
    sample_rows(*valid, task, *settings.max_valid_rows, random.fork(2), events);
  }
  if (train.data.rows() == 0) return;

  if (const auto line = settings.balance == "none" ? task.doubt_on_training(train) : std::nullopt) {
    events.note(*line);
  }
  for (const std::string& line :
       repeated_texts(train, valid ? &valid->data : nullptr, test ? &test->data : nullptr)) {
    events.note(line);
  }
}

// These two refuse what would otherwise have no effect, or no meaning.
void require_settings_of(const TaskSpec& task, const Settings& settings) {
  for (const auto& [setting, value, is_default] : values_of(settings)) {
    if (setting.is_per_task && !is_default && !task.info->takes(setting.flag)) {
      throw InputError("{} does not apply to the task {}\nleave it out", setting.flag,
                       task.info->name);
    }
  }
  check_criterion(settings, *task.info);
  Names metrics;
  for (const MetricInfo& metric : task.metrics()) metrics.emplace_back(metric.name);
  if (!settings.best_by.empty() && settings.caller.metric.empty() &&
      std::ranges::count(metrics, settings.best_by) == 0) {
    throw InputError("--best-by {} is not a metric of this task\nchoose one of {}",
                     quote(settings.best_by), fmt::join(metrics, ", "));
  }
}

void require_settings_of(const Splits& splits, const Settings& settings) {
  const bool validates = splits.valid || settings.has_folds();
  if (!settings.columns.group.empty() && !validates &&
      !(splits.test && splits.test->data.is_labelled())) {
    throw InputError(
        "--metrics-by has nothing to score\npass --valid, or a --test file with labels");
  }
  if (settings.keep > 1 && !validates) {
    throw InputError("--keep has no scores to rank the models by\npass --valid, or leave it out");
  }
  const auto has_weight = [](const Dataset& data) {
    return data.rows() > 0 && (data.weights.empty() || std::ranges::max(data.weights.values()) > 0);
  };
  if (!has_weight(splits.train.data) && !has_weight(splits.unlabelled)) {
    throw InputError("every weight in {} is 0\nchoose another column with --weight",
                     splits.train.data.name);
  }
}

Sampler sampler_for(const std::string& balance, Strata classes) {
  if (balance == "weights") return {Balance::kWeights, std::move(classes)};
  return {balance == "upsample" ? Balance::kUpsample : Balance::kDownsample, std::move(classes)};
}

Sampler labelled_sampler(const std::string& balance, const Corpus& corpus, int fold) {
  const Dataset& data = corpus.labelled->data;
  const bool is_plain = balance == "none";
  Strata classes = is_plain ? Strata() : corpus.task->strata(*corpus.labelled);
  if (!corpus.folds) {
    return is_plain ? Sampler(data.units()) : sampler_for(balance, std::move(classes));
  }
  Strata members, own_classes;
  for (int32_t unit = 0; unit < data.units(); ++unit) {
    if (corpus.folds->of_row[data.row_of_unit(unit)] == fold) continue;
    members.push_back(unit);
    if (!is_plain) own_classes.push_back(classes[unit]);
  }
  const Sampler own =
      is_plain ? Sampler(std::ssize(members)) : sampler_for(balance, std::move(own_classes));
  return own.among(std::move(members));
}

Sampler make_sampler(const std::string& balance, const Corpus& corpus, int fold) {
  return labelled_sampler(balance, corpus, fold)
      .followed_by(corpus.labelled->data.units(), corpus.train->data.units());
}

std::shared_ptr<const Groups> groups_in(const Dataset& data) {
  if (!is_grouped(data.form)) return nullptr;
  const auto groups = std::make_shared<Groups>();
  for (int32_t example = 0; example < data.tokens.size(); ++example) {
    if (data.windows[example].is_first) {
      groups->starts.push_back(example);
      groups->tokens.push_back(0);
    }
    groups->tokens.back() += data.tokens.lengths()[example];
  }
  groups->starts.push_back(static_cast<int32_t>(data.tokens.size()));
  return groups;
}

void refuse_beside_folds(const Settings& settings) {
  for (const auto& [is_given, flag] : {std::pair(!settings.valid.empty(), "--valid"),
                                       {settings.valid_fraction.has_value(), "--valid-fraction"},
                                       {settings.max_train_rows.has_value(), "--max-train-rows"}}) {
    if (!is_given) continue;
    throw InputError(
        "{} does not go with folds, in which every row of --train is held out once\nleave it out{}",
        flag, settings.valid.empty() ? "" : ", or pass that file as --test or as another --train");
  }
}

void require_weight_outside_each(const Folds& folds, const Dataset& data) {
  std::set<int> weighted;
  for (int64_t row = 0; row < data.weights.size(); ++row) {
    if (data.weights[row] > 0) weighted.insert(folds.of_row[row]);
  }
  if (weighted.size() != 1) return;
  throw InputError(
      "every weight in {} is 0 outside fold {}, which then has nothing to train on\nchoose another "
      "column with --weight",
      data.name, *weighted.begin() + 1);
}

Folds choose_folds(const Settings& settings, const Split& train, const Task& task,
                   const Teacher* teacher, const Events& events) {
  if (teacher != nullptr && settings.fold_column.empty()) {
    if (std::optional<Folds> same = teacher->folds_of(train.data, *settings.folds)) {
      events.note("the folds are those of the teacher");
      return *std::move(same);
    }
  }
  if (settings.fold_column.empty()) {
    return draw_folds(train, task, *settings.folds, Random(settings.seed).fork("folds"), events);
  }
  Folds folds = read_folds(train, task, events);
  if (settings.folds.value_or(folds.count) != folds.count) {
    throw InputError("--folds is {}, but the column {} has {}\nleave out --folds", *settings.folds,
                     quote(train.data.columns.fold), folds.count);
  }
  return folds;
}

std::shared_ptr<const Split> shared(std::optional<Split> split) {
  return split ? std::make_shared<Split>(*std::move(split)) : nullptr;
}

}  // namespace

// A wrong label in any of the files is found here, before the weights are fetched.
Corpus read_corpus(const Settings& settings, const DataFiles& files, const Pretrained& model,
                   const Events& events) {
  if (settings.has_folds()) refuse_beside_folds(settings);
  const Truncation truncation = choose_truncation(model, files.train.form(), settings);
  const auto read = [&](const DataSource& source) {
    return read_and_announce(source, model, truncation, events);
  };
  Dataset data = read(files.train);
  const Teacher* teacher = files.teacher.get();
  Splits splits;
  if (teacher != nullptr) splits.unlabelled = part_for_teacher(data, *teacher, settings, events);
  const std::unique_ptr<Task> task =
      teacher != nullptr ? teacher->task_for(settings, data, splits.unlabelled.rows() > 0, events)
                         : choose_task(settings, data, events, settings.version_1);
  splits.train = labelled_split(std::move(data), *task, events);
  if (files.valid) splits.valid = with_targets(read(*files.valid), *task, events);
  if (files.test) splits.test = with_targets(read(*files.test), *task, events);
  choose_rows(splits, settings, *task, events);

  std::optional<Split> all;
  if (splits.unlabelled.rows() > 0) {
    all = with_blank_targets(splits.train.data.followed_by(splits.unlabelled), splits.train, *task);
  }
  TaskSpec spec = splits.train.data.rows() > 0 ? task->fitted_to(splits.train) : task->spec();
  spec.max_answer_length = settings.max_answer_length.value_or(spec.max_answer_length);
  const std::shared_ptr<const Groups> groups = groups_in(all ? all->data : splits.train.data);
  for (size_t i = 1; groups && i < groups->starts.size(); ++i) {
    spec.group_size = std::max<int64_t>(spec.group_size, groups->starts[i] - groups->starts[i - 1]);
  }
  require_settings_of(spec, settings);
  require_settings_of(splits, settings);
  const std::shared_ptr<const Split> labelled = shared(std::move(splits.train));
  Corpus corpus{.truncation = truncation,
                .task = make_task(spec),
                .train = all ? shared(std::move(all)) : labelled,
                .valid = shared(std::move(splits.valid)),
                .test = shared(std::move(splits.test)),
                .labelled = labelled,
                .teacher = files.teacher,
                .sampler = Sampler(),
                .balance = settings.balance,
                .groups = groups};
  if (settings.has_folds()) {
    corpus.folds =
        std::make_shared<Folds>(choose_folds(settings, *labelled, *task, teacher, events));
    require_weight_outside_each(*corpus.folds, labelled->data);
    return corpus.for_fold(0, Events());  // Its notes come when its run does.
  }
  corpus.sampler = make_sampler(corpus.balance, corpus, 0);
  return corpus;
}

Sampler Corpus::sampler_of(int other_fold) const {
  return make_sampler(balance, *this, other_fold);
}

Corpus Corpus::for_fold(int other, const Events& events) const {
  std::vector<bool> is_held_out;
  for (const int own : folds->of_row) is_held_out.push_back(own == other);
  Corpus next = *this;
  next.fold = other;
  next.sampler = sampler_of(other);
  next.valid = shared(rows_to_validate(*labelled, is_held_out, *task, events));
  const std::vector<int64_t> all = task->label_counts(*labelled),
                             held = task->label_counts(*next.valid);
  Names unseen;
  for (size_t i = 0; i < all.size(); ++i) {
    if (held[i] > 0 && held[i] == all[i]) unseen.push_back(task->spec().labels[i]);
  }
  if (!unseen.empty()) {
    events.note(fmt::format("fold {} holds out every row of {}, so its model cannot learn that",
                            other + 1, quote_some(unseen)));
  }
  return next;
}

Teacher::Chosen Corpus::teachers() const {
  std::unordered_set<uint64_t> texts;
  for (int64_t row = 0; valid && teacher->tells_its_rows() && row < labelled->data.rows(); ++row) {
    if (!folds || folds->of_row[row] != fold) texts.insert(labelled->data.text_hashes[row]);
  }
  return teacher->chosen_for(valid ? &valid->data : nullptr,
                             [&](uint64_t text) { return texts.contains(text); });
}

// Resampling evens the classes out as weights do.
Prior Corpus::prior() const {
  // The other rows may well have a label that these lack.
  if (train != labelled &&
      (labelled->data.rows() == 0 || std::ranges::count(task->label_counts(*labelled), 0) > 0)) {
    return teacher->prior_for(task->spec());
  }
  const Sampler evened = make_sampler(balance == "none" ? "none" : "weights", *this, fold);
  return task->prior(*labelled,
                     [&](int64_t row) { return train->data.weight(row) * evened.weight(row); });
}

Corpus Corpus::for_task(const TaskSpec& spec, const Events& events) const {
  Corpus other = *this;
  other.task = make_task(spec);
  if (spec.labels == task->spec().labels) return other;
  for (std::shared_ptr<const Split>* split : {&other.labelled, &other.valid, &other.test}) {
    if (*split) *split = shared(labelled_split((*split)->data, *other.task, events));
  }
  other.train = train == labelled
                    ? other.labelled
                    : shared(with_blank_targets(train->data, *other.labelled, *other.task));
  return other;
}

}  // namespace octavo
