// The parts of a page that say whether a model is good, and what to do next.
#pragma once

#include "report/history.h"

namespace octavo {

// With an appraisal, each has its margin and the prior's score.
Html score_tiles(const Metrics& scores, const event::Appraisal* appraisal = nullptr);

// Each is empty if the run has nothing to tell yet.
Html verdict(const History& run);
Html next_steps(const History& run);
Html prediction_plots(const History& run);

// Of the metric that ranks the run's models. Null if there is none.
const Standing* main_standing(const History& run);

}  // namespace octavo
