"""Checks Octavo's loss, gradients, weights and predictions against transformers on the CPU.

The limits were set on the test plugin. An H100 is within them in the unrolled layouts, and has not
been checked in the others.

Any further flags, such as --devices or --plugin, go to each of Octavo's commands.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

from measure import SAMPLE
from step_log import lost_kernels, read_events

STEPS, RATE, BETA_1 = 5, 1e-4, 0.9
# Between them these use each program that a run can get.
LAYOUTS = {
    "fp32": "--precision fp32 --layers unrolled",
    "fp16": "--precision fp16 --layers unrolled",
    "plain": "--kernels off --layers unrolled",
    "fp16-plain": "--precision fp16 --kernels off --layers unrolled",
    "unrolled": "--layers unrolled",
    "loop": "--layers loop",
    "micro-batches": "--layers loop --micro-batch-tokens 128 --recompute on",
}
# The most that may differ: a step's loss; its gradient's norm, relatively; any tensor's first
# gradient, over its norm; the trained weights, over the distance that they moved; and a probability
# that the starting model gives.
LIMITS = {
    "fp32": {"loss": 1e-4, "norm": 1e-3, "gradient": 1e-3, "weights": 1e-2, "scores": 1e-4},
    "bf16": {"loss": 2e-3, "norm": 2e-2, "gradient": 1.5e-1, "weights": 1.5e-1, "scores": 3e-3},
    "fp16": {"loss": 3e-4, "norm": 3e-3, "gradient": 2e-2, "weights": 5e-2, "scores": 4e-4},
}


class Octavo:
    def __init__(self, program: str, flags: list[str], folder: Path) -> None:
        self.program, self.flags, self.folder = program, flags, folder

    def __call__(self, name: str, *flags: object) -> None:
        command = [self.program, name, *map(str, flags), *self.flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"FAILED: {' '.join(command)}\n{result.stderr[-2000:]}")

    def train(self, *flags: object) -> Path:
        self("train", "--out", self.folder / "run", "--overwrite", *flags)
        return self.folder / "run"


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def parameters_of(model: Any) -> dict[str, Any]:
    """Without the key biases, whose true gradient is zero."""
    return {name: w for name, w in model.named_parameters() if not name.endswith("key.bias")}


def flat_weights(model: Any) -> Any:
    return torch.cat([weight.detach().flatten() for weight in parameters_of(model).values()])


class Reference:
    """Steps over the whole sample, so that the order of its examples does not matter."""

    def __init__(self, name: str, start: Path) -> None:
        rows = read_rows(SAMPLE)
        classes = sorted({row["label"] for row in rows})
        torch.manual_seed(1)
        model = AutoModelForSequenceClassification.from_pretrained(
            name, id2label=dict(enumerate(classes))
        ).eval()
        tokenizer = AutoTokenizer.from_pretrained(name)
        model.save_pretrained(start)
        tokenizer.save_pretrained(start)
        batch = tokenizer([row["text"] for row in rows], padding=True, return_tensors="pt")
        labels = torch.tensor([classes.index(row["label"]) for row in rows])

        self.start, self.before = start, flat_weights(model)
        self.scores = model(**batch).logits.detach().softmax(-1)
        # The word table's rows, as a checkpoint has them: the padding's, then by their first use.
        self.words = list(
            dict.fromkeys([tokenizer.pad_token_id, *batch.input_ids.flatten().tolist()])
        )
        optimiser = torch.optim.AdamW(model.parameters(), lr=RATE, weight_decay=0)
        steps: list[list[float]] = []
        for _ in range(STEPS):
            loss = model(**batch, labels=labels).loss
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            if not steps:
                self.gradients = {name: w.grad.clone() for name, w in parameters_of(model).items()}
            steps.append([loss.item(), norm.item()])
            optimiser.step()
            optimiser.zero_grad()
        self.losses, self.norms = torch.tensor(steps).T
        self.after = flat_weights(model)

    def gradient_error(self, run: Path) -> float:
        """After one step, Adam's mean is a fixed share of the clipped gradient."""
        state = load_file(run / "checkpoints/step-1/state.safetensors")
        errors = []
        for name, whole in self.gradients.items():
            expected = whole[self.words] if "word_embeddings" in name else whole
            actual = state[f"means/{name}"] / (1 - BETA_1)
            errors.append((actual - expected).norm() / expected.norm())
        return float(torch.stack(errors).max())

    def errors(self, octavo: Octavo, layout: list[str]) -> tuple[str, dict[str, float]]:
        """The precision that Octavo used, and how far it is from the reference."""
        settings = f"--batch-size {len(self.scores)} --learning-rate {RATE} --schedule constant"
        settings += " --warmup 0 --weight-decay 0 --dropout 0"
        job = ["--model", self.start, "--train", SAMPLE, *settings.split(), *layout]
        gradient = self.gradient_error(octavo.train(*job, "--max-steps", 1))
        run = octavo.train(*job, "--max-steps", STEPS)
        if note := lost_kernels(run):
            sys.exit(f"FAILED: {note}")
        steps = [[step["loss"], step["grad_norm"]] for step in read_events(run, "step")]
        losses, norms = torch.tensor(steps).T
        trained = AutoModelForSequenceClassification.from_pretrained(run / "model")

        out = octavo.folder / "predictions.csv"
        flags = layout[: layout.index("--recompute")] if "--recompute" in layout else layout
        octavo("predict", "--model", self.start, "--data", SAMPLE, "--out", out, *flags)
        rows = read_rows(out)
        scores = torch.tensor([[float(r[k]) for k in r if k.startswith("score_")] for r in rows])
        moved = (self.after - self.before).norm()
        return read_events(run, "devices")[0]["precision"], {
            "loss": (losses - self.losses).abs().max().item(),
            "norm": (norms / self.norms - 1).abs().max().item(),
            "gradient": gradient,
            "weights": ((flat_weights(trained) - self.after).norm() / moved).item(),
            "scores": (scores - self.scores).abs().max().item(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--octavo", required=True, help="the program")
    parser.add_argument("--model", required=True)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, required=True)
    args, flags = parser.parse_known_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()

    is_well = True
    with tempfile.TemporaryDirectory() as folder:
        octavo = Octavo(args.octavo, flags, Path(folder))
        reference = Reference(args.model, octavo.folder / "start")
        for name in args.layouts:
            precision, errors = reference.errors(octavo, LAYOUTS[name].split())
            over = [key for key, error in errors.items() if not error <= LIMITS[precision][key]]
            cells = "  ".join(f"{key} {error:.1e}" for key, error in errors.items())
            verdict = "FAILED: " + ", ".join(over) if over else "ok"
            print(f"{name:<15}in {precision}  {cells}  {verdict}", flush=True)
            is_well &= not over
    sys.exit(0 if is_well else 1)


if __name__ == "__main__":
    main()
