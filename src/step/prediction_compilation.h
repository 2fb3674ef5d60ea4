// Compiles the program that predicts some texts, and shrinks it until it fits.
#pragma once

#include "models/model.h"
#include "step/compilation.h"
#include "step/strategy.h"

namespace octavo {

// `Site` is as for StepCompilation, and also has hardware().
template <class Site>
class PredictionCompilation {
 public:
  using Pending = decltype(std::declval<Site>().start(Program()));
  using Compiled = decltype(std::declval<Pending>().finish());

  // Starts in the background. `site` and `tokens`, which has an example, must outlive this object.
  PredictionCompilation(Site& site, const TokenStore& tokens, const UsedRows& rows,
                        Prediction prediction)
      : site_(site), tokens_(tokens), prediction_(std::move(prediction)) {
    prediction_.config = cut_down(prediction_.config, rows);
    start();
  }

  const PackShape& shape() const { return shape_; }
  Program program() const {
    return predict_program(prediction_.config, shape_, site_.hardware().target);
  }

  // Throws OutOfDeviceMemory if even the longest text alone is too much.
  Compiled finish() {
    for (;; start()) {
      if (std::optional<Compiled> compiled = collect()) return std::move(*compiled);
      prediction_.limits.micro_batch_tokens = shape_.rows * shape_.length / 2;
      if (plan_inference(tokens_.lengths(), prediction_.limits).tokens() >= shape_.tokens()) {
        throw OutOfDeviceMemory("a device has too little memory to predict one row of {} tokens",
                                shape_.length);
      }
    }
  }

 private:
  void start() {
    shape_ = plan_inference(tokens_.lengths(), prediction_.limits);
    pending_.emplace(site_.start(program()));
  }

  std::optional<Compiled> collect() try {
    Compiled compiled = site_.finish(*pending_);
    if (site_.hardware().holds(compiled.memory_use().total() + prediction_.bytes_beside)) {
      return compiled;
    }
    return std::nullopt;
  } catch (const OutOfDeviceMemory&) {
    return std::nullopt;
  }

  Site& site_;
  const TokenStore& tokens_;
  Prediction prediction_;
  PackShape shape_;
  std::optional<Pending> pending_;
};

}  // namespace octavo
