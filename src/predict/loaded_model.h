// A model that stays loaded, to answer one call after another.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

class LoadedModel {
 public:
  // A model's folder or name, or a run of folds.
  explicit LoadedModel(const std::string& model);
  // The options of `predict`, of which `data` is not read. `events` hears of the loading alone.
  explicit LoadedModel(const InferenceOptions& options, const Events& events = Events());
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();  // Frees the devices' memory.

  // An array with an object for each of `rows`, as `predict` writes them in JSON Lines. The rows
  // are an array of texts, of pairs of texts, of a tagger's lists of words, or of objects with
  // columns. Any thread may call it, and calls take turns. After an exception, such as the
  // Interrupted of a stop that `events` is asked for, the model is as it was.
  Json predict(const Json& rows, const Events& events = Events()) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace octavo
