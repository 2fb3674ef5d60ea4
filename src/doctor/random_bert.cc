#include "doctor/random_bert.h"

#include "hub/safetensors.h"
#include "models/model.h"

namespace octavo {

void write_random_bert(const fs::path& folder, Json config, const Names& words) {
  const Names vocabulary = concat({{"[PAD]", "[UNK]", "[CLS]", "[SEP]"}, words});
  config["vocab_size"] = vocabulary.size();
  write_json(folder / "config.json", config);
  write_file(folder / "vocab.txt", fmt::format("{}\n", fmt::join(vocabulary, "\n")));

  std::vector<NamedDims> tensors;
  for (const WeightSpec& spec : weight_specs(parse_config(config, "random"))) {
    if (spec.name.starts_with("bert.")) tensors.push_back({spec.name, spec.dims});
  }
  write_safetensors(folder / "model.safetensors", tensors, [&](size_t i, const PieceWriter& write) {
    Random random(i);
    std::vector<float> values(element_count(tensors[i].dims),
                              tensors[i].name.ends_with("Norm.weight") ? 1 : 0);
    for (float& value : values) value += 0.1F * static_cast<float>(random.normal());
    write({tensors[i].dims, values});
  });
}

}  // namespace octavo
