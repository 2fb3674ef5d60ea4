// Keeps what a user has put in an exported model when Octavo replaces or removes that model.
//
//   model.yours/          holds what was added, only while model/ is being replaced
//   model.saved/step-N/   keeps for good what cannot go on into the new model
#pragma once

#include "base/events.h"

namespace octavo {

class UsersFiles {
 public:
  // `home` is the folder of the model that is in use. `events` must outlive this object.
  UsersFiles(fs::path home, const Events& events) : home_(std::move(home)), events_(events) {}

  // Calls `replace`, which puts another model in `home`. What was added to the old one goes on into
  // the new, and so does a card that was edited.
  void around(const std::function<void()>& replace) const;

  // Completes a call of `around` that was killed.
  void put_back() const;

  // For any other model, before it is moved or removed.
  void save_from(const fs::path& model) const { take_out(model, /*may_go_on=*/false); }
  // Moves any other file or folder to model.saved/.
  void save(const fs::path& path) const;
  // Copies the whole model in `home`.
  void save_all() const;

 private:
  void take_out(const fs::path& model, bool may_go_on) const;
  fs::path holder() const { return home_.string() + ".yours"; }
  // Makes `folder` with the permissions of `home`, unless it is there.
  fs::path as_private(const fs::path& folder) const;
  fs::path place_to_save(int64_t step, const fs::path& name) const;

  fs::path home_;
  const Events& events_;
};

}  // namespace octavo
