// Runs the teacher over the training rows, or finds its logits in the cache.
#pragma once

#include "job/job.h"
#include "step/session.h"

namespace octavo {

// The job's training split, with what its teacher makes of each row. All hosts must call it. May
// throw Interrupted.
std::shared_ptr<const Split> with_teacher_targets(const LoadedJob& job, const DataFiles& files,
                                                  Session& session);

// A line, if there is a teacher that is known to have trained on rows that are scored.
std::optional<std::string> warning_on_teacher(const Corpus& corpus);

}  // namespace octavo
