#include "job/corpus.h"

#include <algorithm>
#include <set>

namespace octavo {
namespace {

// While rows may still move from one to another.
struct Splits {
  Split train;
  std::optional<Split> valid, test;
};

void choose_rows(Splits& splits, const Settings& settings, const Task& task, const Events& events) {
  auto& [train, valid, test] = splits;
  const Random random = Random(settings.seed).fork("rows");
  if (settings.valid_fraction) {
    valid = hold_out(train, task, *settings.valid_fraction,
                     /*parts_copies=*/settings.is_version_1(), random.fork(0), events);
  }
  if (settings.max_train_rows) {
    sample_rows(train, task, *settings.max_train_rows, random.fork(1), events);
  }
  if (settings.max_valid_rows && valid) {
    sample_rows(*valid, task, *settings.max_valid_rows, random.fork(2), events);
  }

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
  const std::span<const float> weights = splits.train.data.weights.values();
  if (!weights.empty() && std::ranges::max(weights) == 0) {
    throw InputError("every weight in {} is 0\nchoose another column with --weight",
                     splits.train.data.name);
  }
}

Sampler sampler_for(const std::string& balance, Strata classes) {
  if (balance == "weights") return {Balance::kWeights, std::move(classes)};
  return {balance == "upsample" ? Balance::kUpsample : Balance::kDownsample, std::move(classes)};
}

Sampler make_sampler(const std::string& balance, const Corpus& corpus, int fold) {
  const Dataset& data = corpus.train->data;
  const bool is_plain = balance == "none";
  Strata classes = is_plain ? Strata() : corpus.task->strata(*corpus.train);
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
                   const Events& events) {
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
  const std::unique_ptr<Task> task = choose_task(settings, data, events, settings.version_1);
  Splits splits{with_targets(std::move(data), *task, events)};
  if (files.valid) splits.valid = with_targets(read(*files.valid), *task, events);
  if (files.test) splits.test = with_targets(read(*files.test), *task, events);
  choose_rows(splits, settings, *task, events);

  TaskSpec spec = task->fitted_to(splits.train);
  spec.max_answer_length = settings.max_answer_length.value_or(spec.max_answer_length);
  const std::shared_ptr<const Groups> groups = groups_in(splits.train.data);
  for (size_t i = 1; groups && i < groups->starts.size(); ++i) {
    spec.group_size = std::max<int64_t>(spec.group_size, groups->starts[i] - groups->starts[i - 1]);
  }
  require_settings_of(spec, settings);
  require_settings_of(splits, settings);
  Corpus corpus{.truncation = truncation,
                .task = make_task(spec),
                .train = shared(std::move(splits.train)),
                .valid = shared(std::move(splits.valid)),
                .test = shared(std::move(splits.test)),
                .sampler = Sampler(),
                .balance = settings.balance,
                .groups = groups};
  if (settings.has_folds()) {
    corpus.folds = std::make_shared<Folds>(choose_folds(settings, *corpus.train, *task, events));
    require_weight_outside_each(*corpus.folds, corpus.train->data);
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
  next.valid = shared(rows_to_validate(*train, is_held_out, *task, events));
  const std::vector<int64_t> all = task->label_counts(*train),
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

// Resampling evens the classes out as weights do.
Prior Corpus::prior() const {
  const Sampler evened = make_sampler(balance == "none" ? "none" : "weights", *this, fold);
  return task->prior(*train,
                     [&](int64_t row) { return train->data.weight(row) * evened.weight(row); });
}

Corpus Corpus::for_task(const TaskSpec& spec, const Events& events) const {
  Corpus other = *this;
  other.task = make_task(spec);
  if (spec.labels == task->spec().labels) return other;
  for (std::shared_ptr<const Split>* split : {&other.train, &other.valid, &other.test}) {
    if (*split) *split = shared(with_targets((*split)->data, *other.task, events));
  }
  return other;
}

}  // namespace octavo
