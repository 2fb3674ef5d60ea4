// The options that change how a model learns, beyond its rate and its schedule. docs/recipes.md
// describes them. At their defaults, none of them is in the compiled step.
#pragma once

#include "job/declaration.h"

namespace octavo {

struct RecipeOptions {
  SettingList recipe_settings() {
    return under(
        "Recipes",
        concat({sweepable(concat({update_settings(), adapter_settings(), loss_settings()})),
                teacher_settings(), token_settings()}));
  }

  double ema = 0;
  std::string adversarial = "none";
  std::optional<double> adversarial_size, adversarial_start;
  int64_t reinit_layers = 0;
  std::optional<double> head_learning_rate;

  // By bench/recipes.py, larger moves and an earlier start hold a small model back.
  static constexpr double kFgmSize = 0.1, kAwpSize = 0.002, kAwpStart = 0.5;

  bool is_adversarial() const { return adversarial != "none"; }

  SettingList update_settings() {
    return {{.flag = "--ema",
             .option = &ema,
             .value = value::kRate,
             .help = "Validate and export a moving average of the weights with this decay, such as "
                     "0.999; 0 is off"},
            {.flag = "--adversarial",
             .option = &adversarial,
             .value = value::one_of({"none", "fgm", "awp"}),
             .help = "Add a gradient taken at perturbed embeddings (fgm) or weights (awp)"},
            {.flag = "--adversarial-size",
             .option = &adversarial_size,
             .value = value::kPositive,
             .help = "The perturbation's norm; for awp, as a share of each matrix's norm",
             .usual = fmt::format("{} for fgm, {} for awp", kFgmSize, kAwpSize)},
            {.flag = "--adversarial-start",
             .option = &adversarial_start,
             .value = value::kWarmup,
             .help = "The plain steps before that: below 1 a fraction of the run, else a number",
             .usual = fmt::format("0 for fgm, {} for awp", kAwpStart)},
            {.flag = "--reinit-layers",
             .option = &reinit_layers,
             .value = value::kSize,
             .help = "Draw the top N layers anew"},
            {.flag = "--head-learning-rate",
             .option = &head_learning_rate,
             .value = value::kPositive,
             .help = "The peak rate of all that lies above the encoder's layers",
             .usual = "as the rest"}};
  }

  int64_t lora = 0;
  std::optional<double> lora_alpha;
  double lora_dropout = 0;
  Names lora_targets;

  SettingList adapter_settings() {
    return {{.flag = "--lora",
             .option = &lora,
             .value = value::kSize,
             .help = "Train only the head, and adapters of this rank; 0 is off"},
            {.flag = "--lora-alpha",
             .option = &lora_alpha,
             .value = value::kPositive,
             .help = "An adapter counts this over its rank",
             .usual = "twice the rank"},
            {.flag = "--lora-dropout",
             .option = &lora_dropout,
             .value = value::kRate,
             .help = "The rate of dropout before each adapter"},
            {.flag = "--lora-targets",
             .option = &lora_targets,
             .value = {"NAME[,NAME..]"},
             .help = "The dense layers to adapt, by the ends of their names as in PEFT, or "
                     "all-linear",
             .usual = "those of the queries and the values"}};
  }

  std::string loss = "auto";
  std::optional<double> focal_gamma, huber_delta;

  static constexpr double kFocalGamma = 2;

  SettingList loss_settings() {
    return {{.flag = "--loss",
             .option = &loss,
             .value = value::one_of({"auto", "focal", "huber", "l1"}),
             .help = "With auto, the cross-entropy of classes and the squared error of numbers"},
            {.flag = "--focal-gamma",
             .option = &focal_gamma,
             .value = value::kPositive,
             .help = "With --loss focal, a class counts 1 less its probability, to this power",
             .usual = fmt::to_string(kFocalGamma)},
            {.flag = "--huber-delta",
             .option = &huber_delta,
             .value = value::kPositive,
             .help = "With --loss huber, the error past which the loss is linear, in the labels' "
                     "units",
             .usual = "their standard deviation"}};
  }

  std::string teacher;
  std::optional<double> teacher_temperature, teacher_weight;

  static constexpr double kTeacherTemperature = 1, kTeacherWeight = 0.5;

  SettingList teacher_settings() {
    return {{.flag = "--teacher",
             .option = &teacher,
             .value = value::path("M"),
             .help = "A trained model or a run of folds, whose outputs are learnt too",
             .usual = "none",
             .record = Record::kUncompared},
            {.flag = "--teacher-temperature",
             .option = &teacher_temperature,
             .value = value::kPositive,
             .help = "Both models' logits are divided by it",
             .usual = fmt::to_string(kTeacherTemperature),
             .is_per_task = true,
             .is_sweepable = true},
            {.flag = "--teacher-weight",
             .option = &teacher_weight,
             .value = value::kProportion,
             .help = "The teacher's share in the loss of a row that has a label",
             .usual = fmt::to_string(kTeacherWeight),
             .is_sweepable = true}};
  }

  Names add_tokens;

  SettingList token_settings() {
    return {
        {.flag = "--add-tokens",
         .option = &add_tokens,
         .value = {"TOKEN"},
         .help = "One new token, whose embedding starts at the others' mean; repeat it for more",
         .usual = "none",
         .list = ListForm::kOneEachTime}};
  }
};

}  // namespace octavo
