#pragma once

#include "job/trained_model.h"

namespace octavo {

// The one model that a name stands for, such as a sweep's best. It refuses a run of folds.
inline ModelSource one_source(const std::string& name, const Events& events) {
  ModelSource source = sources_of(name, events).at(0);
  if (!source.fold) return source;
  throw InputError(
      "{} stands for the mean of its folds, and this command takes one model\n"
      "give one of them, such as {}, or train one model with them as its --teacher",
      name, source.name);
}

}  // namespace octavo
