#include "cli/flags.h"

#include <CLI/CLI.hpp>

#include "cli/arguments.h"

namespace octavo {
namespace {

constexpr const char* kOverview = R"(Examples:
  octavo train --model google-bert/bert-base-uncased --train train.csv --valid dev.csv --out run
  octavo predict --model run/model --data test.csv --out predictions.csv
  octavo train --help)";

constexpr std::pair<const char*, const char*> kExamples[] = {
    {"train",
     R"(  # Classify, with the columns found by their names. The same command again resumes.
  octavo train --model google-bert/bert-base-uncased --train train.csv --valid dev.csv --out run

  # Within a quota, with a tenth held out, and followed on Weights & Biases.
  octavo train --model FacebookAI/xlm-roberta-base --train train.parquet --valid-fraction 0.1 \
    --text comment_text --label toxic --time-limit 8h30m --track wandb --out run

  # Five folds for each of two rates, ranked, and all finished in two hours.
  octavo train --model FacebookAI/roberta-base --train train.csv --test test.csv --folds 5 \
    --sweep learning-rate=2e-5,4e-5 --finish-in 2h --out sweep

  # Settings from a file, and one of them changed.
  octavo train --config job.yaml --learning-rate 2e-5 --out run-2

Trainer's arguments, such as --num_train_epochs, are mapped, ignored with a note, or refused with
their replacement.)"},
    {"evaluate", "  octavo evaluate --model run/model --data test.csv --metrics-by lang"},
    {"predict", R"(  octavo predict --model run/model --data test.csv --out predictions.csv
  octavo predict --model a/model --model b/model --data test.csv \
    --like sample_submission.csv --out submission.csv)"},
    {"plan", "  octavo plan --model FacebookAI/xlm-roberta-large --train train.csv --target v5e-8"},
    {"inspect", "  octavo inspect train.csv --valid dev.csv --model google-bert/bert-base-uncased"},
    {"export", R"(  octavo export --model run/model --format onnx --out onnx
  octavo export --model run/model --format onnx --quantize int8 --data dev.csv --out int8)"},
    {"push", "  octavo push --model run/model --repo me/support-tickets"},
    {"blend", "  octavo blend run-1 run-2 --like sample_submission.csv --out blend"},
    {"report", "  octavo report run\n  octavo report run-1 run-2 --out comparison.html"},
    {"cache", "  octavo cache clear"},
    {"tokenize", R"(  echo '"Hello, world"' | octavo tokenize --model FacebookAI/roberta-base)"},
    {"doctor", "  octavo doctor\n  octavo doctor --platform cuda --precision fp32"},
    {"completion", "  source <(octavo completion bash)"},
    {"devices", "  octavo devices --json"}};

// "switch", "integer", "number" or "text", from the name that the help gives a value.
std::string type_of(const CLI::Option& flag) {
  const std::string& shown = flag.get_option_text();
  if (flag.get_expected_min() == 0 || shown == "on|off") return "switch";
  if (shown == "N") return "integer";
  return shown == "X" ? "number" : "text";
}

}  // namespace

void add_examples(CLI::App& app) {
  app.footer(kOverview);
  for (CLI::App* command : app.get_subcommands({})) command->footer("");
  for (const auto& [name, examples] : kExamples) {
    app.get_subcommand(name)->footer(std::string("Examples:\n") + examples);
  }
}

Json describe_flags(const CLI::App& app) {
  Json commands, hidden;
  for (const CLI::App* command : app.get_subcommands({})) {
    Json& group = command->get_group().empty() ? hidden : commands;
    Json& flags = group[command->get_name()] = Json::array();
    for (const CLI::Option* flag : command->get_options()) {
      if (flag->get_lnames().empty() || flag == command->get_help_ptr()) continue;
      const std::string& shown = flag->get_option_text();
      const bool has_choices =
          type_of(*flag) == "text" && shown.find('|') != shown.npos && !shown.starts_with("N|");
      flags.push_back({{"name", flag->get_lnames()[0]},
                       {"type", type_of(*flag)},
                       {"value", or_null(shown)},
                       {"choices", has_choices ? Json(split_at(shown, "|")) : Json()},
                       {"repeats", flag->get_expected_max() > 1},
                       {"commas", takes_commas(*flag)},
                       {"heading", flag->get_group()},
                       {"help", flag->get_description()}});
    }
  }
  return {{"commands", commands}, {"hidden", hidden}, {"trainer", trainer_names()}};
}

}  // namespace octavo
