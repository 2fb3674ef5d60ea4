// A model's files, from a folder or from the Hub. Downloads go into huggingface_hub's cache, in its
// layout and under its locks, so that neither program fetches what the other already has:
//
//   models--ORG--NAME/refs/main                 the commit last seen
//                    /blobs/CHECKSUM            a file's bytes
//                    /snapshots/COMMIT/FILE     a link to its blob
//                    /.no_exist/COMMIT/FILE     marks a file that the commit does not have
#pragma once

#include "hub/client.h"
#include "text/tokenizer_files.h"

namespace octavo {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kTorchWeightsFile = "pytorch_model.bin";
// In order of preference. An index lists shards.
constexpr const char* kWeightsFileNames[] = {kWeightsFile, "model.safetensors.index.json",
                                             kTorchWeightsFile, "pytorch_model.bin.index.json"};

// A PEFT adapter has these two in place of weights. Whatever else it lacks is its base model's.
constexpr const char* kAdapterConfigFile = "adapter_config.json";
constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";
constexpr const char* kAdapterTorchFile = "adapter_model.bin";   // The older form of the second.
constexpr const char* kAdapterBase = "base_model_name_or_path";  // A member of the first.
// What Octavo's adapters have as their config.json. With that name, transformers would take the
// folder for a whole model.
constexpr const char* kAdaptedConfigFile = "model_config.json";

struct WeightFiles {
  std::vector<fs::path> tensors;  // One file or all the shards, and then any adapter's.
  fs::path adapter;               // Its folder, if there is one.
};

// NAME or ORG/NAME.
bool is_hub_name(std::string_view name);

// A model's folder or name, and that of its base if it is an adapter in a folder.
std::vector<fs::path> places_read_for(const std::string& model);

class ModelFiles {
 public:
  // `name` is a folder, or else a name on the Hub. `events` must outlive this object.
  ModelFiles(std::string name, const Events& events);

  const std::string& name() const { return name_; }
  const fs::path& folder() const { return folder_; }
  bool is_local() const { return cache_.empty(); }

  // Each of these downloads what it needs, and says what to do if the model lacks it.
  fs::path config() const;
  WeightFiles weights() const;  // Of the best format.
  TokenizerFiles tokenizer() const;

  std::optional<fs::path> find(const std::string& file) const;  // Any other, if it is there.

  // The model that this one is an adapter for, if it is one.
  std::optional<ModelFiles> base() const;

 private:
  std::optional<fs::path> find_own(const std::string& file) const;
  void open_repository();
  std::vector<fs::path> find_weights() const;
  std::vector<fs::path> find_shards(const fs::path& index) const;
  void store(const RemoteFile& file) const;
  [[noreturn]] void report_missing(std::string_view what, std::string_view cure) const;
  [[noreturn]] void report_unreachable(std::string_view what, const NetworkError& error) const;

  std::string name_;
  const Events& events_;
  HubSettings settings_;
  fs::path folder_;  // Where the files are: the user's folder, or the snapshot.
  fs::path cache_;   // The repository's folder in the cache.
  std::string commit_;
  std::optional<HubClient> hub_;  // Absent when working from local files alone.
};

}  // namespace octavo
