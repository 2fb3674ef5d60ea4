"""Fine-tunes a model with transformers' Trainer, and writes its speed and scores as JSON."""

import argparse
import json
import time
from pathlib import Path

from transformers import AutoTokenizer, Trainer, TrainingArguments, set_seed

from trainer_tasks import TASKS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TASKS, default="classify")
    parser.add_argument("--model", required=True)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--valid", type=Path, required=True)
    parser.add_argument("--epochs", type=float, required=True)
    parser.add_argument("--max-steps", type=int, default=-1)
    parser.add_argument("--learning-rate", type=float, required=True)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--max-length", type=int, default=128)
    parser.add_argument("--stride", type=int, default=128)
    parser.add_argument("--grouped", action="store_true", help="batch texts of similar length")
    parser.add_argument("--platform", choices=["cpu", "cuda"], default="cpu", help="cuda is bf16")
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--out", type=Path, required=True)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    task = TASKS[args.task](tokenizer, args.train, args.max_length, args.stride)
    examples = task.examples(args.train)
    trainer = Trainer(
        model=task.model(args.model),
        args=TrainingArguments(
            output_dir=str(args.out),
            num_train_epochs=args.epochs,
            max_steps=args.max_steps,
            learning_rate=args.learning_rate,
            per_device_train_batch_size=args.batch_size,
            per_device_eval_batch_size=args.batch_size,
            train_sampling_strategy="group_by_length" if args.grouped else "random",
            weight_decay=0.01,
            warmup_steps=0.1,
            seed=args.seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=args.platform == "cpu",
            bf16=args.platform == "cuda",
        ),
        train_dataset=examples,
        processing_class=tokenizer,
    )
    start = time.perf_counter()
    trainer.train()
    seconds = time.perf_counter() - start

    summary = {
        "examples_per_second": len(examples) * trainer.state.epoch / seconds,
        "valid": task.scores(trainer, args.valid),
    }
    trainer.save_model(str(args.out / "model"))
    (args.out / "summary.json").write_text(json.dumps(summary))


if __name__ == "__main__":
    main()
