#include "models/stored_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "base/random.h"
#include "base/strings.h"
#include "models/model.h"

namespace octavo {
namespace {

constexpr int64_t kPieceRows = 4096;

bool is_in(const WeightSpec& spec, std::string_view part) {
  return !part.empty() && spec.name.starts_with(std::string(part) + ".");
}

// As transformers initialises a layer.
Array draw(const WeightSpec& spec, float deviation, uint64_t seed) {
  std::vector<float> values(element_count(spec.dims),
                            spec.role == WeightSpec::Role::kNormScale ? 1 : 0);
  if (spec.role == WeightSpec::Role::kMatrix) {
    Random random = Random(seed).fork(spec.name);
    for (float& value : values) value = static_cast<float>(random.normal()) * deviation;
  }
  return {spec.dims, std::move(values)};
}

[[noreturn]] void report_misfit(const std::string& weight) {
  throw InputError(
      "the adapter does not fit its base model, at the weight {}\n"
      "set base_model_name_or_path in its {} to the model that it was trained on",
      quote(weight), kAdapterConfigFile);
}

}  // namespace

StoredWeights::StoredWeights(const WeightFiles& files, const ModelConfig& config)
    : tensors_(std::make_shared<StoredTensors>(files.tensors)), config_(config) {
  for (const WeightSpec& spec : weight_specs(config)) specs_.add(spec.name, spec);
  if (files.adapter.empty()) return;
  adapter_ = read_peft(files.adapter, *tensors_);
  check_adapter(files.adapter);
}

void StoredWeights::check_adapter(const fs::path& folder) const {
  // An adapter for a layer that is not there would be passed over.
  for (const std::string& name : tensors_->names()) {
    if (!name.starts_with(kPeftPrefix) || !is_adapter({name})) continue;
    const std::string weight =
        name.substr(0, name.rfind("lora_")).substr(std::strlen(kPeftPrefix)) + "weight";
    const std::string rooted = fmt::format("{}.{}", config_.family->names.root, weight);
    if (!stored_name({weight}) && !stored_name({rooted})) report_misfit(weight);
  }
  if (adapter_->base_fingerprint.empty() || adapter_->base_fingerprint == base_fingerprint())
    return;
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

// A bare encoder has no root.
Names StoredWeights::spellings(const WeightSpec& spec) const {
  const std::string_view root = config_.family->names.root;
  return {spec.name, spec.name.substr(is_in(spec, root) ? root.size() + 1 : 0)};
}

// An adapter's own copy comes first.
std::optional<std::string> StoredWeights::stored_name(const WeightSpec& spec) const {
  for (const std::string& name : spellings(spec)) {
    std::string own = kPeftPrefix + name;
    if (tensors_->contains(own)) return own;
    // PEFT moves a layer that it adapts one place down.
    if (tensors_->contains(own.insert(own.rfind('.'), ".base_layer"))) return own;
  }
  return name_in_base(spec);
}

std::optional<std::string> StoredWeights::name_in_base(const WeightSpec& spec) const {
  for (const std::string& name : spellings(spec)) {
    if (tensors_->contains(name)) return name;
    // The first checkpoints kept TensorFlow's names for the norms.
    std::string older =
        name.substr(0, name.rfind('.')) + (name.ends_with(".weight") ? ".gamma" : ".beta");
    if (tensors_->contains(older)) return older;
  }
  // A masked-LM head's bias has two names, of which a checkpoint may keep either.
  std::string twin = config_.output_weight("decoder.bias");
  if (spec.name == config_.output_weight("bias") && tensors_->contains(twin)) return twin;
  return std::nullopt;
}

bool StoredWeights::has(const WeightSpec& spec) const {
  const auto name = stored_name(spec);
  return name && tensors_->dims(*name) == spec.stored_dims();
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

bool StoredWeights::has_head() const {
  return std::ranges::all_of(specs_.values(), [&](const WeightSpec& spec) {
    return !is_in(spec, config_.head_plan().output) || has(spec);
  });
}

int64_t StoredWeights::stored_outputs() const {
  if (config_.head.is_users() || config_.head.is_pretrained()) return 0;
  const auto bias = stored_name(specs_[config_.output_weight("bias")]);
  return bias ? element_count(tensors_->dims(*bias)) : 0;
}

void StoredWeights::widen_head(size_t positive) {
  for (const char* part : {"weight", "bias"}) {
    const WeightSpec& spec = specs_[config_.output_weight(part)];
    const auto name = stored_name(spec);
    std::vector<float> both(element_count(spec.dims));
    if (!name || 2 * element_count(tensors_->dims(*name)) != std::ssize(both)) continue;
    const Array one = tensors_->read(*name);
    std::ranges::copy(one.values<float>(), both.begin() + positive * both.size() / 2);
    drawn_[spec.name] = {spec.dims, std::move(both)};
  }
}

std::vector<std::string> StoredWeights::renew_head(bool keep_head, uint64_t seed) {
  const HeadPlan& plan = config_.head_plan();
  std::vector<std::string> names;
  for (const auto& [name, spec] : specs_) {
    const bool is_lacking = (is_in(spec, plan.hidden) || is_in(spec, plan.norm) ||
                             (config_.head.is_pretrained() && is_in(spec, plan.output))) &&
                            !stored_name(spec);
    if (is_lacking || (is_in(spec, plan.output) && !keep_head)) {
      drawn_[name] = draw(spec, config_.initial_deviation, seed);
      names.push_back(name);
    }
  }
  return names;
}

void StoredWeights::renew_layers(int64_t count, uint64_t seed) {
  for (const auto& [name, spec] : specs_) {
    if (config_.is_in_top_layers(spec, count))
      drawn_[name] = draw(spec, config_.layer_deviation, seed);
  }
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

Named<Array> StoredWeights::unused_parts() const {
  const Family& family = *config_.family;
  Named<Array> parts;
  for (const char* part : {"weight", "bias"}) {
    const WeightSpec spec{.name = fmt::format("{}.{}", family.heads.choice.hidden, part)};
    const bool is_wanted =
        config_.head.kind == HeadKind::kEmbedding && is_in(spec, family.names.root);
    if (const auto name = stored_name(spec); is_wanted && name) {
      parts.add(spec.name, tensors_->read(*name));
    }
  }
  return parts;
}

void StoredWeights::operator()(const std::string& weight, const PieceWriter& write) const {
  if (drawn_.contains(weight)) return write(drawn_.at(weight));
  const WeightSpec& spec = specs_[weight];
  const auto fail = [&](std::string_view fault) {
    return InputError("{} is damaged, or not this model's: the tensor {} {}\n{}",
                      tensors_->path().string(), spec.name, fault, "fetch or save the model again");
  };
  const auto name = stored_name(spec);
  if (!name) throw fail("is missing");
  if (!has(spec)) {
    throw fail(fmt::format("is [{}], where config.json needs [{}]",
                           fmt::join(tensors_->dims(*name), ", "),
                           fmt::join(spec.stored_dims(), ", ")));
  }
  const auto write_finite = [&](const Array& piece) {
    if (!all_finite(piece.values<float>())) throw fail("holds a value that is not finite");
    write(piece);
  };
  if (const auto adapter = adapter_to_merge(spec)) {
    return write_finite(plus_adapter(tensors_->read(*name).part(0, spec.dims),
                                     tensors_->read(adapter->down), tensors_->read(adapter->up),
                                     adapter_->scale));
  }
  if (!spec.is_word_table()) return write_finite(tensors_->read(*name).part(0, spec.dims));
  for (int64_t first = 0; first < spec.dims[0]; first += kPieceRows) {
    write_finite(tensors_->read_rows(*name, first, std::min(kPieceRows, spec.dims[0] - first)));
  }
}

}  // namespace octavo
