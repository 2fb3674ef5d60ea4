// A run's examples, with their task and targets.
#pragma once

#include "batch/order.h"
#include "job/reading.h"
#include "job/settings.h"
#include "tasks/subsets.h"

namespace octavo {

// Copies share the examples.
struct Corpus {
  Truncation truncation;
  std::shared_ptr<const Task> task;
  std::shared_ptr<const Split> train, valid, test;  // The last two may be null.
  // The same as `train`, unless that ends in rows which only a teacher teaches. Folds, classes and
  // the prior are of these alone.
  std::shared_ptr<const Split> labelled;
  std::shared_ptr<const Teacher> teacher;  // It may be null.
  Sampler sampler;                         // Of `train`.
  std::string balance;
  std::shared_ptr<const Groups> groups;  // Of its examples, if its rows are such.
  // With folds, `train` has the rows of all of them, and the sampler leaves out this one's.
  std::shared_ptr<const Folds> folds;
  int fold = 0;

  // Draws from the rows that are not in that fold.
  Sampler sampler_of(int other_fold) const;
  // The same examples with another fold held out.
  Corpus for_fold(int other, const Events& events) const;
  // The examples for which validation is compiled. With folds, that is all of theirs.
  const Split& validation_scope() const { return folds ? *labelled : *valid; }

  // Of the teacher's models, those that keep the validation honest.
  Teacher::Chosen teachers() const;

  // Of the training rows, as the loss weighs them.
  Prior prior() const;
  // The same examples for that task, whose labels may have another order.
  Corpus for_task(const TaskSpec& spec, const Events& events) const;
};

// Emits `data` for each file, and `task`. It refuses settings that do not suit the data. With
// folds, it gives the first.
Corpus read_corpus(const Settings& settings, const DataFiles& files, const Pretrained& model,
                   const Events& events);

}  // namespace octavo
