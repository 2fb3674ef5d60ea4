// The defaults here are those of transformers' configuration classes.
#include "models/config.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/strings.h"
#include "models/config_reader.h"

namespace octavo {
namespace {

// ---- BERT (Devlin et al., 2019)

constexpr EncoderNames bert_names(std::string_view root) {
  return {.root = root,
          .words = "embeddings.word_embeddings",
          .positions = "embeddings.position_embeddings",
          .token_types = "embeddings.token_type_embeddings",
          .embedding_norm = "embeddings.LayerNorm",
          .layers = "encoder.layer",
          .query = "attention.self.query",
          .key = "attention.self.key",
          .value = "attention.self.value",
          .attention_output = "attention.output.dense",
          .attention_norm = "attention.output.LayerNorm",
          .up = "intermediate.dense",
          .down = "output.dense",
          .feed_forward_norm = "output.LayerNorm"};
}

constexpr HeadPlans kBertHeads{.text = {.hidden = "bert.pooler.dense", .output = "classifier"},
                               .words = {"cls.predictions.transform.dense", std::nullopt,
                                         "cls.predictions.transform.LayerNorm", "cls.predictions"}};

ModelConfig read_bert(const ConfigReader& read) {
  read.require("position_embedding_type", "absolute");
  const float hidden = read.fraction("hidden_dropout_prob", 0.1F);
  return {.vocabulary = read.size("vocab_size", 30522),
          .positions = read.size("max_position_embeddings", 512),
          .token_types =
              read.get<int64_t>("type_vocab_size", 2) == 0 ? 0 : read.size("type_vocab_size", 2),
          .width = read.size("hidden_size", 768),
          .heads = read.size("num_attention_heads", 12),
          .feed_forward = read.size("intermediate_size", 3072),
          .layers = read.layers("num_hidden_layers", 12),
          .padding_id = read.get("pad_token_id", 0),
          .activation = read.activation("hidden_act", "gelu"),
          .norm_epsilon = read.fraction("layer_norm_eps", 1e-12F),
          .dropout = {.embeddings = hidden,
                      .attention = read.fraction("attention_probs_dropout_prob", 0.1F),
                      .attended = hidden,
                      .output = hidden,
                      .text_head = read.fraction("classifier_dropout", hidden)},
          .initial_deviation = read.fraction("initializer_range", 0.02F)};
}

// ---- RoBERTa (Liu et al., 2019), and its kin in other languages

constexpr HeadPlans kRobertaHeads{
    .text = {.hidden = "classifier.dense", .output = "classifier.out_proj", .drops_input = true},
    .choice = {.hidden = "roberta.pooler.dense", .output = "classifier"},
    .words = {"lm_head.dense", Activation::kGelu, "lm_head.layer_norm", "lm_head"}};

ModelConfig read_roberta(const ConfigReader& read) {
  ModelConfig config = read_bert(read);
  config.padding_id = read.get("pad_token_id", 1);
  config.counts_from_padding = true;
  config.dropout.head_input = config.dropout.text_head;
  config.dropout.choice_head = config.dropout.output;
  return config;
}

// ---- DistilBERT (Sanh et al., 2019)

constexpr EncoderNames kDistilbertNames{.root = "distilbert",
                                        .words = "embeddings.word_embeddings",
                                        .positions = "embeddings.position_embeddings",
                                        .embedding_norm = "embeddings.LayerNorm",
                                        .layers = "transformer.layer",
                                        .query = "attention.q_lin",
                                        .key = "attention.k_lin",
                                        .value = "attention.v_lin",
                                        .attention_output = "attention.out_lin",
                                        .attention_norm = "sa_layer_norm",
                                        .up = "ffn.lin1",
                                        .down = "ffn.lin2",
                                        .feed_forward_norm = "output_layer_norm"};

constexpr HeadPlans kDistilbertHeads{
    .text = {.hidden = "pre_classifier", .activation = Activation::kRelu, .output = "classifier"},
    .words = {"vocab_transform", std::nullopt, "vocab_layer_norm", "vocab_projector"}};

ModelConfig read_distilbert(const ConfigReader& read) {
  const float hidden = read.fraction("dropout", 0.1F);
  return {.vocabulary = read.size("vocab_size", 30522),
          .positions = read.size("max_position_embeddings", 512),
          .width = read.size("dim", 768),
          .heads = read.size("n_heads", 12),
          .feed_forward = read.size("hidden_dim", 3072),
          .layers = read.layers("n_layers", 6),
          .padding_id = read.get("pad_token_id", 0),
          .activation = read.activation("activation", "gelu"),
          .norm_epsilon = 1e-12F,
          .dropout = {.embeddings = hidden,
                      .attention = read.fraction("attention_dropout", 0.1F),
                      .output = hidden,
                      .text_head = read.fraction("seq_classif_dropout", 0.2F),
                      .span_head = read.fraction("qa_dropout", 0.1F),
                      .tag_head = hidden},
          .initial_deviation = read.fraction("initializer_range", 0.02F)};
}

// ---- ModernBERT (Warner et al., 2024), and mmBERT

constexpr EncoderNames kModernbertNames{.root = "model",
                                        .words = "embeddings.tok_embeddings",
                                        .embedding_norm = "embeddings.norm",
                                        .layers = "layers",
                                        .query = "attn.Wqkv",
                                        .attention_output = "attn.Wo",
                                        .attention_norm = "attn_norm",
                                        .up = "mlp.Wi",
                                        .down = "mlp.Wo",
                                        .feed_forward_norm = "mlp_norm",
                                        .final_norm = "final_norm"};

constexpr HeadPlan kModernbertHead{.hidden = "head.dense",
                                   .activation = Activation::kGelu,
                                   .norm = "head.norm",
                                   .output = "classifier"};
constexpr HeadPlans kModernbertHeads{
    .text = kModernbertHead,
    .span = kModernbertHead,
    .tag = kModernbertHead,
    .words = {"head.dense", Activation::kGelu, "head.norm", "decoder"}};

// transformers 5 lists each layer's kind and each kind's base. Version 4 has a key for each.
std::vector<AttentionSpec> read_modernbert_layers(const ConfigReader& read) {
  const auto base = [&](const char* kind, const char* older_key, double usual) {
    const ConfigReader rope = read.within("rope_parameters").within(kind);
    rope.require("rope_type", "default");
    return rope.get("rope_theta", read.get(older_key, usual));
  };
  const AttentionSpec global{.rotary_base = base("full_attention", "global_rope_theta", 160'000)};
  const double usual = read.is_null("local_rope_theta") ? global.rotary_base : 10'000;
  const AttentionSpec local{.rotary_base = base("sliding_attention", "local_rope_theta", usual),
                            .reach = read.size("local_attention", 128) / 2};
  if (local.reach == 0) read.refuse("local_attention", "2 or more");
  const auto kinds = read.get("layer_types", std::vector<std::string>());
  const int64_t period = read.size("global_attn_every_n_layers", 3);

  std::vector<AttentionSpec> layers = read.layers("num_hidden_layers", 22);
  if (!kinds.empty() && kinds.size() < layers.size()) read.damaged("layer_types is too short");
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i] = (kinds.empty() ? i % period == 0 : kinds[i] == "full_attention") ? global : local;
  }
  return layers;
}

ModelConfig read_modernbert(const ConfigReader& read) {
  read.require("hidden_activation", "gelu");
  read.require("classifier_activation", "gelu");
  read.require("rope_scaling", Json());
  const int64_t width = read.size("hidden_size", 768);
  const float attention = read.fraction("attention_dropout", 0);
  const float head = read.fraction("classifier_dropout", 0);
  const bool pools_mean = read.get<std::string>("classifier_pooling", "cls") == "mean";
  return {.vocabulary = read.size("vocab_size", 50368),
          .positions = read.size("max_position_embeddings", 8192),
          .width = width,
          .heads = read.size("num_attention_heads", 12),
          .feed_forward = read.size("intermediate_size", 1152),
          .layers = read_modernbert_layers(read),
          .padding_id = read.get("pad_token_id", 50283),
          .has_position_table = false,
          .is_pre_norm = true,
          .is_gated = true,
          .norm_epsilon = read.fraction("norm_eps", 1e-5F),
          .has_bias = {.attention = read.get("attention_bias", false),
                       .feed_forward = read.get("mlp_bias", false),
                       .norm = read.get("norm_bias", false),
                       .head = read.get("classifier_bias", false)},
          .dropout = {.embeddings = read.fraction("embedding_dropout", 0),
                      .attention = attention,
                      .attended = attention,
                      .inner = read.fraction("mlp_dropout", 0),
                      .text_head = head,
                      .span_head = head},
          .initial_deviation = 1 / std::sqrt(static_cast<float>(width)),
          .can_pool_mean = true,
          .head = {.pooling = pools_mean ? Pooling::kMean : Pooling::kFirst}};
}

// ---- ELECTRA (Clark et al., 2020)

constexpr EncoderNames kElectraNames = [] {
  EncoderNames names = bert_names("electra");
  names.embedding_projection = "embeddings_project";
  return names;
}();

constexpr HeadPlans kElectraHeads{
    .text = {.hidden = "classifier.dense",
             .activation = Activation::kGelu,
             .output = "classifier.out_proj",
             .drops_input = true},
    .choice = {.hidden = "sequence_summary.summary",
               .activation = Activation::kGelu,
               .output = "classifier"},
    .words = {"generator_predictions.dense", Activation::kGelu, "generator_predictions.LayerNorm",
              "generator_lm_head"}};

ModelConfig read_electra(const ConfigReader& read) {
  ModelConfig config = read_bert(read.with_defaults(
      {{"hidden_size", 256}, {"num_attention_heads", 4}, {"intermediate_size", 1024}}));
  if (const int64_t width = read.size("embedding_size", 128); width != config.width) {
    config.embedding_width = width;
  }
  config.dropout.choice_head = read.fraction("summary_last_dropout", 0.1F);
  config.dropout.head_input = config.dropout.text_head;
  return config;
}

// ---- ALBERT (Lan et al., 2020)

constexpr EncoderNames kAlbertNames{.root = "albert",
                                    .words = "embeddings.word_embeddings",
                                    .positions = "embeddings.position_embeddings",
                                    .token_types = "embeddings.token_type_embeddings",
                                    .embedding_norm = "embeddings.LayerNorm",
                                    .embedding_projection = "encoder.embedding_hidden_mapping_in",
                                    .layers = "encoder.albert_layer_groups.0.albert_layers",
                                    .query = "attention.query",
                                    .key = "attention.key",
                                    .value = "attention.value",
                                    .attention_output = "attention.dense",
                                    .attention_norm = "attention.LayerNorm",
                                    .up = "ffn",
                                    .down = "ffn_output",
                                    .feed_forward_norm = "full_layer_layer_norm"};

constexpr HeadPlans kAlbertHeads{
    .text = {.hidden = "albert.pooler", .output = "classifier"},
    .words = {"predictions.dense", std::nullopt, "predictions.LayerNorm", "predictions"}};

ModelConfig read_albert(const ConfigReader& read) {
  read.require("num_hidden_groups", 1);
  read.require("inner_group_num", 1);
  ModelConfig config = read_bert(read.with_defaults({{"vocab_size", 30000},
                                                     {"hidden_size", 4096},
                                                     {"num_attention_heads", 64},
                                                     {"intermediate_size", 16384},
                                                     {"hidden_act", "gelu_new"},
                                                     {"hidden_dropout_prob", 0},
                                                     {"attention_probs_dropout_prob", 0}}));
  config.embedding_width = read.size("embedding_size", 128);
  config.shares_layers = true;
  config.dropout.output.reset();
  config.dropout.text_head = read.fraction("classifier_dropout_prob", 0.1F);
  return config;
}

// ---- MPNet (Song et al., 2020)

constexpr EncoderNames kMpnetNames = [] {
  EncoderNames names = bert_names("mpnet");
  names.relative_table = "encoder.relative_attention_bias";
  names.query = "attention.attn.q";
  names.key = "attention.attn.k";
  names.value = "attention.attn.v";
  names.attention_output = "attention.attn.o";
  names.attention_norm = "attention.LayerNorm";
  return names;
}();

constexpr HeadPlans kMpnetHeads{.text = kRobertaHeads.text,
                                .choice = {.hidden = "mpnet.pooler.dense", .output = "classifier"},
                                .words = kRobertaHeads.words};

// Each direction has 16 rows: 8 for the nearest distances, and 8 that grow by ratios up to 128.
int64_t mpnet_row(int64_t distance) {
  const int64_t far = std::abs(distance);
  // From 8 on, a row begins wherever the distance's square doubles.
  const int64_t row =
      far < 8 ? far : static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(far * far))) + 1;
  return std::min<int64_t>(row, 15) + (distance < 0 ? 16 : 0);
}

ModelConfig read_mpnet(const ConfigReader& read) {
  read.require("relative_attention_num_buckets", 32);
  ModelConfig config = read_bert(read.with_defaults({{"vocab_size", 30527}}));
  config.token_types = 0;
  config.padding_id = 1;  // Whatever the config says.
  config.counts_from_padding = true;
  config.relative = {.kind = RelativePositions::Kind::kBias, .rows = 32, .row_of = mpnet_row};
  config.dropout.text_head = config.dropout.head_input = config.dropout.output;
  return config;
}

// ---- DeBERTa v2 and v3 (He et al., 2021, 2023), and mDeBERTa

constexpr EncoderNames kDebertaNames = [] {
  EncoderNames names = bert_names("deberta");
  names.relative_table = "encoder.rel_embeddings";
  names.relative_norm = "encoder.LayerNorm";
  names.convolution = "encoder.conv";
  names.query = "attention.self.query_proj";
  names.key = "attention.self.key_proj";
  names.value = "attention.self.value_proj";
  names.relative_query = "attention.self.pos_query_proj";
  names.relative_key = "attention.self.pos_key_proj";
  return names;
}();

constexpr HeadPlans kDebertaHeads{.text = {.hidden = "pooler.dense",
                                           .activation = Activation::kGelu,
                                           .output = "classifier",
                                           .drops_input = true},
                                  .words = kBertHeads.words};

// Without a table of absolute positions, only the cost limits a text's length.
constexpr int64_t kDebertaLongest = 8192;

// Half of the buckets are the nearest distances. The others grow by ratios, up to `farthest`. It is
// worked out in fp32, as transformers does, so that their edges are the same.
int64_t log_bucket(int64_t distance, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (std::abs(distance) <= exact) return distance;
  const auto log_ratio = [&](int64_t far) {
    return std::log(static_cast<float>(far) / static_cast<float>(exact));
  };
  const float share = log_ratio(std::abs(distance)) / log_ratio(farthest - 1);
  const auto bucket =
      exact + static_cast<int64_t>(std::ceil(share * static_cast<float>(exact - 1)));
  return distance < 0 ? -bucket : bucket;
}

RelativePositions read_disentangled(const ConfigReader& read, int64_t positions) {
  // Each is a list of words, or one text with bars between them.
  const auto names = [&](const char* key, std::string_view word) {
    return ascii_lower(to_line(read.get(key, Json()))).find(word) != std::string::npos;
  };
  const bool makes_keys = names("pos_att_type", "c2p"),
             makes_queries = names("pos_att_type", "p2c");
  const bool is_relative = read.get("relative_attention", false);
  if (is_relative != (makes_keys || makes_queries)) {
    read.refuse("pos_att_type",
                is_relative ? "c2p, p2c or both" : "none without relative_attention");
  }
  if (!is_relative) return {};
  const auto given = [&](const char* key) {
    return read.get<int64_t>(key, -1) > 0 ? read.size(key, 1) : 0;
  };
  const int64_t buckets = given("position_buckets"), limit = given("max_relative_positions");
  const int64_t farthest = limit > 0 ? limit : positions, span = buckets > 0 ? buckets : farthest;
  if (buckets == 1 || (buckets > 0 && farthest - 1 <= buckets / 2)) {
    read.damaged("position_buckets does not fit max_relative_positions");
  }
  const auto row_of = [=](int64_t distance) {
    const int64_t bucket = buckets > 0 ? log_bucket(distance, buckets, farthest) : distance;
    return std::clamp<int64_t>(bucket + span, 0, 2 * span - 1);
  };
  return {.kind = RelativePositions::Kind::kEmbedding,
          .rows = 2 * span,
          .row_of = row_of,
          .is_normalised = names("norm_rel_ebd", "layer_norm"),
          .makes_keys = makes_keys,
          .makes_queries = makes_queries,
          .shares_projections = read.get("share_att_key", false)};
}

ModelConfig read_deberta(const ConfigReader& given) {
  const ConfigReader read = given.with_defaults({{"vocab_size", 128100},
                                                 {"hidden_size", 1536},
                                                 {"num_hidden_layers", 24},
                                                 {"num_attention_heads", 24},
                                                 {"intermediate_size", 6144},
                                                 {"type_vocab_size", 0},
                                                 {"layer_norm_eps", 1e-7}});
  ModelConfig config = read_bert(read);
  read.require("embedding_size", config.width);
  read.require("pooler_hidden_size", config.width);
  read.require("attention_head_size", config.width / config.heads);
  read.require("pooler_hidden_act", "gelu");
  config.relative = read_disentangled(read, config.positions);
  config.has_position_table = read.get("position_biased_input", true);
  if (!config.has_position_table) config.positions = std::max(config.positions, kDebertaLongest);
  if (read.get("conv_kernel_size", 0) > 0) {
    read.require("conv_groups", 1);
    config.convolution = {read.size("conv_kernel_size", 3, 63),
                          read.activation("conv_act", "tanh")};
    if (config.convolution.size % 2 == 0) read.refuse("conv_kernel_size", "an odd one");
  }
  config.dropout.text_head = read.fraction("cls_dropout", *config.dropout.output);
  config.dropout.tag_head = config.dropout.output;
  if (const float rate = read.fraction("pooler_dropout", 0); rate > 0) {
    config.dropout.head_input = rate;
  }
  return config;
}

constexpr Family kFamilies[] = {
    {"bert", "Bert", bert_names("bert"), kBertHeads, read_bert},
    {"distilbert", "DistilBert", kDistilbertNames, kDistilbertHeads, read_distilbert},
    {"roberta", "Roberta", bert_names("roberta"), kRobertaHeads, read_roberta},
    {"xlm-roberta", "XLMRoberta", bert_names("roberta"), kRobertaHeads, read_roberta},
    {"camembert", "Camembert", bert_names("roberta"), kRobertaHeads, read_roberta},
    {"modernbert", "ModernBert", kModernbertNames, kModernbertHeads, read_modernbert},
    {"electra", "Electra", kElectraNames, kElectraHeads, read_electra},
    {"albert", "Albert", kAlbertNames, kAlbertHeads, read_albert},
    {"mpnet", "MPNet", kMpnetNames, kMpnetHeads, read_mpnet},
    {"deberta-v2", "DebertaV2", kDebertaNames, kDebertaHeads, read_deberta},
};

}  // namespace

const Family& find_family(const ConfigReader& config) {
  const auto type = config.get<std::string>("model_type", "bert");  // The first BERTs do not say.
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    if (family.model_type == type) return family;
    known.push_back(family.model_type);
  }
  config.refuse("model_type", fmt::format("one of {}", fmt::join(known, ", ")));
}

}  // namespace octavo
