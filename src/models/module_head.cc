#include "models/module_head.h"

#include "base/hash.h"
#include "graph/autodiff.h"
#include "graph/portable.h"
#include "models/model.h"

namespace octavo {
namespace {

constexpr int kModuleVersion = 1;

Dims stored_shape(const Json& json) {
  Dims dims;
  for (const Json& size : json) {
    if (!size.is_number_integer() || size < 1 || size > 1 << 24) {
      throw Damage("a weight has the size {}", to_line(size));
    }
    dims.push_back(size);
  }
  if (dims.empty() || dims.size() > 2) throw Damage("a weight has {} axes", dims.size());
  return dims;
}

ModuleHead::Ending read_ending(const Json& name) {
  using Ending = ModuleHead::Ending;
  if (name.is_null()) return Ending::kNone;
  if (name == "sigmoid") return Ending::kSigmoid;
  if (name == "softmax") return Ending::kSoftmax;
  if (name == "inside") return Ending::kInside;
  throw Damage("the ending {} is unknown", to_line(name));
}

// The packed tokens of a micro-batch, as a row of `length` places for each slot.
class Unpacked {
 public:
  Unpacked(const Batch& batch, int64_t length) : length_(length) {
    const Tensor is_member = batch.membership();
    const Tensor counts = row_sum(convert(is_member, DType::kF32));
    const Tensor starts = unsqueeze(iota(DType::kI32, is_member.dim(0)) * length, -1);
    is_empty_ = equal(counts, 0);
    lengths_ = select(is_empty_, static_cast<double>(length), counts);
    has_token_ = unsqueeze(less(iota(DType::kF32, length), counts), -1);
    tokens_ = unsqueeze(batch.first_tokens, -1) + iota(DType::kI32, length);
    is_real_ = less(-1, reshape(batch.examples, {-1, 1}));
    places_ = sum(select(is_member, starts, 0), {0}) + reshape(batch.positions, {-1});
  }

  // [slots, 1]. An empty slot has filler in every place.
  const Tensor& lengths() const { return lengths_; }

  // [rows, length, width] -> [slots, length, width]. A token has one place, so the gradient is a
  // gather too.
  Tensor all(const Tensor& x) const {
    const int64_t width = x.dim(-1);
    const Tensor rows = reshape(x, {-1, width});
    const Tensor gathered = with_rule(
        {take_rows(rows, tokens_)}, {rows, places_, is_real_}, [](auto& in, auto&, auto& dy) {
          return Tensors{select(in[2], take_rows(reshape(dy[0], {-1, in[0].dim(1)}), in[1]), 0)};
        })[0];
    return select(has_token_, gathered, filler({length_, width}));
  }

  // [slots, width]
  Tensor only_real(const Tensor& firsts) const {
    return select(is_empty_, filler({firsts.dim(1)}), firsts);
  }

 private:
  int64_t length_;
  Tensor is_empty_, lengths_;  // Of each slot.
  Tensor has_token_, tokens_;  // Of each place.
  Tensor is_real_, places_;    // Of each token.
};

}  // namespace

ModuleHead::ModuleHead(const Json& file, const ModelConfig& config) try
    : file_(std::make_shared<Json>(file)) {
  if (file.at("format") != "octavo-module") throw Damage("it is of another format");
  if (file.at("version") != kModuleVersion) throw Damage("a newer Octavo may have written it");
  name_ = file.at("name");
  file.at("notes").get_to(notes_);
  outputs_ = stored_shape(Json::array({file.at("outputs")}))[0];
  passes_types_ = file.at("passes_types");
  const Json& endings = file.at("endings");
  endings_ = {read_ending(endings.at("evaluation")), read_ending(endings.at("training"))};

  const std::string root = fmt::format("{}.", config.family->names.root);
  for (const Json& name : file.at("frozen")) frozen_.insert(root + name.get<std::string>());
  for (const Json& weight : file.at("weights")) {
    const std::string own = weight.at("name");
    const bool is_pooler = weight.at("in_encoder");
    const std::string name = (is_pooler ? root : "custom_head.") + own;
    weights_.push_back({name, stored_shape(weight.at("shape")), WeightSpec::Role::kMatrix});
    if ((is_pooler && !own.starts_with("pooler.")) ||
        !decays_.emplace(name, weight.at("decays")).second) {
      throw Damage("the weight {} cannot be", quote(own));
    }
    if (weight.at("frozen")) frozen_.insert(name);
  }
  training_ = TracedGraph(file.at("training"));
  evaluation_ = TracedGraph(file.at("evaluation"));
  check_graph(training_, config);
  check_graph(evaluation_, config);
} catch (const Json::exception& error) {
  throw Damage("{}", error.what());
}

// It is traced once, on a small batch.
void ModuleHead::check_graph(const TracedGraph& graph, const ModelConfig& config) {
  const PackShape shape{.length = TracedGraph::kLeastLength, .slots = 3};
  const Named<Shape> fields = field_shapes(token_fields(), shape);
  const Batch batch{fields.naming(placeholders(fields.values()))};
  Tensors weights;
  for (const WeightSpec& spec : weights_) weights.push_back(placeholder(spec.shape(DType::kF32)));
  const Tensors states(config.layers.size() + 2,
                       placeholder({DType::kF32, {1, shape.length, config.width}}));
  (*this)(weights, states, batch, shape.length, Noise(placeholder({DType::kU32, {shape.slots}})),
          &graph == &training_);

  for (const int64_t layer : concat({graph.inputs("states"), graph.inputs("first")})) {
    reads_between_ = reads_between_ || layer + 1 < std::ssize(states);
  }
  reads_first_alone_ = reads_first_alone_ && !reads_between_ && graph.inputs("states").empty();
}

std::string ModuleHead::hash() const {
  Json decisive = *file_;
  decisive.erase("name");
  decisive.erase("notes");
  return Hash().add(to_line(decisive)).hex();
}

WeightRule ModuleHead::rule_of(const WeightSpec& spec, WeightRule usual) const {
  usual.is_frozen = usual.is_frozen || frozen_.contains(spec.name);
  if (decays_.contains(spec.name)) usual.decays = decays_.at(spec.name);
  return usual;
}

Tensors ModuleHead::take(const Weights& weights) const {
  Tensors taken;
  for (const WeightSpec& spec : weights_) {
    taken.push_back(weights.get(spec.name, spec.dims, spec.role));
  }
  return taken;
}

Tensor ModuleHead::operator()(const Tensors& weights, const Tensors& states, const Batch& batch,
                              int64_t longest, const Noise& slots, bool is_training) const {
  const int64_t examples = batch.first_tokens.dim(0);
  // A portable graph's sizes must grow smoothly with the length.
  const int64_t length = is_portable() ? longest + TracedGraph::kLeastLength
                                       : std::max(TracedGraph::kLeastLength, bucket(longest, 8));
  const Unpacked texts(batch, length);
  const auto input = [&](const std::string& name, int64_t index) {
    if (name == "weight") return widen(weights.at(index));
    if (name == "length") return texts.lengths();
    if (name == "types") {
      const Tensor members = convert(batch.membership(), DType::kF32);
      const Tensor seconds =
          einsum("st,tk->sk", members, reshape(convert(batch.types, DType::kF32), {-1, 1}));
      return convert(less(texts.lengths() - seconds - 1, iota(DType::kF32, length)), DType::kF32);
    }
    const Tensor x = widen(states.at(index));
    if (name == "states") return texts.all(x);
    if (name != "first") throw Damage("there is no input {}", quote(name));
    return texts.only_real(x.rank() == 2 ? x : pick(x, batch.first_tokens));
  };
  Tensor result = (is_training ? training_ : evaluation_)({examples, length, input, slots});
  if (result.dims() != Dims{examples, outputs_}) {
    throw Damage("it does not give {} outputs", outputs_);
  }
  return result;
}

}  // namespace octavo
