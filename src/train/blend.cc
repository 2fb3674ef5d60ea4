#include "train/blend.h"

#include "data/data_source.h"
#include "job/group_paths.h"
#include "run/group_folder.h"
#include "run/out_of_fold.h"
#include "tasks/mixture.h"
#include "tasks/submission.h"

namespace octavo {
namespace {

struct Ingredient {
  fs::path folder;
  OutOfFold results;
};

// A sweep stands for all of its trials that are done.
Paths folders_to_blend(const Paths& runs, const Events& events) {
  Paths folders;
  for (const fs::path& run : runs) {
    const std::optional<Sweep> sweep = read_sweep(run);
    if (!sweep) folders.push_back(run);
    for (const TrialResult& trial : sweep ? sweep->trials : std::vector<TrialResult>()) {
      const fs::path folder = trial_folder(run, trial.trial - 1);
      trial.rank ? folders.push_back(folder)
                 : events.note(folder.string() + " is not done, and is left out");
    }
  }
  for (const fs::path& folder : folders) {
    if (member<Json>(read_json_or_null(folder / "summary.json"), "oof")) continue;
    throw InputError("{} has no out-of-fold predictions\n{}", folder.string(),
                     group_in(folder) == &kFoldsGroup
                         ? "run its command again, until all folds are done"
                         : "give the --out folder of `octavo train --folds`");
  }
  if (folders.size() < 2) {
    throw InputError("a blend takes two runs or more, and has {}\ngive another", folders.size());
  }
  return folders;
}

[[noreturn]] void refuse_to_blend(const Ingredient& first, const Ingredient& other,
                                  std::string_view difference) {
  throw InputError(
      "{} and {} cannot be blended: {}\ntrain both on the same files, or leave one out",
      first.folder.string(), other.folder.string(), difference);
}

// With its outputs in the order of the labels of `task`, which are at those `places` in its own.
Estimated reordered(Estimated part, const TaskSpec& task, std::span<const size_t> places) {
  reorder_outputs(part.estimates, places);
  part.rows = std::make_shared<Split>(with_targets(part.rows->data, *make_task(task), Events()));
  return part;
}

// Runs may have read different columns of one file. Then the ids must show that it is one.
std::optional<std::string> difference_in(const Split& first, const Split& other, const Task& task) {
  const Dataset &a = first.data, &b = other.data;
  if (a.rows() != b.rows() || !std::ranges::equal(a.gaps.values(), b.gaps.values())) {
    return fmt::format("they have not the same rows, but {} of {} and {} of {}",
                       with_commas(a.rows()), a.name, with_commas(b.rows()), b.name);
  }
  const bool have_ids = !a.ids.empty() && !b.ids.empty();
  const bool go_by_ids =
      have_ids && (a.columns.text != b.columns.text || a.columns.text_pair != b.columns.text_pair);
  for (int64_t row = 0; row < a.rows(); ++row) {
    if (go_by_ids ? a.ids[row] != b.ids[row] : a.text_hashes[row] != b.text_hashes[row]) {
      return fmt::format("their rows differ, first in the {} at {}", go_by_ids ? "id" : "text",
                         a.where(row));
    }
    if (a.is_labelled() && b.is_labelled() && task.label(first, row) != task.label(other, row)) {
      return fmt::format("their labels differ, first at {}", a.where(row));
    }
  }
  return std::nullopt;
}

void align_with(const Ingredient& first, Ingredient& other) {
  const OutOfFold& wanted = first.results;
  OutOfFold& own = other.results;
  if (wanted.task.info->compares_rows) {
    throw InputError(
        "different runs' embeddings cannot be blended\nuse the run with the best scores");
  }
  const auto places = label_places(wanted.task, own.task);
  if (!places) {
    refuse_to_blend(first, other,
                    fmt::format("their tasks or labels differ, {} {} and {} {}",
                                wanted.task.info->name, quote_some(wanted.task.labels),
                                own.task.info->name, quote_some(own.task.labels)));
  }
  if (wanted.test.has_value() != own.test.has_value()) {
    refuse_to_blend(first, other, "only one has predicted a --test");
  }
  const auto align = [&](const Estimated& model, Estimated& part) {
    part = reordered(std::move(part), wanted.task, *places);
    if (const auto difference = difference_in(*model.rows, *part.rows, *make_task(wanted.task))) {
      refuse_to_blend(first, other, *difference);
    }
  };
  align(wanted.train, own.train);
  if (own.test) align(*wanted.test, *own.test);
}

// The test rows, with the ids that the sample has.
Dataset rows_to_submit(const BlendOptions& options, const Submission& submission,
                       const OutOfFold& blended, const Events& events) {
  if (!blended.test) {
    throw InputError(
        "--like has nothing to fill, since the runs have no test predictions\n"
        "train them with --test");
  }
  const Dataset& kept = blended.test->rows->data;
  if (options.data.empty()) {
    if (!kept.columns.id.empty()) return kept;
    throw InputError("the runs have kept no ids for --like\npass their test file as --data");
  }
  const ColumnRequest request{
      .given = {.text = kept.columns.text, .text_pair = kept.columns.text_pair},
      .preferred = {.id = submission.id_column()},
      .form = kept.form,
      .label = Need::kNo};
  const ReadOptions reading{.skip_bad_rows = !kept.gaps.empty(), .keeps_empty_rows = true};
  Dataset data = DataSource(open_tables(open_inputs(options.data, reading.encoding), reading,
                                        all_of_roles(request.given)),
                            request)
                     .read(nullptr, events)
                     .data;
  if (!std::ranges::equal(data.text_hashes.values(), kept.text_hashes.values())) {
    throw InputError(
        "{} has not the rows that the runs have predicted\ngive --data their --test, {}", data.name,
        kept.name);
  }
  return data;
}

}  // namespace

Blend blend(const BlendOptions& options, const Events& events) {
  const Paths folders = folders_to_blend(options.runs, events);
  for (const fs::path& folder : folders) {
    if (std::error_code absent; fs::equivalent(folder, options.out, absent)) {
      throw InputError("--out is one of the runs\ngive it a new or empty folder");
    }
  }
  GroupFolder out(kBlendGroup, options.out, concat({{options.like}, options.data}));
  std::optional<Submission> submission;
  if (!options.like.empty()) submission.emplace(options.like, /*wants_labels=*/false);

  Blend summary;
  std::vector<Ingredient> ingredients;
  for (const fs::path& folder : folders) {
    Ingredient next{folder, OutOfFold::read(folder)};
    summary.members.push_back({folder, next.results.scores()});
    if (!ingredients.empty()) align_with(ingredients[0], next);
    ingredients.push_back(std::move(next));
  }
  OutOfFold blended = ingredients[0].results;
  std::optional<Dataset> submitted;
  if (submission) {
    submitted = rows_to_submit(options, *submission, blended, events);
    submission->check(*make_task(blended.task), *submitted, events);
  }

  Mixture on_train, on_test;
  for (const Ingredient& ingredient : ingredients) {
    on_train.add(ingredient.results.train.estimates);
    if (blended.test) on_test.add(ingredient.results.test->estimates);
  }
  // No row has a say in the weights that it is scored by.
  const std::unique_ptr<Task> task = make_task(blended.task);
  const Split& train = *blended.train.rows;
  const auto weights_by = [&](Rows rows, const Events& told) {
    std::vector<double> weights = on_train.fit(*task, train, rows);
    if (const auto winner = on_train.clear_winner(*task, train, rows, weights, blended.metric)) {
      std::ranges::fill(weights, 0);
      weights[*winner] = 1;
      told.note(fmt::format("{} alone scores clearly better than the mix with the least loss",
                            folders[*winner].string()));
    }
    return weights;
  };
  for (int fold = 0; fold < blended.fold_count(); ++fold) {
    const LargeVector<int64_t> held_out = blended.rows_where(fold, true);
    const std::vector<double> weights = weights_by(blended.rows_where(fold, false), Events());
    place_rows(on_train.mix(weights, held_out), held_out, train.data.rows(),
               blended.train.estimates);
  }
  summary.weights = weights_by(all_rows(train), events);
  if (blended.test) {
    blended.test->estimates = on_test.mix(summary.weights, all_rows(*blended.test->rows));
  }

  out.open();
  out.withdraw_results();
  const OutOfFold::Outcome outcome = blended.write(out.path());
  summary.oof = outcome.oof;
  summary.test = outcome.test;
  summary.thresholds = blended.task.thresholds = outcome.thresholds;
  if (submission) {
    AtomicFile file(out.path() / "predictions/submission.csv");
    submission->write(*make_task(blended.task), *submitted, blended.test->estimates, file);
  }
  write_json(out.summary(), summary);
  events.emit(event::Blended{out.path(), summary});
  return summary;
}

}  // namespace octavo
