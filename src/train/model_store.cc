#include "train/model_store.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "train/step_folders.h"

namespace octavo {

namespace {

// What export_model noted in the config, or null.
Json noted(const fs::path& model, const std::string& key) {
  const Json config = read_json_or_null(model / "config.json");
  const Json::json_pointer place("/octavo/" + key);
  return config.contains(place) ? config[place] : Json();
}

}  // namespace

int64_t ModelStore::best_step() const {
  const Json step = noted(best(), "step");
  return step.is_number_integer() ? step.get<int64_t>() : 0;
}

bool ModelStore::has_whole(int64_t step) const {
  const std::map<int64_t, fs::path> places = found();
  if (!places.contains(step)) return false;
  const fs::path weights = places.at(step) / "model.safetensors";
  return fs::exists(weights) &&
         noted(places.at(step), "checksum") == Hash().add_file(weights).hex();
}

fs::path ModelStore::new_model(int64_t step) const { return step_folder(spares(), step); }

fs::path ModelStore::new_predictions(int64_t step) const { return new_model(step) += ".csv"; }

fs::path ModelStore::predictions(std::string_view split) const {
  return (run_ / "predictions" / split) += ".csv";
}

// A resumed run may export a step again. The new copy is then the one that is found.
std::map<int64_t, fs::path> ModelStore::found() const {
  std::map<int64_t, fs::path> places = step_folders(spares());
  places.merge(step_folders(run_ / "best"));
  if (const int64_t step = best_step(); step > 0) places.emplace(step, best());
  return places;
}

void ModelStore::arrange(const std::vector<int64_t>& ranked) const {
  const int64_t first = ranked.at(0);
  const std::map<int64_t, fs::path> places = found();
  if (!places.contains(first)) {
    throw Error("the model of step {} has gone from {}\nrun the command again to go on without it",
                first, run_.string());
  }
  for (const auto& [step, copy] : step_folders(run_ / "best")) {
    if (copy != places.at(step)) remove_whole(copy);
  }
  const bool is_new_best = places.at(first) != best();
  if (is_new_best) {
    for (const char* split : {"valid", "test"}) fs::remove(predictions(split));
  }
  for (const auto& [step, place] : places) {
    const bool is_ranked = std::ranges::count(ranked, step) > 0;
    const fs::path wanted = is_ranked ? step_folder(run_ / "best", step) : new_model(step);
    if (step != first && place != wanted) move_whole(place, wanted);
  }
  if (is_new_best) move_whole(places.at(first), best());
  if (!fs::exists(predictions("valid")) && fs::exists(new_predictions(first))) {
    copy_whole(new_predictions(first), predictions("valid"));
  }
}

void ModelStore::sweep(const std::set<int64_t>& needed) const {
  std::set<fs::path> spared;
  for (const int64_t step : needed) spared.insert({new_model(step), new_predictions(step)});
  for (const fs::path& entry : entries_of(spares())) {
    if (!spared.contains(entry)) remove_whole(entry);
  }
}

}  // namespace octavo
