// `octavo push`, as a function.
#pragma once

#include "base/events.h"
#include "job/declaration.h"

namespace octavo {

struct PushOptions {
  fs::path model;
  std::string repo, base_model;
  bool is_public = false, is_dry_run = false;

  SettingList settings() {
    return under(
        "Upload",
        {{.flag = "--model",
          .option = &model,
          .value = value::path("DIR"),
          .help = "The folder of a model, an adapter or an export",
          .is_required = true},
         {.flag = "--repo",
          .option = &repo,
          .value = {"OWNER/NAME"},
          .help = "On the Hub; it is made if it is not there",
          .is_required = true},
         {.flag = "--public",
          .option = &is_public,
          .help = "Let anyone see it; without this, only a private one is written to"},
         {.flag = "--base-model",
          .option = &base_model,
          .value = {"NAME"},
          .help = "Of an adapter, the name that its base has on the Hub",
          .usual = "the one that it was trained on"},
         {.flag = "--dry-run", .option = &is_dry_run, .help = "List the files, and send nothing"}});
  }
};

// Sends the model in one commit. Returns what docs/outputs.md describes.
Json push(const PushOptions& options, const Events& events);

}  // namespace octavo
