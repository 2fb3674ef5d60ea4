#include "step/programs.h"

#include "graph/autodiff.h"
#include "graph/bundle.h"
#include "graph/collectives.h"
#include "models/model.h"

namespace octavo {
namespace {

// `body` gives new values to the arrays that are `kept`, which then take the old ones' memory. It
// returns the report, if there is one.
WiredProgram trace_wired(const std::string& name, const Named<Shape>& kept,
                         const Named<Shape>& others, const Target& target,
                         const std::function<Named<Tensor>(Named<Tensor>& arrays)>& body) {
  const Named<Shape> inputs = concat({kept, others});
  Wiring wiring{.reads = inputs.names(), .writes = kept.names()};
  Program program =
      trace_program({name, inputs.values(), kept.size()}, target, [&](const Tensors& flat) {
        Named<Tensor> arrays = inputs.naming(flat);
        const Named<Tensor> report = body(arrays);
        Tensors results = TensorReader(arrays.values()).take(kept.size());
        if (report.empty()) return results;
        wiring.writes.emplace_back("report");
        wiring.report = report.names();
        return concat({results, {stack(report.values())}});
      });
  return {std::move(program), std::move(wiring)};
}

Named<Shape> bundled(const std::string& name, const Named<Shape>& parts) {
  return {{name, bundle_shape(parts)}};
}

}  // namespace

Programs::Programs(Parameters parameters, Objective objective, Update update, const Target& target,
                   const Adversary& adversary)
    : parameters_(std::move(parameters)),
      objective_(std::move(objective)),
      update_(std::move(update)),
      target_(target),
      adversary_(adversary),
      sharding_(parameters_, target) {}

// One device's sums for one micro-batch.
Programs::Arrays Programs::gradient(const Arrays& arrays, const Arrays& trained) const {
  Batch batch{unbundle(arrays["batch"], batch_shapes())};
  if (arrays.contains("survey")) batch.fields.add("survey", arrays["survey"]);
  const Weights weights = Weights::bound_to(concat({arrays.under("frozen/"), trained}));
  const Tensor loss = objective_.loss(weights, batch, Noise(batch.fields["key"]));
  Arrays wanted = trained;
  for (const std::string& name : probe_shapes().names()) {
    wanted.add("probes/" + name, arrays["frozen/" + name]);
  }
  Tensors gradients = grad(update_.scaled(loss, arrays), wanted.values());
  // Joined sums keep the terms of all layers until the last is there.
  if (target_.joins_work() && !objective_.recomputes) gradients = join_column_sums(gradients);
  const Arrays all = wanted.naming(gradients);
  return concat({sharding_.join(all).prefixed("sums/"),
                 all.under("probes/").prefixed("probes/"),
                 {{"loss_sum", loss}}});
}

// Moves the state in `arrays` on, and returns the report.
Named<Tensor> Programs::exchange_and_update(Arrays& arrays, const Arrays& sums) const {
  Descent descent{.inputs = unbundle(arrays["update"], update_.input_shapes()), .state = arrays};
  descent.gradients = sharding_.exchange(sums.under("sums/"), sums["loss_sum"]);
  for (const Block& block : sharding_.blocks()) descent.rules.add(block.name(), block.rule());
  descent = update_(std::move(descent));
  arrays = descent.state;
  return descent.report;
}

WiredProgram Programs::train() const {
  const Named<Shape> others = concat({frozen_shapes(), bundled("batch", batch_shapes()),
                                      bundled("update", update_.input_shapes())});
  return trace_wired(
      "train", concat({state_shapes(), rounded_shapes()}), others, target_, [&](Arrays& arrays) {
        const bool rounds = target_.joins_work();
        const Arrays trained = sharding_.gather(arrays.under(rounds ? "rounded/" : "weights/"));
        Named<Tensor> report = exchange_and_update(arrays, gradient(arrays, trained));
        if (rounds) arrays.set(sharding_.round(arrays.under("weights/")).prefixed("rounded/"));
        return report;
      });
}

WiredProgram Programs::accumulate() const {
  Named<Shape> others =
      concat({frozen_shapes(), readable_shapes(/*are_frozen=*/false),
              bundled("batch", batch_shapes()), shapes_in(update_.counter_arrays())});
  if (objective_.survey) others.add("survey", objective_.survey_shape);
  return trace_wired("accumulate", sum_shapes(), others, target_, [&](Arrays& arrays) {
    const Arrays trained = arrays.under(sharding_.has_copies() ? "copies/" : "weights/");
    for (const auto& [name, more] : gradient(arrays, trained)) {
      arrays[name] = arrays[name] + widen(more);
    }
    return Named<Tensor>();
  });
}

WiredProgram Programs::survey() const {
  const Named<Shape> others = concat(
      {frozen_shapes(), readable_shapes(/*are_frozen=*/false), bundled("batch", batch_shapes())});
  return trace_wired(
      "survey", {{"survey", objective_.survey_shape}}, others, target_, [&](Arrays& arrays) {
        const Batch batch{unbundle(arrays["batch"], batch_shapes())};
        const Weights weights = Weights::bound_to(
            concat({arrays.under("frozen/"),
                    arrays.under(sharding_.has_copies() ? "copies/" : "weights/")}));
        arrays["survey"] =
            arrays["survey"] +
            all_reduce({objective_.survey(weights, batch, Noise(batch.fields["key"]))})[0];
        return Named<Tensor>();
      });
}

WiredProgram Programs::perturb() const {
  std::vector<Block> blocks = sharding_.blocks();
  std::erase_if(blocks, [&](const Block& block) { return !adversary_.perturbs(block.weights[0]); });
  Named<Shape> others;
  for (const Block& block : blocks) {
    others.add({{"weights/" + block.name(), block.share}, {"sums/" + block.name(), block.whole}});
  }
  for (const auto& [name, shape] : probe_shapes()) {
    others.add({{"frozen/" + name, parameters_[name].shape(target_.precision)},
                {"probes/" + name, shape}});
  }
  return trace_wired("perturb", perturbed_shapes(), others, target_, [&](Arrays& arrays) {
    const auto move = [&](const std::string& name, const Tensor& weight, const Tensor& gradient) {
      arrays["perturbed/" + readable(parameters_[name])] =
          convert(adversary_.perturbed(weight, gradient), target_.precision);
    };
    for (const Block& block : blocks) {
      // From fp32, since rounding would undo a small move of a weight that is rounded already.
      const Arrays weights = block.parts(all_gather(arrays["weights/" + block.name()]));
      const Arrays gradients = block.parts(all_reduce({arrays["sums/" + block.name()]})[0]);
      for (const auto& [name, weight] : weights) move(name, weight, gradients[name]);
    }
    for (const auto& [name, sum] : arrays.under("probes/")) {
      move(name, widen(arrays["frozen/" + name]), all_reduce({sum})[0]);
    }
    arrays["perturbed/loss_sum"] = full({}, 0);
    return Named<Tensor>();
  });
}

WiredProgram Programs::apply() const {
  const Named<Shape> kept = concat({state_shapes(), sum_shapes(), copy_shapes()});
  return trace_wired("apply", kept, bundled("update", update_.input_shapes()), target_,
                     [&](Arrays& arrays) {
                       Named<Tensor> report = exchange_and_update(arrays, arrays);
                       for (const auto& [name, shape] : sum_shapes()) {
                         arrays[name] = zeros_like(arrays[name]);
                       }
                       if (sharding_.has_copies()) {
                         arrays.set(sharding_.gather(arrays.under("weights/")).prefixed("copies/"));
                       }
                       return report;
                     });
}

Named<Shape> Programs::state_shapes() const {
  return update_.state_shapes(sharding_.shapes(&Block::share));
}

Named<Shape> Programs::frozen_shapes() const { return readable_shapes(/*are_frozen=*/true); }

Named<Shape> Programs::copy_shapes() const {
  return sharding_.has_copies() ? readable_shapes(/*are_frozen=*/false) : Named<Shape>();
}

Named<Shape> Programs::rounded_shapes() const {
  Named<Shape> shapes;
  if (!target_.joins_work()) return shapes;
  for (const Block& block : sharding_.blocks()) {
    shapes.add("rounded/" + block.name(),
               {block.is_matrix() ? target_.precision : DType::kF32, block.share.dims});
  }
  return shapes;
}

Named<Shape> Programs::sum_shapes() const {
  return concat({sharding_.shapes(&Block::whole).prefixed("sums/"),
                 probe_shapes().prefixed("probes/"),
                 {{"loss_sum", Shape()}}});
}

Named<Shape> Programs::probe_shapes() const {
  Named<Shape> shapes;
  for (const auto& [name, weight] : parameters_) {
    if (weight.rule.is_frozen && adversary_.perturbs(weight)) {
      shapes.add(name, weight.shape(DType::kF32));
    }
  }
  return shapes;
}

Named<Shape> Programs::perturbed_shapes() const {
  if (!adversary_) return {};
  Named<Shape> shapes{{"loss_sum", Shape()}};
  for (const auto& [name, weight] : parameters_) {
    if (adversary_.perturbs(weight)) shapes.add(readable(weight), weight.shape(target_.precision));
  }
  return shapes.prefixed("perturbed/");
}

std::string Programs::readable(const Parameter& weight, const std::string& list) const {
  if (weight.rule.is_frozen) return "frozen/" + weight.name;
  if (!sharding_.has_copies()) return list + "/" + weight.name;
  return list == "weights" ? "copies/" + weight.name : "";
}

Named<Shape> Programs::readable_shapes(bool are_frozen) const {
  Named<Shape> shapes;
  for (const auto& [name, weight] : parameters_) {
    if (weight.rule.is_frozen == are_frozen) {
      shapes.add(readable(weight), weight.shape(target_.precision));
    }
  }
  return shapes;
}

// The key is the step's, for dropout.
Named<Shape> Programs::batch_shapes() const {
  return concat({objective_.shapes, {{"key", Shape{DType::kU32}}}});
}

WiredProgram predict_program(const ModelConfig& config, const PackShape& shape,
                             const Target& target) {
  const Named<Shape> fields = field_shapes(model_fields(config), shape);
  const Named<Shape> inputs =
      concat({weight_shapes(config, target.precision), bundled("batch", fields)});
  Program program = trace_program({"predict", inputs.values()}, target, [&](const Tensors& flat) {
    const Named<Tensor> arrays = inputs.naming(flat);
    const Model model(Weights::bound_to(arrays), config);
    return Tensors{model({unbundle(arrays["batch"], fields)}, Noise())};
  });
  return {std::move(program), {.reads = inputs.names(), .writes = {"logits"}}};
}

}  // namespace octavo
