#include "models/config.h"

#include "base/strings.h"
#include "models/config_reader.h"

namespace octavo {
namespace {

constexpr std::string_view kPoolingNames[] = {"cls", "mean", "mean-max", "attention", "none"};

}  // namespace

Tensor activate(const Tensor& x, Activation activation) {
  if (activation == Activation::kTanh) return tanh(x);
  if (activation == Activation::kRelu) return maximum(0, x);
  return activation == Activation::kGelu ? gelu(x) : tanh_gelu(x);
}

void DropoutRates::set_all(float rate) {
  for (auto* site : {&embeddings, &attention, &attended, &inner, &output, &text_head, &span_head,
                     &tag_head, &choice_head, &head_input}) {
    if (*site) *site = rate;
  }
}

void DropoutRates::set_heads(float rate) {
  text_head = span_head = tag_head = choice_head = rate;
  if (head_input) head_input = rate;
}

std::optional<float> DropoutRates::of_head(HeadKind kind) const {
  if (kind == HeadKind::kSpan) return span_head;
  if (kind == HeadKind::kChoice && choice_head) return choice_head;
  return kind == HeadKind::kTag && tag_head ? tag_head : text_head;
}

std::string_view to_string(Pooling pooling) { return kPoolingNames[static_cast<int>(pooling)]; }

Pooling parse_pooling(std::string_view name) {
  for (const Pooling pooling :
       {Pooling::kFirst, Pooling::kMean, Pooling::kMeanMax, Pooling::kAttention}) {
    if (to_string(pooling) == name) return pooling;
  }
  throw InputError("there is no pooling {}\nchoose cls, mean, mean-max or attention", quote(name));
}

bool ModelConfig::has_standard_head() const {
  if (head.is_users()) return false;
  if (head.kind == HeadKind::kEmbedding) return true;
  if (head.pooling == Pooling::kMean) return can_pool_mean;
  return head.pooling == Pooling::kFirst || head.pooling == Pooling::kNone;
}

const HeadPlan& ModelConfig::head_plan() const {
  static constexpr HeadPlan kLinear{.output = "pooled_classifier"},
      kCustom{.output = "custom_head"}, kNothing;
  if (!has_standard_head()) return head.is_users() ? kCustom : kLinear;
  const HeadPlans& plans = family->heads;
  switch (head.kind) {
    case HeadKind::kSpan: return plans.span;
    case HeadKind::kTag: return plans.tag;
    case HeadKind::kChoice: return plans.choice;
    case HeadKind::kMaskedWords: return plans.words;
    case HeadKind::kEmbedding: return kNothing;
    default: return plans.text;
  }
}

ModelConfig parse_config(const Json& json, const std::string& model_name) {
  const ConfigReader read(json, model_name);
  const Family& family = find_family(read);
  read.require("is_decoder", false);
  read.require("auto_map", Json());  // The model would run code of its own.
  ModelConfig config = family.read(read);
  config.family = &family;
  config.layer_deviation = read.get("initializer_range", 0.02F);
  config.ties_words = read.get("tie_word_embeddings", Json()) != false;
  if (config.width % config.heads != 0) read.damaged("the heads do not divide the width");
  if (config.padding_id < 0 || config.padding_id >= config.vocabulary) {
    read.damaged("pad_token_id is not in the vocabulary");
  }
  return config;
}

}  // namespace octavo
