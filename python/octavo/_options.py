"""Each function's keywords. `make format` writes this from the program's flags."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Data = Any  # A path, a frame, a data set or a list of dicts; or a list of those.
Column = str | int
Model = Any  # A name or a path; or for `train` and `plan`, a PyTorch module.
Task = Literal[
    "auto",
    "classify",
    "multilabel",
    "regress",
    "qa",
    "tag",
    "choice",
    "mlm",
    "embed",
]
WITH_COMMAS = ["choices", "label", "only_folds"]  # A list goes as one word.


class TrainerArguments(TypedDict, total=False):
    accelerator_config: Any
    activation_checkpointing: Any
    activation_checkpointing_kwargs: Any
    adafactor: Any
    auto_find_batch_size: Any
    average_tokens_across_devices: Any
    batch_eval_metrics: Any
    bf16: Any
    bf16_full_eval: Any
    cache_dir: Any
    config_name: Any
    data_seed: Any
    dataloader_drop_last: Any
    dataloader_in_order: Any
    dataloader_multiprocessing_context: Any
    dataloader_num_workers: Any
    dataloader_persistent_workers: Any
    dataloader_pin_memory: Any
    dataloader_prefetch_factor: Any
    dataset_config_name: Any
    dataset_name: Any
    ddp_backend: Any
    ddp_broadcast_buffers: Any
    ddp_bucket_cap_mb: Any
    ddp_find_unused_parameters: Any
    ddp_static_graph: Any
    ddp_timeout: Any
    debug: Any
    deepspeed: Any
    disable_tqdm: Any
    do_eval: Any
    do_predict: Any
    do_regression: Any
    do_train: Any
    doc_stride: Any
    early_stopping_patience: Any
    ema_decay: Any
    enable_jit_checkpoint: Any
    eval_accumulation_steps: Any
    eval_dataset: Any
    eval_delay: Any
    eval_do_concat_batches: Any
    eval_on_start: Any
    eval_steps: Any
    eval_strategy: Any
    eval_use_gather_object: Any
    evaluation_strategy: Any
    fp16: Any
    fp16_backend: Any
    fp16_full_eval: Any
    fp16_opt_level: Any
    fsdp: Any
    fsdp_config: Any
    fsdp_min_num_params: Any
    fsdp_transformer_layer_cls_to_wrap: Any
    full_determinism: Any
    gradient_accumulation_steps: Any
    gradient_checkpointing: Any
    gradient_checkpointing_kwargs: Any
    greater_is_better: Any
    group_by_length: Any
    half_precision_backend: Any
    hub_always_push: Any
    hub_model_id: Any
    hub_private_repo: Any
    hub_revision: Any
    hub_strategy: Any
    hub_token: Any
    ignore_data_skip: Any
    ignore_mismatched_sizes: Any
    include_for_metrics: Any
    include_inputs_for_metrics: Any
    include_num_input_tokens_seen: Any
    include_tokens_per_second: Any
    jit_mode_eval: Any
    label_column_name: Any
    label_names: Any
    label_smoothing_factor: Any
    length_column_name: Any
    liger_kernel_config: Any
    load_best_model_at_end: Any
    local_rank: Any
    log_level: Any
    log_level_replica: Any
    log_on_each_node: Any
    logging_dir: Any
    logging_first_step: Any
    logging_nan_inf_filter: Any
    logging_steps: Any
    logging_strategy: Any
    lora_modules_to_save: Any
    lora_r: Any
    lora_rank: Any
    lora_target_modules: Any
    lr_scheduler_kwargs: Any
    lr_scheduler_type: Any
    max_eval_samples: Any
    max_predict_samples: Any
    max_seq_length: Any
    max_train_samples: Any
    metric_for_best_model: Any
    metric_name: Any
    model_name_or_path: Any
    model_revision: Any
    modules_to_save: Any
    mp_parameters: Any
    n_best_size: Any
    neftune_noise_alpha: Any
    no_cuda: Any
    null_score_diff_threshold: Any
    num_train_epochs: Any
    optim: Any
    optim_args: Any
    optim_target_modules: Any
    output_dir: Any
    overwrite_cache: Any
    overwrite_output_dir: Any
    pad_to_max_length: Any
    parallelism_config: Any
    past_index: Any
    peft_config: Any
    per_device_eval_batch_size: Any
    per_device_train_batch_size: Any
    per_gpu_eval_batch_size: Any
    per_gpu_train_batch_size: Any
    prediction_loss_only: Any
    preprocessing_num_workers: Any
    project: Any
    push_to_hub: Any
    push_to_hub_model_id: Any
    push_to_hub_organization: Any
    push_to_hub_token: Any
    ray_scope: Any
    remove_unused_columns: Any
    report_to: Any
    restore_callback_states_from_checkpoint: Any
    resume_from_checkpoint: Any
    save_on_each_node: Any
    save_only_model: Any
    save_safetensors: Any
    save_steps: Any
    save_strategy: Any
    save_total_limit: Any
    shuffle_seed: Any
    shuffle_train_dataset: Any
    skip_memory_metrics: Any
    target_modules: Any
    task_name: Any
    test_file: Any
    text_column_names: Any
    tf32: Any
    token: Any
    tokenizer_name: Any
    torch_compile: Any
    torch_compile_backend: Any
    torch_compile_mode: Any
    torch_empty_cache_steps: Any
    torchdynamo: Any
    tpu_metrics_debug: Any
    tpu_num_cores: Any
    trackio_bucket_id: Any
    trackio_space_id: Any
    trackio_static_space_id: Any
    train_dataset: Any
    train_file: Any
    train_sampling_strategy: Any
    trust_remote_code: Any
    use_auth_token: Any
    use_cache: Any
    use_cpu: Any
    use_dora: Any
    use_fast_tokenizer: Any
    use_ipex: Any
    use_legacy_prediction_loop: Any
    use_liger_kernel: Any
    use_mps_device: Any
    use_rslora: Any
    validation_file: Any
    version_2_with_negative: Any
    warmup_ratio: Any
    warmup_steps: Any


class Train(TrainerArguments, total=False):
    model: Model | None
    dropout: float | None
    head_dropout: float | None
    pooling: Literal["cls", "mean", "mean-max", "attention"] | None
    freeze: int | None
    normalize_tweets: bool | None
    train: Data | None
    test: Data | None
    test_text: Column | None
    valid: Data | None
    valid_text: Column | None
    weight: Column | None
    exact_labels: bool | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    metrics_by: Column | None
    balance: Literal["none", "upsample", "downsample", "weights"] | None
    valid_fraction: float | None
    max_train_rows: int | None
    max_valid_rows: int | None
    folds: int | None
    group: Column | None
    fold_column: Column | None
    only_folds: int | str | Sequence[int] | None
    sweep: Mapping[str, Any] | str | Sequence[str] | None
    parallel_runs: int | Literal["auto"] | None
    batch_size: int | None
    per_device_batch_size: int | None
    epochs: float | None
    max_steps: int | None
    learning_rate: float | None
    scale_learning_rate: Literal["none", "linear", "sqrt"] | None
    layer_decay: float | None
    label_smoothing: float | None
    weight_decay: float | None
    adam_beta1: float | None
    adam_beta2: float | None
    adam_epsilon: float | None
    warmup: float | None
    schedule: Literal["linear", "cosine", "constant"] | None
    max_grad_norm: float | None
    seed: int | None
    ema: float | None
    adversarial: Literal["none", "fgm", "awp"] | None
    adversarial_size: float | None
    adversarial_start: float | None
    reinit_layers: int | None
    head_learning_rate: float | None
    lora: int | None
    lora_alpha: float | None
    lora_dropout: float | None
    lora_targets: str | Sequence[str] | None
    focal_gamma: float | None
    huber_delta: float | None
    teacher: Path | None
    teacher_temperature: float | None
    teacher_weight: float | None
    add_tokens: str | Sequence[str] | None
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
    micro_batch_tokens: int | None
    layers: Literal["auto", "loop", "unrolled"] | None
    step_timeout: str | float | None
    recompute: Literal["auto", "on", "off"] | None
    out: Path | None
    resume_from: Path | None
    overwrite: bool | None
    eval_every: str | int | None
    save_every: str | int | None
    best_by: str | None
    calibrate: bool | None
    keep: int | None
    patience: int | None
    time_limit: str | float | None
    finish_in: str | float | None
    track: Literal["none", "wandb"] | None
    run_name: str | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Plan(TrainerArguments, total=False):
    model: Model | None
    dropout: float | None
    head_dropout: float | None
    pooling: Literal["cls", "mean", "mean-max", "attention"] | None
    freeze: int | None
    normalize_tweets: bool | None
    train: Data | None
    test: Data | None
    test_text: Column | None
    valid: Data | None
    valid_text: Column | None
    weight: Column | None
    exact_labels: bool | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    metrics_by: Column | None
    balance: Literal["none", "upsample", "downsample", "weights"] | None
    valid_fraction: float | None
    max_train_rows: int | None
    max_valid_rows: int | None
    folds: int | None
    group: Column | None
    fold_column: Column | None
    only_folds: int | str | Sequence[int] | None
    sweep: Mapping[str, Any] | str | Sequence[str] | None
    parallel_runs: int | Literal["auto"] | None
    batch_size: int | None
    per_device_batch_size: int | None
    epochs: float | None
    max_steps: int | None
    learning_rate: float | None
    scale_learning_rate: Literal["none", "linear", "sqrt"] | None
    layer_decay: float | None
    label_smoothing: float | None
    weight_decay: float | None
    adam_beta1: float | None
    adam_beta2: float | None
    adam_epsilon: float | None
    warmup: float | None
    schedule: Literal["linear", "cosine", "constant"] | None
    max_grad_norm: float | None
    seed: int | None
    ema: float | None
    adversarial: Literal["none", "fgm", "awp"] | None
    adversarial_size: float | None
    adversarial_start: float | None
    reinit_layers: int | None
    head_learning_rate: float | None
    lora: int | None
    lora_alpha: float | None
    lora_dropout: float | None
    lora_targets: str | Sequence[str] | None
    focal_gamma: float | None
    huber_delta: float | None
    teacher: Path | None
    teacher_temperature: float | None
    teacher_weight: float | None
    add_tokens: str | Sequence[str] | None
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
    micro_batch_tokens: int | None
    layers: Literal["auto", "loop", "unrolled"] | None
    step_timeout: str | float | None
    recompute: Literal["auto", "on", "off"] | None
    out: Path | None
    resume_from: Path | None
    overwrite: bool | None
    eval_every: str | int | None
    save_every: str | int | None
    best_by: str | None
    calibrate: bool | None
    keep: int | None
    patience: int | None
    time_limit: str | float | None
    finish_in: str | float | None
    track: Literal["none", "wandb"] | None
    run_name: str | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None
    target: str | None
    dump: Path | None


class Evaluate(TrainerArguments, total=False):
    model: Path | Sequence[Path] | None
    threshold: float | None
    data: Data | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
    micro_batch_tokens: int | None
    layers: Literal["auto", "loop", "unrolled"] | None
    step_timeout: str | float | None
    metrics_by: Column | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Predict(TrainerArguments, total=False):
    model: Path | Sequence[Path] | None
    threshold: float | None
    data: Data | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
    micro_batch_tokens: int | None
    layers: Literal["auto", "loop", "unrolled"] | None
    step_timeout: str | float | None
    out: Path | Sequence[Path] | None
    like: Data | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Serve(TrainerArguments, total=False):
    threshold: float | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    skip_bad_rows: bool | None
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
    micro_batch_tokens: int | None
    layers: Literal["auto", "loop", "unrolled"] | None
    step_timeout: str | float | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Export(TypedDict, total=False):
    model: Model | None
    format: str | None
    quantize: Literal["none", "int8"] | None
    external_data: bool | None
    out: Path | None
    overwrite: bool | None
    data: Data | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Push(TypedDict, total=False):
    model: Model | None
    repo: str | None
    public: bool | None
    base_model: str | None
    dry_run: bool | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Blend(TypedDict, total=False):
    out: Path | None
    like: Data | None
    data: Data | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Inspect(TrainerArguments, total=False):
    model: Model | None
    normalize_tweets: bool | None
    valid: Data | None
    valid_text: Column | None
    weight: Column | None
    exact_labels: bool | None
    task: Task | None
    text: Column | None
    text_pair: Column | None
    label: Column | Sequence[Column] | None
    choices: Column | Sequence[Column] | None
    negative: Column | None
    id: Column | None
    positive_label: str | int | None
    max_length: int | None
    truncate: Literal["end", "start", "middle"] | None
    long_texts: Literal["truncate", "windows"] | None
    stride: int | None
    max_windows: int | None
    max_answer_length: int | None
    header: Literal["auto", "yes", "no"] | None
    separator: str | None
    quoting: Literal["auto", "on", "off", "single"] | None
    encoding: str | None
    skip_lines: int | None
    skip_bad_rows: bool | None
    config: Path | Sequence[Path] | None
    progress: Literal["auto", "bar", "lines", "json", "off", "quiet"] | None


class Devices(TypedDict, total=False):
    platform: Literal["auto", "tpu", "cuda", "cpu"] | None
    devices: int | None
    hosts: int | None
    plugin: Path | None
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None
    kernels: bool | None
    deterministic: bool | None
    compile_cache: bool | None
