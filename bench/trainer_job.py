"""Fine-tunes a model with transformers' Trainer, and writes its steps and scores as JSON."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from step_log import note_event
from trainer_tasks import TASKS, Several


class StepNotes(TrainerCallback):  # type: ignore[misc]
    def on_step_end(self, args: Any, *_: Any, **__: Any) -> None:
        note_event(Path(args.output_dir), "step", examples=args.train_batch_size)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TASKS, default="classify")
    parser.add_argument("--model", required=True)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--valid", type=Path)
    parser.add_argument("--label", help="the columns of several numbers, in a file with a header")
    parser.add_argument("--text", help="as Octavo needs it; each task knows its layout")
    parser.add_argument("--choices", help="the same")
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--max-steps", type=int, default=-1)
    parser.add_argument("--learning-rate", type=float, default=TrainingArguments.learning_rate)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--max-length", type=int, default=128)
    parser.add_argument("--stride", type=int, default=128)
    parser.add_argument("--save-every", type=int, help="steps between checkpoints")
    parser.add_argument("--padded", action="store_true", help="pad every text to --max-length")
    parser.add_argument("--grouped", action="store_true", help="batch texts of similar length")
    parser.add_argument("--compile", action="store_true", help="with torch.compile")
    parser.add_argument("--graphs", action="store_true", help="compile into a few CUDA graphs")
    parser.add_argument("--tuned", action="store_true", help="with the settings that suit a GPU")
    parser.add_argument("--lora", type=int, help="the rank of PEFT's adapters, for classify")
    parser.add_argument("--platform", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--defaults", action="store_true", help="with Trainer's own recipe")
    return parser.parse_args()


def recipe(args: argparse.Namespace) -> dict[str, object]:
    """With Octavo's warm-up and weight decay."""
    devices = torch.cuda.device_count() if args.platform == "cuda" else 1
    return {
        "num_train_epochs": args.epochs,
        "learning_rate": args.learning_rate,
        "per_device_train_batch_size": args.batch_size // devices,
        "weight_decay": 0.01,
        "warmup_steps": 0.1,
    }


def tuning(platform: str) -> dict[str, object]:
    has_bf16 = platform == "cpu" or torch.cuda.is_bf16_supported(including_emulation=False)
    return {
        "bf16" if has_bf16 else "fp16": True,
        "optim": "adamw_torch_fused",
        "dataloader_num_workers": max(2, (os.cpu_count() or 0) // 2),
        "dataloader_persistent_workers": True,
        "logging_nan_inf_filter": False,  # It waits for each step's loss.
    }


def main() -> None:
    args = parse_arguments()
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    task = TASKS[args.task](tokenizer, args.train, args.max_length, args.stride)
    if args.label and "," in args.label:
        task = Several(tokenizer, args.train, args.max_length, args.stride, args.label.split(","))
    model = task.model(args.model)
    if args.tuned and model._supports_sdpa:
        model.set_attn_implementation("sdpa")
        torch.backends.cuda.enable_cudnn_sdp(False)  # It makes a new plan for each length.
    if args.lora:
        from peft import LoraConfig, get_peft_model

        adapters = LoraConfig(task_type="SEQ_CLS", r=args.lora, lora_alpha=2 * args.lora)
        model = get_peft_model(model, adapters)
    collator = task.collator()
    if args.padded:
        collator = task.collator(padding="max_length", max_length=args.max_length)
    elif args.graphs:  # Each length has a graph of its own.
        collator = task.collator(pad_to_multiple_of=args.max_length // 8)
    examples = task.examples(args.train)
    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            output_dir=str(args.out),
            max_steps=args.max_steps,
            per_device_eval_batch_size=args.batch_size,
            train_sampling_strategy="group_by_length" if args.grouped else "random",
            seed=args.seed,
            save_strategy="steps" if args.save_every else "no",
            save_steps=args.save_every or 0,
            torch_compile=args.compile,
            torch_compile_mode="reduce-overhead" if args.graphs else None,
            dataloader_drop_last=args.compile,  # A short batch would compile anew, and be timed.
            report_to="none",
            disable_tqdm=True,
            use_cpu=args.platform == "cpu",
            **({} if args.defaults else recipe(args)),
            **(tuning(args.platform) if args.tuned else {}),
        ),
        train_dataset=examples,
        processing_class=tokenizer,
        data_collator=collator,
        callbacks=[StepNotes()],
    )
    if args.grouped and (lengths := task.lengths(examples)):
        sampler = LengthGroupedSampler(args.batch_size, lengths=lengths)
        trainer._get_train_sampler = lambda *_: sampler
    trainer.train()
    if args.platform == "cuda":
        note_event(args.out, "memory", device_bytes=torch.cuda.max_memory_allocated())
    trainer.save_model(str(args.out / "model"))
    if args.valid:
        summary = {"valid": task.scores(trainer, args.valid)}
        (args.out / "summary.json").write_text(json.dumps(summary))


if __name__ == "__main__":
    main()
