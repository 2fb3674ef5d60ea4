#include "hub/model_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <thread>

#include "base/json.h"
#include "base/lists.h"
#include "base/strings.h"

namespace octavo {
namespace {

// It is safe as the last part of a path, and of an address.
bool is_plain_name(std::string_view name) {
  return is_hub_name(name) && name.find('/') == std::string_view::npos;
}

std::set<std::string> shard_names(const fs::path& index) {
  const auto fail = [&](std::string_view fault) {
    return InputError("{} is damaged: {}\nfetch or save the model again", index.string(), fault);
  };
  const Json content = read_json(index);
  const auto shards = content.find("weight_map");
  if (shards == content.end() || shards->empty()) throw fail("it lists no shards");
  std::set<std::string> names;
  for (const Json& shard : *shards) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_plain_name(name)) throw fail(quote(name) + " is not a plain file name");
    names.insert(name);
  }
  return names;
}

std::string cache_name(std::string name) {
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  return "models--" + name;
}

// The commit that the cache last saw, if it holds that commit's config.
std::string cached_commit(const fs::path& cache) {
  if (!fs::exists(cache / "refs" / "main")) return "";
  std::string commit(trim(MappedFile(cache / "refs" / "main").bytes()));
  const auto has = [&](const char* file) {
    return fs::exists(cache / "snapshots" / commit / file);
  };
  return is_hex_id(commit) && (has(kConfigFile) || has(kAdapterConfigFile)) ? commit : "";
}

const fs::path& with_parents(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) {
    throw InputError("cannot create {}: {}\nset HF_HOME to a folder that you can write in",
                     path.parent_path().string(), error.message());
  }
  return path;
}

// Such as an adapter's config, or the modules of sentence-transformers. An index goes with weights.
Names settings_files(const fs::path& snapshot) {
  Names names;
  for (const fs::path& file : fs::recursive_directory_iterator(snapshot)) {
    const fs::path name = file.lexically_relative(snapshot);
    const auto is_plain = [](const fs::path& part) { return is_plain_name(part.native()); };
    if (name.extension() == ".json" && name.stem().extension() != ".index" &&
        std::ranges::all_of(name, is_plain)) {
      names.push_back(name);
    }
  }
  return names;
}

std::string base_named_in(const Json& adapter_config) {
  const Json name = member<Json>(adapter_config, kAdapterBase).value_or(Json());
  return name.is_string() ? name.get<std::string>() : "";
}

}  // namespace

bool is_hub_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed) &&
         std::ranges::count(name, '/') <= 1 && name.find("..") == std::string_view::npos &&
         name.front() != '/' && name.front() != '.' && name.back() != '/';
}

std::vector<fs::path> places_read_for(const std::string& model) {
  if (model.empty()) return {};
  return {model, base_named_in(read_json_or_null(fs::path(model) / kAdapterConfigFile))};
}

ModelFiles::ModelFiles(std::string name, const Events& events)
    : name_(std::move(name)), events_(events), settings_(HubSettings::from_environment()) {
  if (fs::is_directory(name_)) {
    folder_ = name_;
  } else if (fs::exists(name_)) {
    throw InputError("the model {} is a file\ngive the folder that holds its config.json", name_);
  } else if (is_hub_name(name_)) {
    open_repository();
  } else {
    throw InputError(
        "the model {} is not a folder, nor a valid name on the Hub\n"
        "give a folder that exists, or a name such as google-bert/bert-base-uncased",
        quote(name_));
  }
}

void ModelFiles::open_repository() {
  cache_ = settings_.cache / cache_name(name_);
  commit_ = cached_commit(cache_);
  folder_ = cache_ / "snapshots" / commit_;
  const bool is_cached = !commit_.empty();
  if (settings_.offline) {
    if (is_cached) return;
    throw InputError(
        "the model {} is not a folder, nor in the cache, and HF_HUB_OFFLINE is set\n"
        "unset it to download the model, or give a folder",
        name_);
  }

  const HubClient hub(settings_, name_, events_);
  std::optional<RemoteFile> config;
  try {
    const int attempts = is_cached ? 1 : HubClient::kAttempts;
    config = hub.look_up("main", kConfigFile, attempts).file;
    if (!config) config = hub.look_up("main", kAdapterConfigFile, attempts).file;
  } catch (const NetworkError& error) {
    if (!is_cached) report_unreachable("the model " + name_, error);
  }
  if (!config && is_cached) {
    events_.note(settings_.endpoint + " does not serve the model now, so the cached copy is used");
    return;
  }
  if (!config) {
    throw InputError(
        "the model {} is not a folder, and {} does not offer it\n"
        "check the spelling; for a private or gated model, set HF_TOKEN",
        name_, settings_.endpoint);
  }
  hub_.emplace(hub);
  if (config->commit == commit_) return;
  const fs::path older = folder_;
  commit_ = config->commit;
  folder_ = cache_ / "snapshots" / commit_;
  // The new commit takes over only once it has all that the old one had, so that what worked
  // offline still does.
  find_own(config->name);
  if (is_cached) {
    for (const char* file : kTokenizerFileNames) find_own(file);
  }
  const auto had = [&](const char* file) { return fs::exists(older / file); };
  if (std::ranges::any_of(kWeightsFileNames, had)) find_weights();
  for (const char* file : {kAdapterWeightsFile, kAdapterTorchFile}) {
    if (had(file)) find_own(file);
  }
  if (is_cached) {
    for (const std::string& file : settings_files(older)) find_own(file);
  }
  write_file(with_parents(cache_ / "refs" / "main"), commit_);
}

fs::path ModelFiles::config() const {
  if (const auto file = find_own(kConfigFile)) return *file;
  if (const auto adapted = base()) {
    const auto own = find_own(kAdaptedConfigFile);
    return own ? *own : adapted->config();
  }
  if (fs::exists(folder_ / "model" / kConfigFile)) {
    report_missing(kConfigFile, "its model is in " + (folder_ / "model").string());
  }
  if (fs::exists(folder_ / "fold-1")) {
    report_missing(kConfigFile, "it holds folds, so give one of their models, such as " +
                                    (folder_ / "fold-1/model").string());
  }
  if (fs::exists(folder_ / "trial-1")) {
    report_missing(kConfigFile, "it holds a sweep, so give the model of one of its trials");
  }
  report_missing(kConfigFile, "give a folder that save_pretrained or `octavo train` wrote");
}

WeightFiles ModelFiles::weights() const {
  if (auto files = find_weights(); !files.empty()) return {std::move(files)};
  if (const auto adapted = base()) {
    auto own = find_own(kAdapterWeightsFile);
    if (!own) own = find_own(kAdapterTorchFile);
    if (!own) report_missing(kAdapterWeightsFile, "fetch or save the adapter again");
    return {concat({adapted->find_weights(), {*own}}), folder_};
  }
  report_missing("model.safetensors or pytorch_model.bin",
                 fs::exists(folder_ / "model.onnx")
                     ? "it is for ONNX Runtime, so give the model that it was exported from"
                     : "load it in transformers, call save_pretrained, and give that folder");
}

TokenizerFiles ModelFiles::tokenizer() const {
  TokenizerFiles files;
  for (const char* name : kTokenizerFileNames) {
    if (const auto file = find_own(name)) files[name] = *file;
  }
  if (has_vocabulary(files)) return files;
  if (const auto adapted = base()) return adapted->tokenizer();
  report_missing("tokenizer.json or vocabulary", "save its tokenizer into the same folder");
}

std::optional<fs::path> ModelFiles::find(const std::string& file) const {
  if (auto own = find_own(file); own || !fs::exists(folder_ / kAdapterConfigFile)) return own;
  const auto adapted = base();
  return adapted ? adapted->find(file) : std::nullopt;
}

std::optional<ModelFiles> ModelFiles::base() const {
  const auto has = [&](const char* file) { return fs::exists(folder_ / file); };
  const auto config =
      std::ranges::any_of(kWeightsFileNames, has) ? std::nullopt : find_own(kAdapterConfigFile);
  if (!config) return std::nullopt;
  const std::string name = base_named_in(read_json(*config));
  try {
    if (name.empty()) throw InputError("it names none");
    ModelFiles adapted(name, events_);
    if (adapted.find_own(kConfigFile) && !adapted.find_weights().empty()) return adapted;
    throw InputError("{} is not a whole model", quote(adapted.name()));
  } catch (const InputError& error) {
    const std::string_view reason = error.what();
    throw InputError(
        "the adapter {} needs its base model: {}\ngive its run's merged model, or set "
        "base_model_name_or_path in {}",
        name_, reason.substr(0, reason.find('\n')), config->string());
  }
}

std::optional<fs::path> ModelFiles::find_own(const std::string& file) const {
  if (fs::exists(folder_ / file)) return folder_ / file;
  const fs::path absent = cache_ / ".no_exist" / commit_ / file;
  if (!hub_ || fs::exists(absent)) return std::nullopt;
  try {
    const HubAnswer answer = hub_->look_up(commit_, file);
    if (answer.file) {
      store(*answer.file);
      return folder_ / file;
    }
    if (!answer.is_surely_absent) return std::nullopt;
  } catch (const NetworkError& error) {
    report_unreachable(file + " of " + name_, error);
  }
  // The mark only saves a request, so a cache that cannot be written does without it.
  try {
    write_file(with_parents(absent), "");
  } catch (const InputError&) {
  }
  return std::nullopt;
}

std::vector<fs::path> ModelFiles::find_weights() const {
  for (const char* name : kWeightsFileNames) {
    if (const auto file = find_own(name)) {
      return file->extension() == ".json" ? find_shards(*file) : std::vector{*file};
    }
  }
  return {};
}

std::vector<fs::path> ModelFiles::find_shards(const fs::path& index) const {
  std::vector<fs::path> shards;
  for (const std::string& name : shard_names(index)) {
    const auto shard = find_own(name);
    if (!shard) report_missing(name, "its index lists that shard; fetch or save the model again");
    shards.push_back(*shard);
  }
  return shards;
}

void ModelFiles::store(const RemoteFile& file) const {
  const fs::path locks = settings_.cache / ".locks" / cache_.filename();
  File lock(with_parents(locks / (file.checksum + ".lock")), O_WRONLY | O_CREAT);
  const fs::path blob = cache_ / "blobs" / file.checksum;
  const fs::path partial = blob.string() + ".incomplete";
  events_.begin(Phase::kWaitingForDownload, file.name);
  for (uintmax_t seen = 0; !lock.try_lock();) {
    std::error_code absent;
    if (const uintmax_t size = fs::file_size(partial, absent); std::exchange(seen, size) != size) {
      events_.beat();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }

  if (!fs::exists(blob)) {
    hub_->download(file, with_parents(partial));
    fs::rename(partial, blob);
  }
  const fs::path link = folder_ / file.name;
  if (fs::exists(link)) return;
  fs::remove(with_parents(link));  // It may dangle.
  std::error_code no_links;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, no_links);
  if (no_links) write_file(link, MappedFile(blob).bytes());
}

void ModelFiles::report_missing(std::string_view what, std::string_view cure) const {
  if (!is_local() && !hub_) {
    throw InputError(
        "the cached copy of {} has no {}\nrun once with a network and without HF_HUB_OFFLINE",
        name_, what);
  }
  throw InputError("the model {} has no {}\n{}", name_, what, cure);
}

void ModelFiles::report_unreachable(std::string_view what, const NetworkError& error) const {
  throw Error(
      "cannot download {} from {}: {}\n"
      "check the network, the proxy, HF_ENDPOINT and HF_TOKEN, then run again; or give --model a "
      "folder",
      what, settings_.endpoint, error.what());
}

}  // namespace octavo
