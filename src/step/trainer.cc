#include "step/trainer.h"

#include <cmath>
#include <set>
#include <utility>

#include "models/model.h"
#include "step/step_compilation.h"

namespace octavo {

namespace {

// A checkpoint names each tensor by its list and its weight.
constexpr std::pair<const char*, Buffers State<Buffer>::*> kParts[] = {
    {"weights", &State<Buffer>::weights},
    {"means", &State<Buffer>::means},
    {"squares", &State<Buffer>::squares}};

const Buffers& list_named(const State<Buffer>& state, const std::string& name) {
  for (const auto& [part, list] : kParts) {
    if (part == name) return state.*list;
  }
  throw Error("the optimiser's state has no list of {}", name);
}

std::string tensor_name(std::string_view part, const WeightSpec& spec) {
  return fmt::format("{}/{}", part, spec.name);
}

// Without the word table's spare rows.
Dims stored_dims(const WeightSpec& spec, const UsedRows& rows) {
  return spec.is_word_table() ? Dims{rows.used(), spec.dims[1]} : spec.dims;
}

std::string rows_in_words(const Dataset& data, const std::vector<int32_t>& examples) {
  constexpr size_t kMostShown = 256;
  std::map<uint32_t, std::set<uint32_t>> by_file;
  for (const int32_t example : std::span(examples).first(std::min(examples.size(), kMostShown))) {
    const Place place = data.places[data.row_of(example)];
    by_file[place.file].insert(place.number);
  }
  std::vector<std::string> parts;
  for (const auto& [file, lines] : by_file) {
    parts.push_back(fmt::format("{}, {}{} {}", data.files[file].path.string(),
                                data.files[file].unit, lines.size() > 1 ? "s" : "",
                                fmt::join(lines, ", ")));
  }
  if (examples.size() > kMostShown)
    parts.push_back(fmt::format("{} more", examples.size() - kMostShown));
  return fmt::format("that step has {}", fmt::join(parts, " and "));
}

}  // namespace

Trainer::Trainer(Engine& engine, Job& job, Strategy strategy, const std::optional<Restart>& from)
    : engine_(engine),
      job_(job),
      specs_(weight_specs(job.config)),
      strategy_(std::move(strategy)),
      sharding_(strategy_.programs().sharding()),
      feed_(job, strategy_) {
  if (!strategy_.hardware().holds(strategy_.state_bytes())) {
    throw InputError("{}", strategy_.shortage(std::nullopt));
  }
  StepCompilation compilation(engine, strategy_);
  job.load_weights(engine.events());
  upload_state(from);
  CompiledStep<Executable> step = compilation.finish();
  if (!step.fits) throw InputError("{}", strategy_.shortage(step.bytes));
  programs_ = std::move(step.programs);
  device_bytes_ = *step.bytes;
  if (strategy_.accumulates()) upload_sums(from);
  if (from) {
    steps_ = from->step;
    decay_ = from->unused_rows_scale;
  }
}

Trainer::Source Trainer::source(const std::optional<Restart>& from, const std::string& part) const {
  return [this, &from, part](size_t i) {
    engine_.events().beat();
    const WeightSpec& spec = sharding_.specs()[i];
    const Shape shape = spec.shape(DType::kF32);
    if (from) {
      return joined(shape,
                    {{from->read(tensor_name(part, spec), stored_dims(spec, strategy_.rows()))}});
    }
    if (part != "weights") return Array::zeros(shape);
    return read_weight(spec, frozen_.size() + i, strategy_.rows(), job_.initial);
  };
}

void Trainer::upload_state(const std::optional<Restart>& from) {
  engine_.events().begin("putting the weights on the devices", Wait::kDevices);
  const Devices& devices = engine_.devices();
  for (size_t i = 0; i < specs_.size() - sharding_.specs().size(); ++i) {
    frozen_.push_back(engine_.upload_weight(specs_[i], i, strategy_.rows(), job_.initial));
  }
  for (const auto& [part, list] : kParts) {
    for (const Block& block : sharding_.blocks()) {
      (state_.*list).push_back(devices.upload(sharding_.share_out(block, source(from, part))));
    }
  }
  state_.bad_step = devices.upload(Array::scalar<int32_t>(0));
}

void Trainer::upload_sums(const std::optional<Restart>& from) {
  engine_.events().begin("putting the weights on the devices", Wait::kDevices);
  const Devices& devices = engine_.devices();
  for (const Shape& shape : strategy_.programs().sum_shapes()) {
    sums_.push_back(devices.upload(Array::zeros(shape)));
  }
  const Source weight = source(from, "weights");
  for (const Shape& shape : strategy_.programs().copy_shapes()) {
    copies_.push_back(devices.upload(narrowed(weight(copies_.size()), shape.type)));
  }
}

// Only the frozen ones, if the step gathers the others and keeps no copies.
Buffers Trainer::readable_weights() const {
  return concat({frozen_, sharding_.has_copies() ? copies_ : state_.weights});
}

// From the last, which is the loss: a wait for a slower host costs least while little is to be
// sent.
void Trainer::sum_over_hosts() {
  for (size_t i = sums_.size(); i-- > 0;) sums_[i] = engine_.devices().sum_over_hosts(sums_[i]);
}

Step Trainer::step(std::optional<double> learning_rate) {
  const Devices& devices = engine_.devices();
  Step step{feed_(++steps_)};
  if (learning_rate) step.update.learning_rate = *learning_rate;
  const Buffer update = devices.upload(step.update.inputs());
  Buffers batches;
  for (const std::vector<Array>& batch : step.batches) batches.push_back(devices.upload(batch));

  // Devices that have finished the last step stand idle until the first launch of this one is over.
  bool are_idle = state_.bad_step.is_ready();
  const auto launch = [&](const Executable& program, const Buffers& inputs) {
    Buffers outputs = program(inputs);
    if (std::exchange(are_idle, false)) step.host_wait_seconds = since_launch_.seconds();
    return outputs;
  };
  Buffers work = concat({frozen_, batches});
  if (strategy_.accumulates()) {
    for (const Buffer& batch : batches) {
      sums_ = launch(programs_[0], concat({sums_, readable_weights(), {batch}}));
    }
    if (engine_.hardware().sums_on_hosts) sum_over_hosts();
    work = concat({sums_, copies_});
  }
  Reader results(launch(programs_.back(), concat({state_.flat(), work, {update}})));
  state_ = State<Buffer>::read(results, state_.weights.size());
  sums_ = results.take(sums_.size());
  copies_ = results.take(copies_.size());
  step.report = results.one();
  since_launch_ = {};  // Only now, since to let go of a donated array may wait for the step.
  if (frozen_.empty()) decay_ *= step.update.decay(strategy_.objective().rules[0]);
  return step;
}

StepReport Trainer::finish(const Step& step) const {
  const Array values = step.report.download();
  const StepReport report{values.values<float>()[0], values.values<float>()[1]};
  if (std::isfinite(report.loss) && std::isfinite(report.grad_norm)) return report;
  report_divergence(job_, std::isfinite(report.loss) ? "the gradient" : "the loss",
                    step.update.step, rows_in_words(job_.train.data, step.examples));
}

std::vector<Array> Trainer::shares(const std::string& part, size_t block) const {
  const Buffer& buffer = list_named(state_, part).at(block);
  if (!sharding_.blocks()[block].is_matrix()) return {buffer.download()};
  if (engine_.hardware().sums_on_hosts) return buffer.download_each();
  std::vector<Array> all;
  engine_.crew().order({"shares", part, block},
                       [&] { all = engine_.crew().gather(buffer.download_each()); });
  return all;
}

std::function<Array(size_t)> Trainer::downloader(const std::string& part) const {
  return sharding_.collector([this, part](size_t block) {
    std::vector<Array> all = shares(part, block);
    for (const Array& share : all) {
      if (!all_finite(share.values<float>())) report_divergence(job_, "a weight", steps_);
    }
    engine_.events().beat();
    return all;
  });
}

TensorStream Trainer::snapshot() const {
  TensorStream stream;
  std::vector<std::function<Array()>> readers;
  for (const auto& [part, list] : kParts) {
    const auto download = std::make_shared<Source>(downloader(part));
    for (const Block& block : sharding_.blocks()) {
      for (const size_t i : block.weights) {
        const WeightSpec& spec = sharding_.specs()[i];
        const Dims dims = stored_dims(spec, strategy_.rows());
        stream.list.push_back({tensor_name(part, spec), dims});
        readers.emplace_back([=] { return (*download)(i).part(0, dims); });
      }
    }
  }
  stream.produce = [readers](size_t index, const PieceWriter& write) { write(readers[index]()); };
  return stream;
}

WeightValues Trainer::weights() const {
  return [this, download = downloader("weights")](size_t index, const PieceWriter& write) {
    if (index < frozen_.size()) return job_.initial(index, write);
    const Array trained = download(index - frozen_.size());
    if (!specs_[index].is_word_table()) return write(trained);
    job_.initial(index, strategy_.rows().restorer(trained, static_cast<float>(decay_), write));
  };
}

Buffers Trainer::weights_for(const UsedRows& rows) const {
  const WeightValues current = this->weights();
  Buffers weights = readable_weights();
  const size_t at_hand = weights.size();
  weights.resize(specs_.size());
  for (size_t i = 0; i < specs_.size(); ++i) {
    if (i < at_hand && !specs_[i].is_word_table()) continue;
    weights[i] = engine_.upload_weight(specs_[i], i, rows, current);
  }
  return weights;
}

void report_divergence(const Job& job, std::string_view what, int64_t step,
                       const std::string& where) {
  throw Diverged(
      "{} is not finite at step {}, so training has diverged\n{}"
      "pass a --learning-rate below {}{}, or a longer --warmup, with --overwrite or another --out",
      what, step, where.empty() ? "" : where + "\n", job.schedule.peak,
      job.rate_devices ? " without --scale-learning-rate" : "");
}

}  // namespace octavo
