// Everything that a user can ask for. What is left empty is chosen from the model and the data.
//
// To add a setting, add its member and, just below, its row. job/declaration.h says what follows.
#pragma once

#include "base/events.h"
#include "data/roles.h"
#include "job/recipe_options.h"
#include "models/custom.h"
#include "runtime/device_options.h"
#include "table/read_options.h"

namespace octavo {

constexpr const char* kDataFormats =
    "CSV, TSV, JSON, Parquet or xlsx; - is standard input; it may repeat";

inline SettingList reading_settings(ReadOptions& reading) {
  return unrecorded(under(
      "Files",
      {{.flag = "--header",
        .option = &reading.header,
        .value = value::one_of({"auto", "yes", "no"}),
        .help = "Whether the first row names the columns"},
       {.flag = "--separator",
        .option = &reading.separator,
        .value = value::kSeparator,
        .help = "A character, tab, or none for a text a line",
        .usual = "by the first rows"},
       {.flag = "--quoting",
        .option = &reading.quoting,
        .value = value::one_of({"auto", "on", "off", "single"}),
        .help = "With off, quotes are part of the text; with single, fields stand in 'these'"},
       {.flag = "--encoding",
        .option = &reading.encoding,
        .value = {"NAME"},
        .help = "Any that iconv knows",
        .usual = "UTF-8, or what a byte-order mark says"},
       {.flag = "--skip-lines",
        .option = &reading.skip_lines,
        .value = value::kSize,
        .help = "The lines above the table",
        .usual = "its titles and comments"},
       {.flag = "--skip-bad-rows",
        .option = &reading.skip_bad_rows,
        .help = "Leave out rows that cannot be used, and count them"}}));
}

inline SettingList device_settings(DeviceOptions& devices) {
  return under(
      "Devices",
      {{.flag = "--platform",
        .option = &devices.platform,
        .value = value::one_of({"auto", "tpu", "cuda", "cpu"}),
        .help = "With auto, a TPU if there is one, else a GPU, else the CPU",
        .record = Record::kNever},
       {.flag = "--devices",
        .option = &devices.count,
        .value = value::kCount,
        .help = "How many to use on each host",
        .usual = "all of an accelerator's; 1 on a CPU, which uses every core",
        .record = Record::kNever},
       {.flag = "--hosts",
        .option = &devices.hosts,
        .value = value::kCount,
        .help = "How many to expect; with 1, this one works alone",
        .usual = "those of the pod, or of mpirun or srun",
        .record = Record::kNever},
       {.flag = "--plugin",
        .option = &devices.plugin,
        .value = value::path("FILE"),
        .help = "A PJRT plugin",
        .usual = "that of the platform",
        .record = Record::kNever},
       {.flag = "--precision",
        .option = &devices.precision,
        .value = value::one_of({"auto", "fp32", "bf16", "fp16"}),
        .help = "Of the products; with auto, bf16 or else fp16 on an accelerator that has it",
        .record = Record::kNever},
       {.flag = "--kernels",
        .option = &devices.kernels,
        .value = value::kOnOrOff,
        .help = "Use Octavo's own kernels on a CPU or GPU",
        .usual = "on where they can run",
        .record = Record::kNever},
       {.flag = "--deterministic",
        .option = &devices.deterministic,
        .value = value::kOnOrOff,
        .help = "Give the same bytes at every run on a GPU too, more slowly",
        .usual = "off",
        .record = Record::kSameOnHosts},
       {.flag = "--compile-cache",
        .option = &devices.compile_cache,
        .value = value::kOnOrOff,
        .help = "Keep compiled programs",
        .usual = "on",
        .record = Record::kNever}});
}

inline SettingList model_setting(std::string& model) {
  return under("Model", {{.flag = "--model",
                          .option = &model,
                          .value = value::path("M"),
                          .help = "A name on the Hub, or a folder",
                          .record = Record::kUncompared,
                          .is_required = true}});
}

// What training, evaluation and prediction have in common.
struct CommonOptions {
  std::string task = "auto";
  ColumnNames columns;
  ReadOptions reading;
  std::string positive_label;
  std::optional<int64_t> max_length, stride, max_windows, max_answer_length;
  std::string truncate, long_texts;

  SettingList data_settings(bool is_training) {
    const auto usual = [&](const char* in_training) {
      return is_training ? in_training : "as in training";
    };
    return under(
        "Data",
        {{.flag = "--task",
          .option = &task,
          .value = value::task(),
          .help = is_training ? "With auto, the labels decide"
                              : "With auto, the model's config decides",
          .record = Record::kAlways},
         {.flag = "--text",
          .option = &columns.text,
          .value = value::kColumn,
          .help = "The column of texts or questions: a name, or a number from 1",
          .usual = "by its usual names"},
         {.flag = "--text-pair",
          .option = &columns.text_pair,
          .value = value::kColumn,
          .help = "The second text of a pair, or the context",
          .usual = "by its usual names, if any"},
         {.flag = "--label",
          .option = &columns.label,
          .value = {"COL[,COL..]"},
          .help = "The column of labels, or one for each label, class or number to predict",
          .usual = "by its usual names",
          .record = Record::kAlways,
          .list = ListForm::kOnce},
         {.flag = "--choices",
          .option = &columns.choices,
          .value = {"COL[,COL..]"},
          .help = "For multiple choice, a column for each ending, or one that lists them",
          .usual = "by their usual names",
          .list = ListForm::kOnce},
         {.flag = "--negative",
          .option = &columns.negative,
          .value = value::kColumn,
          .help = "For embeddings, a text that does not match, beside a pair that does",
          .usual = "negative, if any"},
         {.flag = "--id",
          .option = &columns.id,
          .value = value::kColumn,
          .help = "A column to copy into the predictions",
          .usual = "id, if any",
          .record = Record::kNever},
         {.flag = "--positive-label",
          .option = &positive_label,
          .value = {"LABEL"},
          .help = "Of two classes, the one that F1 and --like are about",
          .usual = usual("1 beside 0, the one that is not negated, or else the second"),
          .record = Record::kNever},
         {.flag = "--max-length",
          .option = &max_length,
          .value = value::kCount,
          .help = "The most tokens in a text or a window",
          .usual = usual("the model's limit, up to 512; 384 for qa"),
          .is_sweepable = true},
         {.flag = "--truncate",
          .option = &truncate,
          .value = value::one_of({"end", "start", "middle"}),
          .help = "The part that a text loses if it is too long",
          .usual = usual("as the model says, which is usually the end"),
          .is_sweepable = true},
         {.flag = "--long-texts",
          .option = &long_texts,
          .value = value::one_of({"truncate", "windows"}),
          .help = "With windows, a long text is read whole, and its windows' logits are averaged",
          .usual = usual("truncate, unless the model was trained with windows"),
          .is_sweepable = true},
         {.flag = "--stride",
          .option = &stride,
          .value = value::kSize,
          .help = "The overlap of windows",
          .usual = usual("a third of --max-length, up to 128"),
          .is_sweepable = true},
         {.flag = "--max-windows",
          .option = &max_windows,
          .value = value::kCount,
          .help = "With --long-texts windows, a text that needs more is cut",
          .usual = usual("as many as hold 32,768 tokens"),
          .is_sweepable = true},
         {.flag = "--max-answer-length",
          .option = &max_answer_length,
          .value = value::kCount,
          .help = "The most tokens in an answer",
          .usual = usual("as in the training answers, and at least 30"),
          .record = Record::kUncompared,
          .is_per_task = true,
          .is_sweepable = true}});
  }

  SettingList scoring_settings() {
    return under("Data", {{.flag = "--metrics-by",
                           .option = &columns.group,
                           .value = value::kColumn,
                           .help = "Also score the rows of each value of this column apart",
                           .usual = "none"}});
  }

  std::optional<int64_t> micro_batch_tokens;
  std::string layers = "auto";
  DeviceOptions devices;
  std::optional<double> step_timeout;  // In seconds, as all times are.

  SettingList compute_settings() {
    const SettingList own = under(
        "Devices",
        {{.flag = "--micro-batch-tokens",
          .option = &micro_batch_tokens,
          .value = value::kCount,
          .help = "The most tokens on a device at once; fewer take less memory and give the same "
                  "result",
          .usual = "what fits, up to 4096 on a CPU; in prediction 4096, or 16384 on a GPU",
          .record = Record::kSameOnHosts},
         {.flag = "--layers",
          .option = &layers,
          .value = value::one_of({"auto", "loop", "unrolled"}),
          .help = "A loop compiles sooner and runs slower; with auto, short TPU runs take it",
          .record = Record::kSameOnHosts},
         {.flag = "--step-timeout",
          .option = &step_timeout,
          .value = value::kDuration,
          .help = "Fail after so long without progress",
          .usual = "5m, or 20 times the slowest step",
          .record = Record::kNever}});
    return concat({device_settings(devices), own});
  }

  Custom custom;
};

// The program that has started this one, where it has a loss or a metric in its own language.
struct Caller {
  bool has_loss = false;
  std::string metric;  // Its name, if it has one.
  // Any thread may call it. It may throw Interrupted. python/octavo/_answers.py lists the
  // questions.
  std::function<Json(const Json& question, const Events& events)> ask;
};

struct TrainOptions : CommonOptions, RecipeOptions {
  Caller caller;

  SettingList settings() {
    return concat(
        {sweepable(concat({model_setting(model), model_settings(), tokenizer_settings()})),
         split_settings(), input_settings(), scoring_settings(), sampling_settings(),
         fold_settings(), sweep_settings(), sweepable(optimiser_settings()), recipe_settings(),
         compute_settings(), memory_settings(), run_settings()});
  }

  // ---- The data

  Paths train, valid, test;
  std::string valid_text, test_text;
  bool exact_labels = false;

  SettingList split_settings() {
    return under("Data", {{.flag = "--train",
                           .option = &train,
                           .value = value::path("FILE"),
                           .help = kDataFormats,
                           .record = Record::kUncompared,
                           .is_required = true},
                          {.flag = "--test",
                           .option = &test,
                           .value = value::path("FILE"),
                           .help = "Predicted by the best model, and scored if it has labels",
                           .usual = "none",
                           .record = Record::kUncompared},
                          {.flag = "--test-text",
                           .option = &test_text,
                           .value = value::kColumn,
                           .help = "The texts of --test",
                           .usual = "as in --train",
                           .record = Record::kNever,
                           .needs = {"--test"}}});
  }

  // `inspect` has these too.
  SettingList input_settings() {
    const SettingList own =
        under("Data", {{.flag = "--valid",
                        .option = &valid,
                        .value = value::path("FILE"),
                        .help = "Held-out rows, to choose the best model by",
                        .usual = "none",
                        .record = Record::kUncompared},
                       {.flag = "--valid-text",
                        .option = &valid_text,
                        .value = value::kColumn,
                        .help = "The texts of --valid",
                        .usual = "as in --train",
                        .record = Record::kNever,
                        .needs = {"--valid"}},
                       {.flag = "--weight",
                        .option = &columns.weight,
                        .value = value::kColumn,
                        .help = "Each row's weight in the loss",
                        .usual = "1"},
                       {.flag = "--exact-labels",
                        .option = &exact_labels,
                        .help = "Keep labels apart that differ in case, and NA among numbers",
                        .record = Record::kNever}});
    return concat({own, data_settings(/*is_training=*/true), reading_settings(reading)});
  }

  std::optional<double> valid_fraction;
  std::optional<int64_t> max_train_rows, max_valid_rows;
  std::string balance = "none";

  SettingList sampling_settings() {
    return under(
        "Sampling",
        {{.flag = "--balance",
          .option = &balance,
          .value = value::one_of({"none", "upsample", "downsample", "weights"}),
          .help =
              "Give each class as many examples as the largest or the smallest, or the same weight",
          .is_per_task = true,
          .is_sweepable = true},
         {.flag = "--valid-fraction",
          .option = &valid_fraction,
          .value = value::kShare,
          .help = "Set this share of --train aside, in place of --valid",
          .usual = "none",
          .excludes = "--valid"},
         {.flag = "--max-train-rows",
          .option = &max_train_rows,
          .value = value::kCount,
          .help = "Train on a seeded sample",
          .usual = "all",
          .is_sweepable = true},
         {.flag = "--max-valid-rows",
          .option = &max_valid_rows,
          .value = value::kCount,
          .help = "Validate on a seeded sample",
          .usual = "all",
          .needs = {"--valid", "--valid-fraction"}}});
  }

  std::optional<int64_t> folds;
  std::string group, fold_column, only_folds;

  bool has_folds() const { return folds || !fold_column.empty(); }

  SettingList fold_settings() {
    return under("Folds and sweeps",
                 {{.flag = "--folds",
                   .option = &folds,
                   .value = value::kCount,
                   .help = "Cross-validate: train N models, each with one part of --train held out",
                   .usual = "none"},
                  {.flag = "--group",
                   .option = &group,
                   .value = value::kColumn,
                   .help = "Rows with the same value there stay in one fold",
                   .usual = "none",
                   .needs = {"--folds"}},
                  {.flag = "--fold-column",
                   .option = &fold_column,
                   .value = value::kColumn,
                   .help = "Your own folds, in place of --folds",
                   .usual = "none",
                   .excludes = "--group"},
                  {.flag = "--only-folds",
                   .option = &only_folds,
                   .value = {"N[,N..]"},
                   .help = "Train these now, counted from 1; a later command trains the rest",
                   .usual = "all",
                   .record = Record::kNever,
                   .is_incidental = true,
                   .needs = {"--folds", "--fold-column"}}});
  }

  Names sweep;  // Each is NAME=A,B.
  std::string parallel_runs = "auto";

  bool has_several_runs() const { return has_folds() || !sweep.empty(); }
  static Names held_out_flags() {
    return {"--valid", "--valid-fraction", "--folds", "--fold-column"};
  }

  SettingList sweep_settings() {
    return unrecorded(under(
        "Folds and sweeps",
        {{.flag = "--sweep",
          .option = &sweep,
          .value = {"NAME=A,B"},
          .help = "Train with each of these values of a flag, and rank them; repeat it for a grid",
          .usual = "none",
          .list = ListForm::kOneEachTime,
          .needs = held_out_flags()},
         {.flag = "--parallel-runs",
          .option = &parallel_runs,
          .value = value::kAutoOrCount,
          .help = "How many folds or trials train at once, each on its share of the devices",
          .is_incidental = true,
          .needs = {"--folds", "--fold-column", "--sweep"}}}));
  }

  // ---- The model

  std::string model;
  std::optional<bool> normalize_tweets;
  std::string pooling;
  std::optional<double> dropout, head_dropout;
  std::optional<int64_t> freeze;  // The embeddings, and so many layers.

  SettingList tokenizer_settings() {
    return under("Model", {{.flag = "--normalize-tweets",
                            .option = &normalize_tweets,
                            .value = value::kOnOrOff,
                            .help = "BERTweet's rewriting of mentions, links and emoji",
                            .usual = "the model's own"}});
  }

  SettingList model_settings() {
    return under("Model", {{.flag = "--dropout",
                            .option = &dropout,
                            .value = value::kRate,
                            .help = "The rate everywhere",
                            .usual = "the model's own",
                            .record = Record::kUncompared},
                           {.flag = "--head-dropout",
                            .option = &head_dropout,
                            .value = value::kRate,
                            .help = "The rate before the last layer",
                            .usual = "as the rest",
                            .record = Record::kUncompared},
                           {.flag = "--pooling",
                            .option = &pooling,
                            .value = value::one_of({"cls", "mean", "mean-max", "attention"}),
                            .help = "How the head reads a text",
                            .usual = "the model's own",
                            .is_per_task = true},
                           {.flag = "--freeze",
                            .option = &freeze,
                            .value = value::kSize,
                            .help = "Do not train the embeddings and the lowest N layers",
                            .usual = "all are trained"}});
  }

  // ---- The optimiser

  int64_t batch_size = 32;
  std::optional<int64_t> per_device_batch_size;
  std::optional<double> epochs;
  std::optional<int64_t> max_steps;
  std::optional<double> learning_rate;
  std::string scale_learning_rate = "none";
  double layer_decay = 1;
  double weight_decay = 0.01;
  double adam_beta1 = 0.9, adam_beta2 = 0.999, adam_epsilon = 1e-8;
  double warmup = 0.1;
  std::string schedule = "linear";
  double max_grad_norm = 1;
  double label_smoothing = 0;
  uint64_t seed = 42;

  SettingList optimiser_settings() {
    return under(
        "Optimiser",
        {{.flag = "--batch-size",
          .option = &batch_size,
          .value = value::kCount,
          .help = "Examples in a step, over all devices",
          .record = Record::kAlways},
         {.flag = "--per-device-batch-size",
          .option = &per_device_batch_size,
          .value = value::kCount,
          .help = "The batch size as a number for each device",
          .record = Record::kNever,
          .excludes = "--batch-size"},
         {.flag = "--epochs",
          .option = &epochs,
          .value = value::kEpochs,
          .help = "Passes over the training data",
          .usual = "3, or more for small data or many classes",
          .record = Record::kNever},
         {.flag = "--max-steps",
          .option = &max_steps,
          .value = value::kCount,
          .help = "Train so many steps, whatever --epochs",
          .record = Record::kNever},
         {.flag = "--learning-rate",
          .option = &learning_rate,
          .value = value::kNotNegative,
          .help = "The peak rate",
          .usual =
              "by the model's width, such as 3e-5 for BERT-base; twice that for over 20 classes"},
         {.flag = "--scale-learning-rate",
          .option = &scale_learning_rate,
          .value = value::one_of({"none", "linear", "sqrt"}),
          .help = "Multiply the rate by the number of devices, or by its square root",
          .record = Record::kNever},
         {.flag = "--layer-decay",
          .option = &layer_decay,
          .value = value::kFactor,
          .help = "Each layer's rate over that of the one above it",
          .record = Record::kAlways},
         {.flag = "--label-smoothing",
          .option = &label_smoothing,
          .value = value::kRate,
          .help = "The share of each target that is spread evenly",
          .record = Record::kAlways,
          .is_per_task = true},
         {.flag = "--weight-decay",
          .option = &weight_decay,
          .value = value::kNotNegative,
          .help = "AdamW's decay, on all but biases and norms",
          .record = Record::kAlways},
         {.flag = "--adam-beta1",
          .option = &adam_beta1,
          .value = value::kRate,
          .help = "The decay of AdamW's mean gradient"},
         {.flag = "--adam-beta2",
          .option = &adam_beta2,
          .value = value::kRate,
          .help = "The decay of its mean square"},
         {.flag = "--adam-epsilon",
          .option = &adam_epsilon,
          .value = value::kPositive,
          .help = "What it adds to the root of that square"},
         {.flag = "--warmup",
          .option = &warmup,
          .value = value::kWarmup,
          .help = "Below 1 a fraction of the run, else a number of steps",
          .record = Record::kAlways},
         {.flag = "--schedule",
          .option = &schedule,
          .value = value::one_of({"linear", "cosine", "constant"}),
          .help = "The rate after the warm-up",
          .record = Record::kAlways},
         {.flag = "--max-grad-norm",
          .option = &max_grad_norm,
          .value = value::kNotNegative,
          .help = "Clip the gradient to this global norm; 0 is off",
          .record = Record::kAlways},
         {.flag = "--seed",
          .option = &seed,
          .value = value::kWhole,
          .help = "For the order, dropout and the new head",
          .record = Record::kAlways}});
  }

  std::string recompute = "auto";

  SettingList memory_settings() {
    return under("Devices", {{.flag = "--recompute",
                              .option = &recompute,
                              .value = value::one_of({"auto", "on", "off"}),
                              .help = "Compute each layer twice to save memory; with auto, if "
                                      "nothing else fits, and in a loop on a TPU",
                              .record = Record::kSameOnHosts}});
  }

  // ---- The run

  fs::path out, resume_from;
  bool overwrite = false;
  std::string eval_every = "epoch", save_every = "10m";
  std::string best_by;
  bool calibrate = true;
  int64_t keep = 1;
  std::optional<int64_t> patience;
  std::optional<double> time_limit, finish_in;

  SettingList run_settings() {
    return under(
        "Run", {{.flag = "--out",
                 .option = &out,
                 .value = value::path("RUN"),
                 .help = "A new or empty folder, or that of a run to resume",
                 .record = Record::kNever,
                 .is_required = true,
                 .is_incidental = true},
                {.flag = "--resume-from",
                 .option = &resume_from,
                 .value = value::path("RUN"),
                 .help = "Continue this run in --out, and only read it",
                 .usual = "none",
                 .record = Record::kNever,
                 .is_incidental = true},
                {.flag = "--overwrite",
                 .option = &overwrite,
                 .help = "Start afresh in --out, whose model stays until there is a new one",
                 .record = Record::kSameOnHosts,
                 .is_incidental = true},
                {.flag = "--eval-every",
                 .option = &eval_every,
                 .value = {"WHEN"},
                 .help = "Steps, epochs or time: 500, epoch, 0.25epoch or 10m",
                 .record = Record::kAlways,
                 .is_sweepable = true,
                 .needs = held_out_flags()},
                {.flag = "--save-every",
                 .option = &save_every,
                 .value = {"WHEN"},
                 .help = "The same, for checkpoints. The last step always has one",
                 .record = Record::kSameOnHosts},
                {.flag = "--best-by",
                 .option = &best_by,
                 .value = {"METRIC"},
                 .help = "The validation metric, or loss, that ranks the models",
                 .usual = "the task's own, such as f1_macro, with the loss deciding a close call"},
                {.flag = "--calibrate",
                 .option = &calibrate,
                 .value = value::kOnOrOff,
                 .help = "Fit the probabilities to the validation rows, if there are enough",
                 .usual = "on",
                 .record = Record::kUncompared},
                {.flag = "--keep",
                 .option = &keep,
                 .value = value::kCount,
                 .help = "The best models to keep",
                 .record = Record::kAlways},
                {.flag = "--patience",
                 .option = &patience,
                 .value = value::kCount,
                 .help = "End after N evaluations with no new best",
                 .usual = "never",
                 .is_sweepable = true,
                 .needs = held_out_flags()},
                {.flag = "--time-limit",
                 .option = &time_limit,
                 .value = value::kDuration,
                 .help = "Stop, save and export within this time, such as 8h30m",
                 .usual = "none",
                 .record = Record::kSameOnHosts,
                 .is_incidental = true},
                {.flag = "--finish-in",
                 .option = &finish_in,
                 .value = value::kDuration,
                 .help = "Take fewer steps if need be, so that all is finished in this time",
                 .usual = "none",
                 .record = Record::kSameOnHosts}});
  }
};

struct SettingValue {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  Setting setting;     // Without its `option`.
  Json value;
  bool is_default = false;
};
std::vector<SettingValue> values_of(TrainOptions options);

struct PlanOptions : TrainOptions {
  std::string target;
  fs::path dump;

  SettingList plan_settings() {
    return under("Plan", {{.flag = "--target",
                           .option = &target,
                           .value = {"NAME"},
                           .help = "A TPU slice or GPUs, such as v5e-8, t4 or t4x2",
                           .usual = "this machine",
                           .excludes = "--devices"},
                          {.flag = "--dump",
                           .option = &dump,
                           .value = value::path("DIR"),
                           .help = "Write each program there, as StableHLO text",
                           .usual = "none"}});
  }
};

struct BlendOptions {
  Paths runs, data;
  fs::path out, like;

  SettingList settings() {
    return under("Output", {{.flag = "--out",
                             .option = &out,
                             .value = value::path("DIR"),
                             .help = "A new or empty folder, or that of an earlier blend",
                             .is_required = true},
                            {.flag = "--like",
                             .option = &like,
                             .value = value::path("FILE"),
                             .help = "A sample submission, to follow in predictions/submission.csv",
                             .usual = "none"},
                            {.flag = "--data",
                             .option = &data,
                             .value = value::path("FILE"),
                             .help = "The runs' --test, for the ids of --like",
                             .usual = "the ids that the runs have kept",
                             .list = ListForm::kOneEachTime,
                             .needs = {"--like"}}});
  }
};

struct InferenceOptions : CommonOptions {
  Names models;  // Their estimates are averaged.
  Paths data;
  std::optional<double> threshold;

  SettingList settings() {
    const SettingList own =
        under("Model",
              {{.flag = "--model",
                .option = &models,
                .value = value::path("M"),
                .help = "A name on the Hub, or a folder; repeat it to average models",
                .is_required = true,
                .list = ListForm::kOneEachTime},
               {.flag = "--threshold",
                .option = &threshold,
                .value = value::kNumber,
                .help = "The probability that gives a label, or the lead that \"no answer\" needs",
                .usual = "as tuned in training"}});
    const SettingList files = under("Data", {{.flag = "--data",
                                              .option = &data,
                                              .value = value::path("FILE"),
                                              .help = kDataFormats,
                                              .is_required = true}});
    return concat({own, files, data_settings(/*is_training=*/false), reading_settings(reading),
                   compute_settings()});
  }

  // For a model that stays loaded, and reads no file.
  SettingList loading_settings() {
    return without(settings(), {"--data", "--header", "--separator", "--quoting", "--encoding",
                                "--skip-lines"});
  }
};

struct PredictOptions : InferenceOptions {
  Paths out;
  fs::path like;

  SettingList output_settings() {
    return under("Output",
                 {{.flag = "--out",
                   .option = &out,
                   .value = value::path("FILE"),
                   .help = "CSV; JSON Lines if it ends in .jsonl; for SQuAD's scorer if in .json; "
                           "embeddings as a matrix if in .npy; it may repeat",
                   .is_required = true,
                   .list = ListForm::kOneEachTime},
                  {.flag = "--like",
                   .option = &like,
                   .value = value::path("FILE"),
                   .help = "A sample submission, whose header and ids to follow",
                   .usual = "none"}});
  }
};

}  // namespace octavo
