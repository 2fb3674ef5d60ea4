// The part of StoredWeights that fits an adapter to its base model.
#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "base/strings.h"
#include "models/stored_weights.h"

namespace octavo {
namespace {

[[noreturn]] void report_misfit(const std::string& weight) {
  throw InputError(
      "the adapter does not fit its base model, at the weight {}\n"
      "set base_model_name_or_path in its {} to the model that it was trained on",
      quote(weight), kAdapterConfigFile);
}

}  // namespace

void StoredWeights::check_adapter(const fs::path& folder) const {
  // An adapter for a layer that is not there would be passed over.
  for (const std::string& name : tensors_->names()) {
    if (!name.starts_with(kPeftPrefix) || !is_adapter({name})) continue;
    const std::string weight =
        name.substr(0, name.rfind("lora_")).substr(std::strlen(kPeftPrefix)) + "weight";
    const std::string rooted = fmt::format("{}.{}", config_.family->names.root, weight);
    if (!stored_name({weight}) && !stored_name({rooted})) report_misfit(weight);
  }
  if (adapter_->base_fingerprint.empty() || adapter_->base_fingerprint == base_fingerprint()) {
    return;
  }
  throw InputError(
      "the base model of the adapter {} has changed since it was trained\n"
      "give its run's merged model, or set base_model_name_or_path in its {} to the old base",
      folder.string(), kAdapterConfigFile);
}

// Any training changes the first row of some matrix.
std::string StoredWeights::base_fingerprint() const {
  Hash hash;
  for (const auto& [weight, spec] : specs_) {
    const auto name = name_in_base(spec);
    if (name && config_.is_in_top_layers(spec, std::ssize(config_.layers)) &&
        tensors_->dims(*name).size() == 2) {
      hash.add(tensors_->read_rows(*name, 0, 1).bytes());
    }
  }
  return hash.hex();
}

std::optional<AdapterNames> StoredWeights::adapter_to_merge(const WeightSpec& spec) const {
  AdapterNames names(spec.name);
  const auto down = stored_name({names.down}), up = stored_name({names.up});
  if (!spec.name.ends_with(".weight") || specs_.contains(names.down) || (!down && !up)) return {};
  const int64_t rank = down ? element_count(tensors_->dims(*down)) / spec.dims.back() : 0;
  if (!down || !up || !spec.is_matrix() || tensors_->dims(*down) != Dims{rank, spec.dims[1]} ||
      tensors_->dims(*up) != Dims{spec.dims[0], rank}) {
    report_misfit(spec.name);
  }
  names.down = *down;
  names.up = *up;
  return names;
}

void StoredWeights::start_adapters(uint64_t seed) {
  for (const auto& [name, spec] : specs_) {
    if (!adapter_) {
      if (is_adapter(spec)) drawn_[name] = draw_adapter(spec, seed);
      continue;
    }
    // The new adapter is for the same base, so it must hold all that the stored one changes.
    const bool is_lost =
        !is_trained_by_lora(spec, config_) &&
        (adapter_to_merge(spec) || stored_name(spec).value_or("").starts_with(kPeftPrefix));
    const bool differs =
        is_adapter(spec) &&
        (!has(spec) || std::abs(config_.adapters.scale() / adapter_->scale - 1) > 1e-6);
    if (is_lost || differs) {
      throw InputError(
          "--lora goes on with the model's own adapter, but its flags differ from that at {}\n"
          "pass {}, or leave out --lora to merge it and train all weights",
          name, adapter_->flags);
    }
  }
}

}  // namespace octavo
