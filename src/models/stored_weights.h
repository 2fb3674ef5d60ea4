// A checkpoint's tensors, found by the names that the model gives its weights.
#pragma once

#include <map>

#include "hub/model_files.h"
#include "models/adapters.h"
#include "models/peft.h"

namespace octavo {

// Reads from the files at each call and keeps nothing, so the host never holds the whole model.
class StoredWeights {
 public:
  // The weights of the model that `config` describes. A stored adapter is merged into its layers,
  // unless the model has that adapter too. One that is for another base is refused.
  StoredWeights(const WeightFiles& files, const ModelConfig& config);

  // Tells the base model's layers from any others, whatever the files' format.
  std::string base_fingerprint() const;

  // Whether the checkpoint has the head's last layer, at the right size.
  bool has_head() const;

  // The outputs of that layer as it is stored, or 0.
  int64_t stored_outputs() const;
  // Makes a stored layer of one logit into one of two classes, with the same probabilities.
  void widen_head(size_t positive);

  // For fine-tuning: draws at random what the head lacks, and its last layer unless `keep_head`.
  // Returns the names of those weights.
  std::vector<std::string> renew_head(bool keep_head, uint64_t seed);

  // Draws the top layers anew.
  void renew_layers(int64_t count, uint64_t seed);
  // Draws the model's adapters, or goes on with stored ones. It refuses those that are not alike.
  void start_adapters(uint64_t seed);

  // Where the model is an encoder alone: the pooler, which nothing reads, but which transformers
  // would report as missing.
  Named<Array> unused_parts() const;

  // A WeightValues. A tensor that is missing, misshapen or not finite is an error.
  void operator()(const std::string& weight, const PieceWriter& write) const;

 private:
  void check_adapter(const fs::path& folder) const;
  Names spellings(const WeightSpec& spec) const;
  std::optional<std::string> stored_name(const WeightSpec& spec) const;
  std::optional<std::string> name_in_base(const WeightSpec& spec) const;
  bool has(const WeightSpec& spec) const;
  // The stored names of an adapter that is to be merged into that weight.
  std::optional<AdapterNames> adapter_to_merge(const WeightSpec& spec) const;

  std::shared_ptr<const StoredTensors> tensors_;
  std::optional<PeftAdapter> adapter_;  // If one is stored.
  ModelConfig config_;
  Named<WeightSpec> specs_;
  std::map<std::string, Array> drawn_;
};

}  // namespace octavo
