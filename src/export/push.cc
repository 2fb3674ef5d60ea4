#include "export/push.h"

#include <algorithm>

#include "base/python.h"
#include "base/scratch.h"
#include "export/model_graph.h"
#include "export/parcel.h"
#include "export/source.h"

namespace octavo {
namespace {

fs::path folder_to_push(const fs::path& given, const Events& events) {
  if (!fs::is_directory(given)) {
    throw InputError("the model {} is not a folder\ngive one that `octavo train` or `export` wrote",
                     given.string());
  }
  return one_source(given, events).name;
}

// Gives the members `url`, `commit` and `others`, which are the repository's other files.
Json send(const Parcel& parcel, const PushOptions& options) {
  Json request{{"repo", options.repo}, {"public", options.is_public}};
  // An export's config.json is not that of the weights.
  request["rivals"] = parcel.files.contains(kGraphFile) ? weights_names() : Names();
  for (const auto& [name, path] : parcel.files) {
    request["files"][name] = parcel.texts.contains(name) ? Json{{"text", parcel.texts[name]}}
                                                         : Json{{"path", path.string()}};
  }
  const std::unique_ptr<File> input = scratch_file();
  input->write(to_line(request));
  std::string answer;
  run_python(
      {helper_script("upload")}, [&](std::string_view block) { answer += block; },
      input->descriptor());
  return Json::parse(answer);
}

}  // namespace

Json push(const PushOptions& options, const Events& events) {
  if (!is_hub_name(options.repo) || options.repo.find('/') == std::string::npos) {
    throw InputError("--repo {} is not a name on the Hub\ngive it as OWNER/NAME",
                     quote(options.repo));
  }
  const Parcel parcel(folder_to_push(options.model, events), options.base_model, events);
  if (!parcel.left_out.empty()) {
    events.note(fmt::format("these are no part of the model, and are not sent: {}",
                            quote_some(parcel.left_out)));
  }
  Json result{{"repo", options.repo},
              {"private", !options.is_public},
              {"files", parcel.files.names()},
              {"url", nullptr},
              {"commit", nullptr}};
  if (options.is_dry_run) return result;

  events.note(
      fmt::format("sending {} to {}", counted(std::ssize(parcel.files), "file"), options.repo));
  const Json sent = send(parcel, options);
  result["url"] = without_password(sent.at("url").get<std::string>());
  result["commit"] = sent.at("commit");
  Names stale = sent.at("others");
  const Names parts = published_names();
  std::erase_if(stale,
                [&](const std::string& name) { return std::ranges::count(parts, name) == 0; });
  if (!stale.empty()) {
    events.note(fmt::format("{} still has {} from before; delete what is not of this model",
                            options.repo, quote_some(stale)));
  }
  return result;
}

}  // namespace octavo
