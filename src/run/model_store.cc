#include "run/model_store.h"

#include "base/error.h"
#include "job/export_record.h"
#include "run/checkpoint.h"
#include "run/users_files.h"

namespace octavo {

void ModelStore::outdate() const {
  if (fs::exists(best())) write_file(mark(), "model/ is still that of the run before this one.\n");
}

int64_t ModelStore::best_step() const { return is_outdated() ? 0 : ExportRecord(best()).step(); }

bool ModelStore::has_whole(int64_t step) const {
  const std::map<int64_t, fs::path> places = found();
  return places.contains(step) &&
         ExportRecord(places.at(step)).vouches_for(places.at(step) / kWeightsFile);
}

fs::path ModelStore::new_model(int64_t step) const { return step_folder(spares(), step); }

fs::path ModelStore::new_predictions(int64_t step, const char* kind) const {
  return new_model(step) += kind;
}

fs::path ModelStore::new_adapter(int64_t step) const { return new_model(step) += ".adapter"; }

fs::path ModelStore::predictions(std::string_view split, const char* kind) const {
  return (run_ / "predictions" / split) += kind;
}

// A resumed run may export a step again. The new copy is then the one that is found.
std::map<int64_t, fs::path> ModelStore::found() const {
  std::map<int64_t, fs::path> places = step_folders(spares());
  places.merge(step_folders(run_ / "best"));
  if (const int64_t step = best_step(); step > 0) places.emplace(step, best());
  return places;
}

void ModelStore::arrange(const std::vector<int64_t>& ranked, const Events& events) const {
  const int64_t first = ranked.at(0);
  const std::map<int64_t, fs::path> places = found();
  if (!places.contains(first)) {
    throw Error("the model of step {} has gone from {}\nrun the command again to go on without it",
                first, run_.string());
  }
  const UsersFiles users_files(best(), events);
  for (const auto& [step, folder] : step_folders(run_ / "best")) {
    const bool is_found = folder == places.at(step);
    if (is_found && step != first && std::ranges::count(ranked, step) > 0) continue;
    users_files.save_from(folder);
    if (!is_found) remove_whole(folder);
  }
  const auto move_others = [&] {
    for (const auto& [step, place] : places) {
      const bool is_ranked = std::ranges::count(ranked, step) > 0;
      const fs::path wanted = is_ranked ? step_folder(run_ / "best", step) : new_model(step);
      if (step != first && place != wanted) move_whole(place, wanted);
    }
  };
  if (places.at(first) == best()) {
    move_others();
    users_files.put_back();
    publish_adapter(events);
  } else {
    for (const char* split : {"valid", "test"}) {
      for (const char* kind : {kPredictions, kEstimates}) fs::remove(predictions(split, kind));
    }
    const auto move_all = [&] {
      move_others();
      move_whole(places.at(first), best());
    };
    replace_best(move_all, events);
  }
  publish_predictions(first);
}

void ModelStore::replace_best(const std::function<void()>& replace, const Events& events) const {
  const ExportRecord old(best());
  const UsersFiles users_files(best(), events);
  if (old.is_its_adapter(adapter())) remove_whole(adapter());
  if (old.has_adapter() && fs::exists(adapter())) users_files.save(adapter());
  users_files.around([&] {
    replace();
    fs::remove(mark());
  });
  publish_adapter(events);
}

void ModelStore::publish_adapter(const Events& events) const {
  const ExportRecord record(best());
  const fs::path own = new_adapter(record.step());
  if (!record.is_its_adapter(own) || record.is_its_adapter(adapter())) return;
  if (fs::exists(adapter())) UsersFiles(best(), events).save(adapter());
  copy_whole(own, adapter());
}

void ModelStore::publish_predictions(int64_t step) const {
  for (const char* kind : {kPredictions, kEstimates}) {
    if (!fs::exists(predictions("valid", kind)) && fs::exists(new_predictions(step, kind))) {
      copy_whole(new_predictions(step, kind), predictions("valid", kind));
    }
  }
}

void ModelStore::copy_best(const ModelStore& other, const Events& events) const {
  if (other.best_step() == 0) return;
  replace_best([&] { copy_whole(other.best(), best()); }, events);
}

void ModelStore::sweep(const std::set<int64_t>& needed) const {
  std::set<fs::path> spared;
  for (const int64_t step : needed) {
    spared.insert({new_model(step), new_predictions(step), new_predictions(step, kEstimates),
                   new_adapter(step)});
  }
  for (const fs::path& entry : entries_of(spares())) {
    if (!spared.contains(entry)) remove_whole(entry);
  }
}

}  // namespace octavo
