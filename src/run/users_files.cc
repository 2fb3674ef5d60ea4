#include "run/users_files.h"

#include "job/export_record.h"
#include "models/module_head.h"
#include "run/checkpoint.h"

namespace octavo {
namespace {

// Octavo's own card, beside one that the user has edited.
constexpr const char* kSecondCard = "README.octavo.md";

bool is_present(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

// Such a file would change what another model does.
bool is_part_of_a_model(const std::string& name) {
  return name == kConfigFile || name == kWeightsFile || name == kModuleFile ||
         std::ranges::count(kTokenizerFileNames, name) > 0;
}

}  // namespace

void UsersFiles::around(const std::function<void()>& replace) const {
  const fs::file_status before = fs::status(home_);
  take_out(home_, /*may_go_on=*/true);
  try {
    replace();
  } catch (const std::exception&) {
    put_back();
    throw;
  }
  std::error_code unsupported;
  if (fs::is_directory(before)) fs::permissions(home_, before.permissions(), unsupported);
  put_back();
}

void UsersFiles::save(const fs::path& path) const {
  move_whole(path, place_to_save(ExportRecord(home_).step(), path.filename()));
}

void UsersFiles::save_all() const {
  const int64_t step = ExportRecord(home_).step();
  for (const fs::path& entry : entries_of(home_)) {
    if (is_part_of_a_model(entry.filename())) {
      copy_whole(entry, place_to_save(step, entry.filename()));
    }
  }
}

void UsersFiles::take_out(const fs::path& model, bool may_go_on) const {
  const ExportRecord record(model);
  for (const fs::path& entry : entries_of(model)) {
    const std::string name = entry.filename();
    if (record.vouches_for(entry, name == kSecondCard ? kCardFile : name)) continue;
    // The old model may still be needed, so it keeps its parts.
    if (is_part_of_a_model(name) || (name == kCardFile && !record.covers_all())) {
      if (fs::exists(entry)) copy_whole(entry, place_to_save(record.step(), name));
    } else if (!may_go_on || is_present(holder() / name)) {
      move_whole(entry, place_to_save(record.step(), name));
    } else {
      move_whole(entry, as_private(holder()) / name);
    }
  }
}

void UsersFiles::put_back() const {
  if (!fs::is_directory(holder()) || !fs::is_directory(home_)) return;
  Names names;
  for (const fs::path& entry : entries_of(holder())) names.push_back(entry.filename());
  const ExportRecord record(home_);
  for (const std::string& name : names) {
    if (name == kCardFile && record.vouches_for(home_ / name)) {
      fs::rename(home_ / name, home_ / kSecondCard);
    }
    move_whole(holder() / name,
               is_present(home_ / name) ? place_to_save(record.step(), name) : home_ / name);
  }
  fs::remove(holder());
  if (names.empty()) return;
  events_.note(
      fmt::format("{} has a new model, and still has your {}, which may tell of the old one",
                  home_.string(), quote_some(names)));
}

fs::path UsersFiles::as_private(const fs::path& folder) const {
  if (fs::is_directory(home_)) fs::create_directory(folder, home_);
  return folder;
}

fs::path UsersFiles::place_to_save(int64_t step, const fs::path& name) const {
  const fs::path folder = step_folder(as_private(home_.string() + ".saved"), step);
  fs::path place = folder / name;
  for (int copy = 2; is_present(place); ++copy) {
    place = fs::path(fmt::format("{}.{}", folder.string(), copy)) / name;
  }
  events_.note(
      fmt::format("the old model's {} is kept as {}", quote(name.string()), place.string()));
  return place;
}

}  // namespace octavo
