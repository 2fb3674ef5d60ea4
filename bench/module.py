"""Times a PyTorch module with mean pooling against Octavo's own, in turn, on the tweets."""

import tempfile
from pathlib import Path
from typing import Any

from torch import nn
from transformers import AutoModel

import octavo
from compare import MINILM, spread
from measure import TWEETS, package_arguments

STEPS = 100


class MeanPooling(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(MINILM)
        self.out = nn.Sequential(nn.Dropout(0.1), nn.Linear(self.encoder.config.hidden_size, 3))

    def forward(self, ids: Any, mask: Any) -> Any:
        states = self.encoder(ids, attention_mask=mask).last_hidden_state
        return self.out((states * mask.unsqueeze(-1)).sum(1) / mask.sum(1, keepdim=True))


def speed(data: Path, **options: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = octavo.train(
            train=data, max_steps=STEPS, platform="cpu", progress="off", out=folder, **options
        )
        return float(run.summary["examples_per_second"])


def main() -> None:
    args = package_arguments(__doc__)
    module, data = MeanPooling(), args.data / TWEETS
    rounds = [
        (speed(data, model=MINILM, pooling="mean"), speed(data, model=module))
        for _ in range(args.rounds)
    ]
    print(f"--pooling mean: {spread([own for own, _ in rounds], 1)} examples a second")
    print(f"the module: {spread([theirs for _, theirs in rounds], 1)} examples a second")
    print(f"their ratio: {spread([theirs / own for own, theirs in rounds], 3)}")


if __name__ == "__main__":
    main()
