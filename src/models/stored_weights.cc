#include "models/stored_weights.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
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

}  // namespace

StoredWeights::StoredWeights(const WeightFiles& files, const ModelConfig& config)
    : tensors_(std::make_shared<StoredTensors>(files.tensors)), config_(config) {
  for (const WeightSpec& spec : weight_specs(config)) specs_.add(spec.name, spec);
  if (files.adapter.empty()) return;
  adapter_ = read_peft(files.adapter, *tensors_);
  check_adapter(files.adapter);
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
    if (config_.is_in_top_layers(spec, count)) {
      drawn_[name] = draw(spec, config_.layer_deviation, seed);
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
