#include "cli/arguments.h"

#include <cmath>

#include "base/error.h"
#include "base/lists.h"
#include "run/earlier_run.h"

namespace octavo {
namespace {

// Names such as learning_rate need no entry, since any flag may have underscores.
constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
    {"model_name_or_path", "model"},
    {"train_file", "train"},
    {"validation_file", "valid"},
    {"test_file", "test"},
    {"train_dataset", "train"},
    {"eval_dataset", "valid"},
    {"output_dir", "out"},
    {"overwrite_output_dir", "overwrite"},
    {"label_column_name", "label"},
    {"max_seq_length", "max-length"},
    {"doc_stride", "stride"},
    {"null_score_diff_threshold", "threshold"},
    {"max_train_samples", "max-train-rows"},
    {"max_eval_samples", "max-valid-rows"},
    {"per_device_train_batch_size", "per-device-batch-size"},
    {"per_gpu_train_batch_size", "per-device-batch-size"},
    {"num_train_epochs", "epochs"},
    {"label_smoothing_factor", "label-smoothing"},
    {"early_stopping_patience", "patience"},
    {"lora_r", "lora"},
    {"lora_rank", "lora"},
    {"lora_target_modules", "lora-targets"},
    {"target_modules", "lora-targets"},
    {"ema_decay", "ema"},
    {"tpu_num_cores", "devices"}};

// A switch that, when it is on, gives a flag a value.
constexpr std::string_view kSwitches[][3] = {{"bf16", "precision", "bf16"},
                                             {"gradient_checkpointing", "recompute", "on"},
                                             {"activation_checkpointing", "recompute", "on"},
                                             {"use_cpu", "platform", "cpu"},
                                             {"no_cuda", "platform", "cpu"},
                                             {"full_determinism", "deterministic", "on"},
                                             {"do_regression", "task", "regress"},
                                             {"disable_tqdm", "progress", "lines"}};

// Each of these has a function of the Translator.
constexpr std::string_view kTranslated =
    "text_column_names gradient_accumulation_steps warmup_ratio warmup_steps lr_scheduler_type "
    "eval_strategy "
    "evaluation_strategy eval_steps save_strategy save_steps metric_for_best_model report_to "
    "logging_steps load_best_model_at_end";

// The names in each of these set the same thing.
constexpr std::string_view kRivals[] = {"warmup warmup_ratio warmup_steps",
                                        "schedule lr_scheduler_type",
                                        "eval_every eval_strategy evaluation_strategy",
                                        "eval_every eval_steps",
                                        "save_every save_strategy",
                                        "save_every save_steps",
                                        "best_by metric_for_best_model",
                                        "track report_to",
                                        "text text_column_names"};

constexpr std::string_view kKeepsTheBest =
    "a run keeps its best model and its last two checkpoints";
constexpr std::string_view kLogsEveryStep = "every step is logged in the run's folder";
constexpr std::string_view kOfNoUse = "this command has no use for that";

struct Ignored {
  std::string_view names, reason;
};
constexpr Ignored kIgnored[] = {
    {"per_device_eval_batch_size per_gpu_eval_batch_size eval_accumulation_steps "
     "auto_find_batch_size",
     "micro-batches are sized to fit the device"},
    {"fp16 fp16_backend fp16_opt_level fp16_full_eval bf16_full_eval half_precision_backend tf32",
     "--precision auto takes bf16 or else fp16 where the device has it"},
    {"pad_to_max_length group_by_length length_column_name train_sampling_strategy",
     "examples are packed, and never padded"},
    {"do_train do_eval do_predict", "the files that are given decide what is done"},
    {"greater_is_better save_total_limit save_safetensors save_only_model "
     "save_on_each_node enable_jit_checkpoint",
     kKeepsTheBest},
    {"logging_dir logging_strategy logging_first_step logging_nan_inf_filter "
     "log_level log_level_replica log_on_each_node include_num_input_tokens_seen "
     "include_tokens_per_second skip_memory_metrics debug tpu_metrics_debug",
     kLogsEveryStep},
    {"eval_delay eval_on_start eval_do_concat_batches eval_use_gather_object batch_eval_metrics "
     "prediction_loss_only include_for_metrics include_inputs_for_metrics metric_name",
     "each evaluation of --eval-every computes all the metrics"},
    {"n_best_size version_2_with_negative",
     "answers are decoded in one way, and the data tells whether some have none"},
    {"data_seed shuffle_train_dataset shuffle_seed ignore_data_skip dataloader_drop_last",
     "--seed decides the order, and every example is used"},
    {"dataloader_num_workers dataloader_pin_memory dataloader_persistent_workers "
     "dataloader_prefetch_factor dataloader_multiprocessing_context dataloader_in_order "
     "preprocessing_num_workers remove_unused_columns label_names overwrite_cache",
     "Octavo reads the data itself"},
    {"local_rank ddp_backend ddp_timeout ddp_find_unused_parameters ddp_bucket_cap_mb "
     "ddp_broadcast_buffers ddp_static_graph accelerator_config parallelism_config fsdp "
     "fsdp_min_num_params fsdp_transformer_layer_cls_to_wrap mp_parameters ray_scope "
     "fsdp_config deepspeed average_tokens_across_devices",
     "one process drives all of a host's devices, and shards the optimiser"},
    {"torch_compile torch_compile_backend torch_compile_mode torch_empty_cache_steps "
     "use_liger_kernel liger_kernel_config gradient_checkpointing_kwargs use_cache "
     "activation_checkpointing_kwargs restore_callback_states_from_checkpoint use_fast_tokenizer "
     "ignore_mismatched_sizes use_mps_device use_ipex jit_mode_eval torchdynamo past_index "
     "use_legacy_prediction_loop",
     "there is no PyTorch here, and the step is always compiled"},
    {"hub_model_id hub_strategy hub_private_repo hub_always_push hub_revision hub_token "
     "push_to_hub_model_id push_to_hub_organization push_to_hub_token",
     "a run uploads nothing; `octavo push` does"},
    {"project trackio_space_id trackio_bucket_id trackio_static_space_id",
     "WANDB_PROJECT names the project of --track wandb"}};

// One is ignored while it is off, or has a value that Octavo has too.
struct Refused {
  std::string_view names, values, cure;
};
constexpr Refused kRefused[] = {
    {"push_to_hub", "",
     "when the run is done, run `octavo push --model RUN/model --repo OWNER/NAME`"},
    {"resume_from_checkpoint", "true",
     "the same command resumes, and --resume-from RUN continues another folder's run; to go on "
     "from a checkpoint of Trainer's, give it as --model"},
    {"optim", "adamw_torch adamw_torch_fused adamw_torch_xla adamw_hf",
     "leave it out; the optimiser is AdamW"},
    {"use_dora use_rslora lora_modules_to_save modules_to_save", "",
     "leave it out; --lora trains plain adapters and the head"},
    {"adafactor optim_args optim_target_modules neftune_noise_alpha", "",
     "leave it out; the optimiser is plain AdamW"},
    {"lr_scheduler_kwargs", "", "shape the schedule with --schedule and --warmup"},
    {"dataset_name dataset_config_name task_name", "",
     "give files with --train and --valid, or in Python a datasets.Dataset"},
    {"config_name tokenizer_name", "", "save them in one folder, and give that as --model"},
    {"model_revision", "main", "download that revision, and give its folder as --model"},
    {"cache_dir", "", "set HF_HOME"},
    {"token use_auth_token", "true", "set HF_TOKEN"},
    {"trust_remote_code", "", "leave it out; Octavo runs no model's own code"},
    {"max_predict_samples", "", "give --test a shorter file"}};

Names listed(std::string_view names) { return split_at(names, " "); }

bool is_off(const std::string& value) {
  const std::string lower = ascii_lower(value);
  return parse_truth(value) == false || lower.empty() || lower == "none" || lower == "0";
}

class Translator {
 public:
  Translator(Arguments arguments, std::function<bool(std::string)> declares)
      : arguments_(std::move(arguments)), declares_(std::move(declares)) {}

  Arguments operator()(std::vector<std::string>& notes) {
    resumption();
    for (const auto& [names, values, cure] : kRefused) refuse_unless_usual(names, values, cure);
    for (const auto& [names, reason] : kIgnored) {
      for (const std::string& name : listed(names)) ignore(take(name), reason);
    }
    for (const auto& [name, flag, value] : kSwitches) {
      if (const auto given = take(name); given && !is_off(*given->value)) set(*given, flag, value);
    }
    for (const char* name : {"adam_beta1", "adam_beta2", "adam_epsilon"}) {
      if (!declares_(dashed(name))) ignore(take(name), kOfNoUse);
    }
    std::erase_if(arguments_, [](auto& a) { return a.name == "max-steps" && a.value == "-1"; });
    text_columns();
    accumulation();
    schedule();
    evaluations();
    interval(take("save_strategy"), take("save_steps"), "save-every");
    best_metric();
    trackers();
    for (const auto& [reason, names] : ignored_) {
      notes.push_back(fmt::format("ignoring Trainer's {}: {}", fmt::join(names, ", "), reason));
    }
    return arguments_;
  }

 private:
  using Given = std::optional<Argument>;

  Argument* find(std::string_view name) {
    const auto found = std::ranges::find(arguments_, name, &Argument::name);
    return found == arguments_.end() ? nullptr : &*found;
  }

  // The last of that name, with Trainer's spelling. Without a value it is on.
  Given take(std::string_view name) {
    Given last;
    std::erase_if(arguments_, [&, flag = dashed(std::string(name))](const Argument& argument) {
      if (argument.name != flag) return false;
      last = {std::string(name), argument.value.value_or("true"), argument.origin};
      return true;
    });
    return last;
  }

  void ignore(const Given& given, std::string_view reason) {
    if (!given) return;
    auto group = std::ranges::find(ignored_, reason, [](auto& entry) { return entry.first; });
    if (group == ignored_.end()) group = ignored_.insert(group, {reason, {}});
    group->second.push_back(given->name);
  }

  void set(const Argument& given, std::string_view flag, std::string_view value) {
    if (!declares_(std::string(flag))) return ignore(given, kOfNoUse);
    if (find(flag) != nullptr) return ignore(given, "Octavo's own flag is given too");
    arguments_.push_back({std::string(flag), std::string(value), given.origin});
  }

  [[noreturn]] static void refuse(const Argument& given, std::string_view cure) {
    const bool is_secret = given.name.ends_with("token");
    throw InputError("Octavo does not take {}{}\n{}", given.origin,
                     is_secret ? "" : " as " + quote(*given.value), cure);
  }

  static double number(const Argument& given) {
    const double value = parse_number(*given.value).value_or(-1);
    if (value < 0) refuse(given, "give it a number of 0 or more");
    return value;
  }

  void refuse_unless_usual(std::string_view names, std::string_view values, std::string_view cure) {
    for (const std::string& name : listed(names)) {
      const Given given = take(name);
      if (!given) continue;
      const std::string value = ascii_lower(*given->value);
      if (!is_off(value) && std::ranges::count(listed(values), value) == 0) refuse(*given, cure);
      ignore(given, "Octavo works that way already");
    }
  }

  // Trainer resumes even if it may overwrite.
  void resumption() {
    const Argument* resume = find("resume-from-checkpoint");
    if (resume != nullptr && !is_off(resume->value.value_or("true"))) {
      ignore(take("overwrite"), "resume_from_checkpoint keeps the run");
    }
  }

  // One or two, with commas or as a list.
  void text_columns() {
    Names columns;
    for (const Argument& argument : arguments_) {
      if (argument.name != "text-column-names") continue;
      columns = concat({columns, split_at(argument.value.value_or(""), ",")});
    }
    const Given given = take("text_column_names");
    if (!given) return;
    if (columns.empty() || columns.size() > 2) refuse(*given, "name one column, or two for a pair");
    set(*given, "text", columns[0]);
    if (columns.size() == 2) set(*given, "text-pair", columns[1]);
  }

  // A step of Trainer's has so many batches on each device, of 8 examples by default.
  void accumulation() {
    const Given given = take("gradient_accumulation_steps");
    if (!given) return;
    const double batches = number(*given);
    if (batches < 1 || batches != std::floor(batches)) refuse(*given, "give it a whole number");
    if (batches == 1) return ignore(given, "Octavo works that way already");
    if (find("batch-size") != nullptr) {
      refuse(*given,
             "--batch-size is that of a whole step, which is split to fit the device\n"
             "multiply it instead");
    }
    Argument* each = find("per-device-batch-size");
    if (each == nullptr) return set(*given, "per-device-batch-size", fmt::to_string(8 * batches));
    if (const auto size = parse_number(each->value.value_or(""))) {
      each->value = fmt::to_string(*size * batches);
    }
  }

  // In Trainer, steps of warm-up override a ratio, and the schedule "constant" has neither.
  void schedule() {
    Given warmup = take("warmup_steps"), ratio = take("warmup_ratio");
    if (ratio && (!warmup || number(*warmup) == 0)) {
      if (number(*ratio) >= 1) refuse(*ratio, "give it a fraction below 1");
      warmup = std::exchange(ratio, std::nullopt);
    }
    ignore(ratio, "warmup_steps overrides it");
    if (const Given kind = take("lr_scheduler_type")) {
      const std::string& name = *kind->value;
      if (name != "linear" && name != "cosine" && !name.starts_with("constant")) {
        refuse(*kind, "pass --schedule linear, cosine or constant");
      }
      const bool has_own_schedule = find("schedule") != nullptr;
      set(*kind, "schedule", name == "constant_with_warmup" ? "constant" : name);
      if (name == "constant" && !has_own_schedule) {
        ignore(warmup, "the schedule is constant, and not constant_with_warmup");
        warmup = {kind->name, "0", kind->origin};
      }
    }
    if (warmup) set(*warmup, "warmup", *warmup->value);
  }

  bool validates() {
    const auto is_given = [&](const std::string& flag) { return find(flag.substr(2)) != nullptr; };
    return std::ranges::any_of(TrainOptions::held_out_flags(), is_given);
  }

  // Such a run was begun with logging_steps and load_best_model_at_end ignored.
  bool resumes_version_1() {
    const auto value = [&](std::string_view name) {
      return find(name) != nullptr ? find(name)->value.value_or("true") : "";
    };
    TrainOptions options;
    options.out = value("out");
    options.resume_from = value("resume-from");
    options.overwrite = find("overwrite") != nullptr && !is_off(value("overwrite"));
    return continues_version_1(options);
  }

  // Without eval_steps, Trainer evaluates as often as it logs.
  void evaluations() {
    const Given older = take("evaluation_strategy"), newer = take("eval_strategy");
    const Given strategy = newer ? newer : older;
    Given steps = take("eval_steps"), logging = take("logging_steps");
    const bool counts_steps = strategy && *strategy->value == "steps";
    if (counts_steps && logging && (!steps || number(*steps) == 0) && !resumes_version_1()) {
      steps = std::exchange(logging, std::nullopt);
    }
    ignore(logging, kLogsEveryStep);
    if (validates()) return interval(strategy, steps, "eval-every");
    if (strategy && !is_off(*strategy->value) && declares_("valid")) {
      refuse(*strategy, "there is nothing to evaluate; pass --valid, --valid-fraction or --folds");
    }
    for (const Given& given : {strategy, steps}) ignore(given, "there is no --valid");
  }

  void interval(const Given& strategy, const Given& steps, std::string_view flag) {
    const std::string kind = strategy ? *strategy->value : "steps";
    if (kind != "steps") ignore(steps, "the strategy is not steps");
    if (kind == "epoch") return set(*strategy, flag, "epoch");
    if (is_off(kind) || kind == "best") {
      return ignore(strategy, "a run evaluates --valid, and saves what a resume needs");
    }
    if (kind != "steps") refuse(*strategy, "give it steps, epoch or no");
    if (steps && number(*steps) < 1) refuse(*steps, fmt::format("pass --{} 0.25epoch, say", flag));
    if (steps || strategy) set(steps ? *steps : *strategy, flag, steps ? *steps->value : "500");
  }

  // Without a metric, Trainer loads the model with the least loss.
  void best_metric() {
    const Given given = take("metric_for_best_model"), loads = take("load_best_model_at_end");
    if (!given && loads && !is_off(*loads->value) && validates() && !resumes_version_1()) {
      return set(*loads, "best-by", "loss");
    }
    ignore(loads, kKeepsTheBest);
    if (!given) return;
    std::string name = given->value->substr(given->value->starts_with("eval_") ? 5 : 0);
    constexpr std::pair<std::string_view, std::string_view> kMetrics[] = {
        {"matthews_correlation", "mcc"}, {"roc_auc", "auc"}, {"spearmanr", "spearman"},
        {"pearsonr", "pearson"},         {"mse", "rmse"},    {"exact", "exact_match"}};
    for (const auto& [theirs, ours] : kMetrics) {
      if (name == theirs) name = ours;
    }
    set(*given, "best-by", name);
  }

  // It may be a list.
  void trackers() {
    const bool wants_wandb = std::ranges::any_of(
        arguments_, [](const Argument& a) { return a.name == "report-to" && a.value == "wandb"; });
    for (const Argument& argument : arguments_) {
      const std::string name = argument.value.value_or("");
      if (argument.name != "report-to" || is_off(name)) continue;
      if (name == "wandb" || name == "tensorboard" || name == "all") continue;
      refuse({argument.name, name, argument.origin},
             "pass --track wandb, or follow the run's tensorboard/ or events.jsonl");
    }
    const Given given = take("report_to");
    if (wants_wandb) return set(*given, "track", "wandb");
    ignore(given, "TensorBoard's files are always written, and --track wandb adds W&B");
  }

  Arguments arguments_;
  std::function<bool(std::string)> declares_;
  std::vector<std::pair<std::string_view, Names>> ignored_;
};

}  // namespace

Argument renamed(Argument argument) {
  for (const auto& [theirs, ours] : kRenamed) {
    if (argument.name == dashed(std::string(theirs))) argument.name = ours;
  }
  return argument;
}

bool displaces(const Argument& argument, const Argument& other) {
  if (argument.name == "epochs" && other.name == "max-steps") return true;
  if (argument.name == "batch-size" && other.name == "gradient-accumulation-steps") return true;
  const auto are_both_in = [&](std::string_view group) {
    const Names names = listed(dashed(std::string(group)));
    return std::ranges::count(names, argument.name) > 0 &&
           std::ranges::count(names, other.name) > 0;
  };
  return std::ranges::any_of(kRivals, are_both_in) ||
         std::ranges::any_of(kSwitches, [&](const auto& entry) {
           return are_both_in(fmt::format("{} {}", entry[0], entry[1]));
         });
}

Arguments translate_trainer(Arguments arguments, const std::function<bool(std::string)>& declares,
                            std::vector<std::string>& notes) {
  return Translator(std::move(arguments), declares)(notes);
}

Names trainer_names() {
  Names names = listed(kTranslated);
  for (const auto& entry : kRenamed) names.emplace_back(entry.first);
  for (const auto& entry : kSwitches) names.emplace_back(entry[0]);
  for (const Ignored& entry : kIgnored) names = concat({names, listed(entry.names)});
  for (const Refused& entry : kRefused) names = concat({names, listed(entry.names)});
  return names;
}

}  // namespace octavo
