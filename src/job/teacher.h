// The model of --teacher, or the models of its folds: what it does, and which rows it has seen.
// Nothing here runs it; run/teacher_targets.h does.
#pragma once

#include <deque>
#include <unordered_map>

#include "data/data_source.h"
#include "job/trained_model.h"
#include "tasks/subsets.h"

namespace octavo {

class Teacher {
 public:
  struct Member {
    Member(const ModelSource& source, const InferenceOptions& options, const Events& events);

    TrainedModel model;
    std::optional<int> fold;
    std::string hash;  // Of its files, wherever they lie.
  };

  // Those who teach one run. Their estimates are averaged.
  struct Chosen {
    std::vector<const Member*> members;
    int64_t seen_rows = 0;  // The validation rows that some of them are known to have trained on.
  };

  // Fetches and checks the models. `events` must outlive this object.
  Teacher(const TrainOptions& options, const Events& events);

  const TrainedModel& first() const { return members_.front().model; }
  // Only a finished cross-validation says what it has trained on.
  bool tells_its_rows() const { return !folds_.empty(); }

  // The files of --train, of which some or all may have no column of labels.
  DataSource open(Tables tables, ColumnRequest request, const TrainOptions& options) const;

  // The student's, as `choose_task` gives it. `labelled` may have no rows. It refuses another task
  // or other labels than the teacher's.
  std::unique_ptr<Task> task_for(const TrainOptions& options, Dataset& labelled,
                                 bool has_unlabelled, const Events& events) const;
  // In place of the labels' prior, where they are too few to give one.
  Prior prior_for(const TaskSpec& task) const;

  // Whether any of its models is known to have trained on the text of that hash.
  bool has_seen(uint64_t text) const { return folds_.contains(text); }
  // Its own folds, if it has so many, and they cover these rows and part no group.
  std::optional<Folds> folds_of(const Dataset& data, int64_t count) const;
  // The members that have not trained on the rows of `valid`, or all if there is no such one. A
  // text that the student trains on as well does not count.
  Chosen chosen_for(const Dataset* valid,
                    const std::function<bool(uint64_t text)>& is_shared) const;

 private:
  static constexpr int kSeenByAll = -1;

  void read_folds_of(const fs::path& run);
  void require_task(const TrainOptions& options, const Dataset& labelled) const;

  std::string name_;
  std::deque<Member> members_;
  std::unordered_map<uint64_t, int> folds_;  // By a text's hash, the fold that held it out.
};

}  // namespace octavo
