// The files of a run, opened and with their columns found.
#pragma once

#include "data/data_source.h"
#include "job/options.h"

namespace octavo {

Tables open_training(const TrainOptions& options);
ColumnRequest training_request(const TrainOptions& options);

struct DataFiles {
  explicit DataFiles(const TrainOptions& options)
      : DataFiles(options, {open_training(options), training_request(options)}) {}
  DataFiles(const TrainOptions& options, DataSource training);

  DataSource train;
  std::optional<DataSource> valid, test;
};

}  // namespace octavo
