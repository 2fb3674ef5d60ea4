// A Trainer's weights and the Update's state, on their way to the devices and back.
#include "step/trainer.h"

namespace octavo {
namespace {

// A checkpoint's tensor LIST/WEIGHT lacks the word table's spare rows.
Dims stored_dims(const WeightSpec& spec, const UsedRows& rows) {
  return spec.is_word_table() ? Dims{rows.used(), spec.dims[1]} : spec.dims;
}

}  // namespace

Trainer::Source Trainer::source(const std::optional<Restart>& from, const std::string& list) const {
  return [this, &from, list](const Parameter& weight) {
    session_.events().beat();
    const Shape shape = weight.shape(DType::kF32);
    if (from) {
      return joined(shape,
                    {{from->read(list + "/" + weight.name, stored_dims(weight, layout_.rows()))}});
    }
    const bool holds_weights = list == "weights" || list == programs_.update().model_list();
    return holds_weights ? read_weight(weight, layout_.rows(), job_.initial) : Array::zeros(shape);
  };
}

void Trainer::upload_state(const std::optional<Restart>& from) {
  session_.events().begin(Phase::kUploading);
  const Devices& devices = session_.devices();
  const Sharding& sharding = programs_.sharding();
  for (const auto& [name, weight] : programs_.parameters()) {
    if (!weight.rule.is_frozen) continue;
    held_["frozen/" + name] = session_.upload_weight(weight, layout_.rows(), job_.initial);
  }
  for (const std::string& list : programs_.update().lists()) {
    for (const Block& block : sharding.blocks()) {
      held_[list + "/" + block.name()] =
          devices.upload(sharding.share_out(block, source(from, list)));
    }
  }
  held_["bad_step"] = devices.upload(Array::scalar<int32_t>(0));
  for (const auto& [group, array] : programs_.update().counter_arrays(first_counters_)) {
    held_[group] = devices.upload(array);
  }
}

// What a step keeps beside the state.
void Trainer::upload_scratch(const std::optional<Restart>& from) {
  session_.events().begin(Phase::kUploading);
  const Devices& devices = session_.devices();
  const Source read = source(from, "weights");
  if (layout_.accumulates()) {
    for (const auto& [name, shape] :
         concat({programs_.sum_shapes(), programs_.perturbed_shapes()})) {
      held_[name] = devices.upload(Array::zeros(shape));
    }
    for (const auto& [name, shape] : programs_.copy_shapes().under("copies/")) {
      held_["copies/" + name] =
          devices.upload(narrowed(read(programs_.parameters()[name]), shape.type));
    }
    return;
  }
  const Named<Shape> rounded = programs_.rounded_shapes();
  for (const Block& block : programs_.sharding().blocks()) {
    const std::string name = "rounded/" + block.name();
    if (!rounded.contains(name)) continue;
    std::vector<Array> shares = programs_.sharding().share_out(block, read);
    for (Array& share : shares) share = narrowed(share, rounded[name].type);
    held_[name] = devices.upload(shares);
  }
}

Counters Trainer::counters() const {
  return programs_.update().counters(
      first_counters_, [&](const std::string& group) { return held_.at(group).download(); });
}

std::vector<Array> Trainer::shares(const std::string& array) const {
  const Buffer& buffer = held_.at(array);
  if (buffer.shape().dims.size() < 2) return {buffer.download()};  // It is whole on each.
  if (session_.hardware().sums_on_hosts) return buffer.download_each();
  return session_.hosts().gather_state(array, buffer);
}

std::function<Array(const std::string&)> Trainer::downloader(const std::string& list) const {
  return programs_.sharding().collector([this, list](const Block& block) {
    std::vector<Array> all = shares(list + "/" + block.name());
    for (const Array& share : all) {
      if (!all_finite(share.values<float>())) {
        report_divergence(job_, "a weight", steps_, session_.hardware().target.precision);
      }
    }
    session_.events().beat();
    return all;
  });
}

TensorStream Trainer::snapshot() const {
  TensorStream stream;
  std::vector<std::function<Array()>> readers;
  for (const std::string& list : programs_.update().lists()) {
    const auto download =
        std::make_shared<std::function<Array(const std::string&)>>(downloader(list));
    for (const Block& block : programs_.sharding().blocks()) {
      for (const Parameter& weight : block.weights) {
        const Dims dims = stored_dims(weight, layout_.rows());
        stream.list.push_back({list + "/" + weight.name, dims});
        readers.emplace_back([=, name = weight.name] { return (*download)(name).part(0, dims); });
      }
    }
  }
  stream.produce = [readers](size_t index, const PieceWriter& write) { write(readers[index]()); };
  return stream;
}

WeightValues Trainer::weights() const {
  return [this, download = downloader(programs_.update().model_list())](const std::string& name,
                                                                        const PieceWriter& write) {
    const Parameter& weight = programs_.parameters()[name];
    if (weight.rule.is_frozen) return job_.initial(name, write);
    const Array trained = download(name);
    if (!weight.is_word_table()) return write(trained);
    const Counters now = counters();
    const auto decay = static_cast<float>(decay_ != 0 ? decay_ / missed_decay(now) : 0);
    job_.initial(name,
                 layout_.rows().restorer(trained, averaged_decay(now).value_or(decay), write));
  };
}

Named<Buffer> Trainer::weights_for(const UsedRows& rows) const {
  const WeightValues current = weights();
  Named<Buffer> buffers;
  for (const auto& [name, weight] : programs_.parameters()) {
    const auto at_hand = held_.find(programs_.readable(weight, programs_.update().model_list()));
    const bool serves = at_hand != held_.end() && !weight.is_word_table();
    buffers.add(name, serves ? at_hand->second : session_.upload_weight(weight, rows, current));
  }
  return buffers;
}

}  // namespace octavo
