// What the encoder and its head need to know. A family of models is data: how its config.json is
// read, and what its checkpoints call things.
#pragma once

#include <string_view>

#include "base/json.h"
#include "models/custom.h"

namespace octavo {

class ConfigReader;
class ModuleHead;
struct ModelConfig;

// A part whose name is empty is one that the family does not have.
struct EncoderNames {
  std::string_view root;  // A checkpoint without a head leaves it out.
  std::string_view words, positions, token_types, embedding_norm, embedding_projection;
  std::string_view relative_table, relative_norm, convolution;
  std::string_view layers;
  // Within a layer. Where the key and the value have no names, `query` makes all three.
  std::string_view query, key, value, attention_output, attention_norm;
  std::string_view relative_query, relative_key;
  std::string_view up, down, feed_forward_norm;
  std::string_view final_norm;
};

enum class Activation { kTanh, kRelu, kGelu, kTanhGelu };

Tensor activate(const Tensor& x, Activation activation);

// output(dropout(norm(activation(hidden(x)))))
struct HeadPlan {
  std::string_view hidden;
  std::optional<Activation> activation = Activation::kTanh;  // Without one, the encoder's.
  std::string_view norm;
  std::string_view output;
  bool drops_input = false;  // Of the hidden layer, at the rate `head_input`.
};

// What a head gives outputs for.
enum class HeadKind {
  kText,
  kSpan,  // Each token, as the start and the end of an answer.
  kTag,   // Each token.
  kChoice,
  kMaskedWords,  // The masked tokens. Its last layer is the table of words, with a bias of its own.
  kEmbedding,    // A text. It has no layers: the outputs are the pooled vector.
};

// As transformers' classes have them.
struct HeadPlans {
  HeadPlan text;
  HeadPlan span{.output = "qa_outputs"};
  HeadPlan tag{.output = "classifier"};
  HeadPlan choice = text;
  HeadPlan words;
};

struct Family {
  std::string_view model_type;
  std::string_view class_name;  // As in BertForQuestionAnswering.
  EncoderNames names;
  HeadPlans heads;
  ModelConfig (*read)(const ConfigReader& config);
};

// Refuses, by name, a model of any other family.
const Family& find_family(const ConfigReader& config);

// Where and how one layer attends. The layers differ in nothing else.
struct AttentionSpec {
  double rotary_base = 0;  // 0 without rotary positions.
  int64_t reach = 0;       // How far a token attends to either side; 0 for all the way.

  bool operator==(const AttentionSpec&) const = default;
};

// A table with a row for each range of distances between two tokens, which every layer reads.
struct RelativePositions {
  // A row is a number for each head, which is added to the scores (MPNet). Or it is an embedding,
  // from which each layer makes a key for the queries and a query for the keys (DeBERTa).
  enum class Kind { kNone, kBias, kEmbedding };

  Kind kind = Kind::kNone;
  int64_t rows = 0;
  std::function<int64_t(int64_t distance)> row_of;  // For a query that lies so far after its key.
  // Of embeddings.
  bool is_normalised = false;
  bool makes_keys = false, makes_queries = false;
  bool shares_projections = false;  // With the tokens.

  explicit operator bool() const { return kind != Kind::kNone; }
};

// The rate at each place where a family has dropout.
struct DropoutRates {
  std::optional<float> embeddings;
  std::optional<float> attention, attended;  // On the weights, and on the block's result.
  std::optional<float> inner, output;        // Inside the feed-forward block, and on its result.
  std::optional<float> text_head, span_head;
  std::optional<float> tag_head, choice_head;  // Where they are not the text head's.
  std::optional<float> head_input;             // Of the text head's hidden layer.

  void set_all(float rate);
  void set_heads(float rate);
  std::optional<float> of_head(HeadKind kind) const;
};

// How a head reads an example: as one vector made in one of four ways, or token by token.
enum class Pooling { kFirst, kMean, kMeanMax, kAttention, kNone };

// "cls", "mean", "mean-max" or "attention".
std::string_view to_string(Pooling pooling);
Pooling parse_pooling(std::string_view name);

struct HeadConfig {
  Pooling pooling = Pooling::kFirst;
  int64_t outputs = 2;
  HeadMaker custom;  // It reads every token, as mean pooling does.
  HeadKind kind = HeadKind::kText;
  bool normalises = false;  // An embedding, to a length of 1.
  std::shared_ptr<const ModuleHead> module;
  // Of a module. With one output for two classes, that output is this class's lead.
  size_t positive = 1;
  bool gives_numbers = false;  // Then a sigmoid at its end is a part of them.

  bool is_per_token() const { return kind == HeadKind::kSpan || kind == HeadKind::kTag; }
  // Whether it is a part of the pretrained model, which is kept whatever that was last trained for.
  bool is_pretrained() const {
    return kind == HeadKind::kMaskedWords || kind == HeadKind::kEmbedding;
  }
  // Whether the user has made it, so that nothing is known of its layers.
  bool is_users() const { return custom || module; }
};

// LoRA's, which every layer has alike.
struct Adapters {
  int64_t rank = 0;
  double alpha = 0;
  float dropout = 0;
  Names parts;  // The dense layers that have one, as EncoderNames has them.

  explicit operator bool() const { return rank > 0; }
  double scale() const { return alpha / static_cast<double>(rank); }
};

// How the layers are traced. It changes what a step costs, and its result only by rounding.
struct LayerForm {
  bool is_loop = false;     // Like layers are one loop, which compiles sooner and runs slower.
  bool recomputes = false;  // The gradient computes each layer again, and keeps only its input.
  size_t frozen = 0;        // No loop joins these lowest layers to those that need a gradient.
  int64_t longest = 0;      // The most tokens that any example will have, if that is known.
};

struct ModelConfig {
  const Family* family = nullptr;
  int64_t vocabulary = 0;
  int64_t positions = 0;
  int64_t token_types = 0;
  std::optional<int64_t> embedding_width;  // If given, a dense layer takes them to `width`.
  int64_t width = 0;
  int64_t heads = 0;
  int64_t feed_forward = 0;
  std::vector<AttentionSpec> layers;
  int32_t padding_id = 0;
  int32_t padding_row = 0;           // In the table of words that a device holds.
  std::optional<int32_t> mask_id;    // If its tokenizer has one.
  bool ties_words = true;            // Whether its masked-LM head reads the table of words.
  bool counts_from_padding = false;  // The first token's position is padding_id + 1.
  bool has_position_table = true;
  RelativePositions relative;
  struct {
    int64_t size = 0;  // In tokens; 0 without one.
    Activation activation = Activation::kTanh;
  } convolution;               // Of the embeddings, which is added to the first layer's result.
  bool shares_layers = false;  // Every layer has the same weights.
  bool is_pre_norm = false;
  bool is_gated = false;
  Activation activation = Activation::kGelu;
  float norm_epsilon = 0;
  struct {
    bool attention = true, feed_forward = true, norm = true, head = true;
  } has_bias;
  DropoutRates dropout;
  float initial_deviation = 0;  // Of a new head's weights.
  float layer_deviation = 0;    // Of a new layer's.
  bool can_pool_mean = false;   // In transformers.
  HeadConfig head;
  Adapters adapters;
  // If it is not 0, an example of more tokens is several windows of one length, end to end. The
  // model reads each by itself, and gives the mean of their logits.
  int64_t window = 0;
  LayerForm form;

  // The most tokens that attend to each other, in an example of so many.
  int64_t attended(int64_t tokens) const { return window > 0 ? std::min(tokens, window) : tokens; }

  bool is_in_top_layers(const WeightSpec& spec, int64_t count) const {
    return spec.level > std::ssize(layers) - count && spec.level <= std::ssize(layers);
  }

  // The most tokens in one text or window.
  int64_t longest() const { return positions - (counts_from_padding ? padding_id + 1 : 0); }

  LayerNorm norm(const Weights& weights) const {
    return {weights, width, norm_epsilon, has_bias.norm};
  }

  // Whether transformers has this head. Any other has a name of its own, so that no program can
  // mistake it for the family's.
  bool has_standard_head() const;
  const HeadPlan& head_plan() const;
  // The name of the "weight" or the "bias" of the head's last layer, unless it is a custom head.
  std::string output_weight(std::string_view part) const {
    return fmt::format("{}.{}", head_plan().output, part);
  }
};

// Refuses, by name, a model that the encoder cannot be.
ModelConfig parse_config(const Json& json, const std::string& model_name);

}  // namespace octavo
