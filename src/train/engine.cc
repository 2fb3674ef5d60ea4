#include "train/engine.h"

#include "models/model.h"

namespace octavo {

Engine::Engine(const CommonOptions& options, const Events& events) : events_(events) {
  events_.begin("opening the devices");
  devices_ = std::make_shared<Devices>(options.devices);
  Json found = describe(hardware());
  found["cores"] = core_count();
  events_.emit("devices", found);
}

Executable Engine::finish(Compilation<Executable>& compilation) {
  const Stopwatch watch;
  Executable executable = compilation.finish();
  if (!executable.was_cached()) {
    ++compiles_;
    compile_wait_seconds_ += watch.seconds();
  }
  return executable;
}

Buffer Engine::upload_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                             const WeightValues& values) const {
  const DType type = spec.shape(hardware().target.precision).type;
  events_.beat();
  return devices_->upload(narrowed(read_weight(spec, index, rows, values), type));
}

Buffers Engine::upload_weights(const ModelConfig& config, const UsedRows& rows,
                               const WeightValues& values) const {
  Buffers buffers;
  for (const WeightSpec& spec : weight_specs(config)) {
    buffers.push_back(upload_weight(spec, buffers.size(), rows, values));
  }
  return buffers;
}

Array read_weight(const WeightSpec& spec, size_t index, const UsedRows& rows,
                  const WeightValues& values) {
  if (spec.is_word_table()) {
    return rows.cut([&](const PieceWriter& write) { values(index, write); });
  }
  Array whole;
  values(index, [&](const Array& piece) { whole = piece; });
  return whole;
}

Json describe(const Hardware& hardware) {
  return {{"platform", hardware.platform},
          {"devices", hardware.target.replicas},
          {"kind", hardware.kind},
          {"kernels", hardware.target.kernels},
          {"precision", hardware.target.precision == DType::kBF16 ? "bf16" : "fp32"}};
}

}  // namespace octavo
