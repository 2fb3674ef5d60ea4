// Damage of the kinds that `make fuzz` looks for.
#include "base/hash.h"
#include "run/checkpoint.h"
#include "support.h"
#include "text/tokenizer_files.h"

namespace octavo::test {
namespace {

using namespace std::string_literals;

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::string deep_list() { return repeated("[", 200'000) + repeated("]", 200'000); }

// `object` with those of `members` in place of its own. It is text, so that any depth will do.
std::string overridden(std::string_view object, std::string_view members) {
  if (members.empty()) return std::string(object);
  return fmt::format("{},{}}}", object.substr(0, object.size() - 1), members);
}

std::string eight_bytes(int64_t number) { return {reinterpret_cast<char*>(&number), 8}; }

std::string safetensors_of(const std::string& header) {
  return eight_bytes(std::ssize(header)) + header;
}

// PyTorch's stream, with one tensor "t" of floats. Its shape and strides are pickle instructions.
std::string torch_stream_of(const std::string& key, const std::string& shape,
                            const std::string& strides, const std::vector<float>& values) {
  const std::string name = "X" + eight_bytes(std::ssize(key)).substr(0, 4) + key;
  return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N."
         "}U\1tctorch._utils\n_rebuild_tensor_v2\n((Nctorch\nFloatStorage\n" +
         name + "tQK\0("s + shape + "t(" + strides + "ttRs.(" + name + "t." +
         eight_bytes(std::ssize(values)) +
         std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size());
}

class DamagedWeights : public testing::Test {
 protected:
  StoredTensors open(const std::string& name, std::string_view bytes) const {
    return StoredTensors({folder_.write(name, bytes)});
  }

  TemporaryFolder folder_;
};

TEST_F(DamagedWeights, ADeepHeader) {
  const std::string file = safetensors_of(R"({"__metadata__":)" + deep_list() + "}");
  EXPECT_THAT([&] { open("a.safetensors", file); },
              fails_with("a.safetensors is damaged: its header is nested too deeply"));
}

TEST_F(DamagedWeights, AMissingTensor) {
  const StoredTensors tensors = open("a.safetensors", safetensors_of("{}"));
  EXPECT_THAT([&] { tensors.read("t"); }, fails_with(R"(a.safetensors has no tensor "t")"));
  EXPECT_THAT([&] { tensors.dims("t"); }, fails_with(R"(a.safetensors has no tensor "t")"));
}

TEST_F(DamagedWeights, AStorageWithALongName) {
  EXPECT_THAT([&] { open("a.bin", torch_stream_of(repeated("k", 1001), "", "", {1})); },
              fails_with("a.bin is damaged: its pickle is not a list of tensors"));
}

// 20 axes of 2, each with the stride 2^18. With the gaps, that would be 500 GB to read.
TEST_F(DamagedWeights, AViewThatOverlapsItselfIsReadWithoutItsGaps) {
  constexpr int kAxes = 20, kStride = 1 << 18;
  std::vector<float> values(kAxes * kStride + 1);
  for (int i = 0; i <= kAxes; ++i) values[i * kStride] = static_cast<float>(i);
  const std::string file =
      torch_stream_of("k", repeated("K\2", kAxes), repeated("J\0\0\4\0"s, kAxes), values);
  const Array tensor = open("a.bin", file).read("t");
  for (const unsigned i : {0U, 1U, 0x5a5a5U, 0xfffffU}) {
    EXPECT_EQ(tensor.values<float>()[i], std::popcount(i));
  }
}

class DamagedTokenizer : public testing::Test {
 protected:
  using Contents = std::map<std::string, std::string>;

  // A sound tokenizer.json, but for `members`.
  static Contents whole(std::string_view members) {
    constexpr std::string_view kSound =
        R"({"post_processor": {"type": "BertProcessing", "cls": ["a", 0], "sep": ["a", 0]})";
    const std::string model =
        members.starts_with(R"("model")") ? "" : R"(,"model": {"vocab": {"a": 0}, "merges": []})";
    return {{"tokenizer.json", overridden(std::string(kSound) + model + "}", members)}};
  }
  static Contents bert_with(const std::string& name, const std::string& content) {
    return {{"vocab.txt", "[CLS]\n[SEP]\n[UNK]\n"}, {name, content}};
  }
  static Contents with_template(const std::string& item, const std::string& ids) {
    return whole(R"("post_processor": {"type": "TemplateProcessing", "single": [)" + item +
                 R"(], "special_tokens": {"s": {"ids": [)" + ids + "]}}}");
  }
  // In its trie, "b" leads to the first replacement. Both are in base64.
  static std::string character_map(const std::string& replacements) {
    return R"({"type": "Precompiled", "precompiled_charsmap": ")"
           "FAAAAACAAQAAAAAAYgUAAAAAAIAAAAAA" +
           replacements + "\"}";
  }

  Tokens split(const Contents& contents, std::string_view text = "b") const {
    TokenizerFiles files;
    for (const auto& [name, content] : contents) files[name] = folder_.write(name, content);
    return load_tokenizer(files).split(text);
  }
  void expect_refusal(const Contents& contents, const std::string& message) const {
    EXPECT_THAT([&] { split(contents); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(message)));
  }

  TemporaryFolder folder_;
};

TEST_F(DamagedTokenizer, DeepFiles) {
  expect_refusal(whole(R"("normalizer": )" + deep_list()), "tokenizer.json is nested too deeply");
  for (const std::string name :
       {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}) {
    expect_refusal(bert_with(name, R"({"cls_token": )" + deep_list() + "}"),
                   "are damaged: " + name + " is nested too deeply");
    expect_refusal(bert_with(name, "[]"), "are damaged: " + name + " is not a JSON object");
  }
  const std::string config = R"({"added_tokens_decoder": {")" + deep_list() + R"(": {}}})";
  expect_refusal(bert_with("tokenizer_config.json", config), "are damaged");
}

TEST_F(DamagedTokenizer, ImpossibleIds) {
  for (const std::string id : {"-2", "0.5", "1e+99", "2147483648"}) {
    for (const Contents& contents : {
             whole(R"("model": {"merges": [], "vocab": {"a": )" + id + "}}"),
             whole(R"("model": {"vocab": [["a", 0]], "unk_id": )" + id + "}"),
             whole(R"("added_tokens": [{"content": "c", "id": )" + id + "}]"),
             whole(R"("post_processor": {"type": "BertProcessing", "sep": [0, 0], "cls": [0, )" +
                   id + "]}"),
             with_template(R"({"SpecialToken": {"id": "s", "type_id": 0}})", id),
             with_template(R"({"SpecialToken": {"id": "s", "type_id": )" + id + "}}", "0"),
             bert_with("added_tokens.json", R"({"c": )" + id + "}"),
             bert_with("tokenizer_config.json",
                       R"({"added_tokens_decoder": {")" + id + R"(": {"content": "c"}}})"),
             Contents{{"vocab.json", R"({"a": )" + id + "}"}, {"merges.txt", ""}},
         }) {
      expect_refusal(contents, "are damaged: \"" + id + "\" is not a possible id");
    }
  }
}

TEST_F(DamagedTokenizer, AnImpossibleLengthOfWords) {
  expect_refusal(whole(R"("model": {"vocab": {"a": 0}, "unk_token": "a",
                          "continuing_subword_prefix": "", "max_input_chars_per_word": 1e99})"),
                 "are damaged: a word's length is not a count");
}

TEST_F(DamagedTokenizer, APieceWithoutAScore) {
  expect_refusal(whole(R"("model": {"unk_id": 0, "vocab": [["a", 0]], "vocab": {"b": 9}})"),
                 "are damaged: a piece has no score");
}

TEST_F(DamagedTokenizer, EmptyObjects) {
  const std::string message = "are damaged: {} stands where a value is needed";
  expect_refusal(whole(R"("normalizer": {"type": "Replace", "pattern": {}})"), message);
  expect_refusal(with_template("{}", "0"), message);
}

TEST_F(DamagedTokenizer, PiecesThatShareAnIdAreMergedWithinTheWord) {
  const Contents contents = whole(R"("model": {"vocab": {"a": 0, "b": 1, "ab": 0, "bb": 1},
                                               "merges": ["b b", "a b"]})");
  EXPECT_THAT(split(contents, "abb"), testing::ElementsAre(Token{0, 0, 3}));
}

TEST_F(DamagedTokenizer, ReplacementsThatAreNotShortTexts) {
  const auto with = [](const std::string& base64) {
    return whole(R"("normalizer": )" + character_map(base64));
  };
  EXPECT_THAT(split(with("YQAA")), testing::ElementsAre(Token{0, 0, 1}));
  expect_refusal(with("/wAA"), "character map is damaged");
  expect_refusal(with(repeated("YWFh", 100)), "character map is damaged");
}

TEST_F(DamagedTokenizer, StepsThatMultiplyAText) {
  const std::string bytes = R"({"type": "ByteLevel", "add_prefix_space": true})";
  expect_refusal(whole(R"("pre_tokenizer": {"type": "Sequence", "pretokenizers": [)" +
                       repeated(bytes + ",", 39) + bytes + "]}"),
                 R"(sequence is "40 steps", which Octavo does not support)");
  const std::string map = character_map("YmJi");
  expect_refusal(
      whole(R"("normalizer": {"type": "Sequence", "normalizers": [)" + map + "," + map + "]}"),
      "more than one character map");
  expect_refusal(
      with_template(R"({"SpecialToken": {"id": "s", "type_id": 0}})", repeated("0,", 64) + "0"),
      "a template with too many tokens");
}

class DamagedCheckpoint : public testing::Test {
 protected:
  // A sound state.json, but for `members` of its state.
  static std::string state_with(std::string_view members) {
    constexpr std::string_view kSound = R"({"step": 1, "examples": 1, "unused_rows_scale": 1,
        "evaluated": 1, "stale": 0, "kept": [{"step": 1, "scores": null, "thresholds": []}]})";
    return R"({"version": 1, "run": {}, "state": )" + overridden(kSound, members) + "}";
  }

  // With checksums that match.
  void write(int step, const std::string& state) const {
    const std::string folder = fmt::format("checkpoints/step-{}/", step);
    const std::string tensors = safetensors_of("{}");
    fs::create_directories(run_.path() / folder);
    run_.write(folder + "state.json", state);
    run_.write(folder + "state.safetensors", tensors);
    run_.write(folder + "checksums",
               fmt::format("{}  state.json\n{}  state.safetensors\n", Hash().add(state).hex(),
                           Hash().add(tensors).hex()));
  }

  TemporaryFolder run_;
  Checkpoints checkpoints_{run_.path()};
};

TEST_F(DamagedCheckpoint, TheOneBeforeIsUsedIfTheStateIsNotOne) {
  const std::pair<std::string, std::string> cases[] = {
      {"{", "state.json gives no version"},
      {"{}", "state.json gives no version"},
      {state_with(R"("kept": )" + deep_list()), "state.json gives no version"},
      {overridden(state_with(""), R"("version": "1")"), "state.json gives no version"},
      {overridden(state_with(""), R"("run": 7)"), "state.json has no record of the run"},
      {overridden(state_with(""), R"("state": {})"), "key 'step' not found"},
      {state_with(R"("unused_rows_scale": null)"), "type must be number"},
      {state_with(R"("step": 1e99)"), R"("step" is not a count)"},
      {state_with(R"("examples": -1)"), R"("examples" is not a count)"},
      {state_with(R"("stale": 9223372036854775807)"), R"("stale" is not a count)"},
      {state_with(R"("kept": [{"step": 1, "scores": []}])"), R"("scores" is not an object)"}};
  write(1, state_with(""));
  for (const auto& [state, cause] : cases) {
    write(2, state);
    std::string notes;
    Events events;
    events.observe(as_json([&](const Json& event) { notes += event.value("text", ""); }));
    EXPECT_EQ(checkpoints_.load(events).value().folder.filename(), "step-1");
    EXPECT_THAT(notes, testing::HasSubstr("step-2 is damaged: "));
    EXPECT_THAT(notes, testing::HasSubstr(cause));
    EXPECT_THAT(checkpoints_.kept_steps(), testing::ElementsAre(1));
    EXPECT_EQ(checkpoints_.record(), Json::object());
  }
}

TEST_F(DamagedCheckpoint, ANewerVersionIsNotDamage) {
  write(1, R"({"version": 3})");
  EXPECT_THAT([&] { checkpoints_.load(Events()); }, fails_with("has version 3 of the format"));
}

TEST(DamagedScores, ACountThatIsNoWholeNumberIsZero) {
  const Scores scores =
      Json::parse(R"({"count": 1e99, "classes": {"a": {}}, "confusion": [[1e99]]})");
  EXPECT_EQ(scores.count, 0);
  EXPECT_EQ(Json(scores).at("confusion").dump(), "[[0]]");
}

TEST_F(DamagedCheckpoint, AScoreThatIsNoNumberRanksLast) {
  for (const std::string scores : {"{}", R"({"loss": null})", R"({"loss": 1, "f1": "x"})"}) {
    write(1, state_with(R"("kept": [{"step": 1, "thresholds": [], "scores": )" + scores + "}]"));
    RunState state = checkpoints_.load(Events()).value().state;
    EXPECT_EQ(
        state.admit({.step = 2, .scores = Scores{{1, {{"loss", 9}, {"f1", 0}}}}}, {{"f1"}}, 2), 0U);
  }
}

}  // namespace
}  // namespace octavo::test
