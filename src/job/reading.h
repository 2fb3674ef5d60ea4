// From the files of a command to its examples.
#pragma once

#include "data/data_source.h"
#include "job/teacher.h"

namespace octavo {

Tables open_training(const TrainOptions& options);
ColumnRequest training_request(const TrainOptions& options);

// Those of a run, opened and with their columns found.
struct DataFiles {
  // `events` must outlive this object.
  DataFiles(const TrainOptions& options, const Events& events);
  explicit DataFiles(const TrainOptions& options);
  DataFiles(const TrainOptions& options, DataSource training);

  std::shared_ptr<const Teacher> teacher;  // If there is one. It tells what the files may hold.
  DataSource train;
  std::optional<DataSource> valid, test;

 private:
  void open_others(const TrainOptions& options);
};

// What the options ask for, checked against the model, or else the usual. To predict, pass how the
// model was `trained`: its lengths are then the usual ones.
Truncation choose_truncation(const Pretrained& model, Form form, const CommonOptions& options,
                             const HeadMetadata& trained = {});

Reading read_for(const DataSource& source, const Pretrained& model, const Truncation& truncation,
                 const Events& events);

// Emits `task`. `version_1` is as in Settings.
std::unique_ptr<Task> choose_task(const TrainOptions& options, Dataset& train, const Events& events,
                                  const Json& version_1 = {});

// Emits `data`, and the reader's notes.
Dataset read_and_announce(const DataSource& source, const Pretrained& model,
                          const Truncation& truncation, const Events& events);

}  // namespace octavo
