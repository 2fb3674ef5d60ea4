"""What Trainer needs for each task: a model with its head, encoded examples, and the scores.

A library that only one task needs is imported there, so that a GPU's kit runs without it.
"""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from scipy.special import expit, softmax
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import (
    accuracy_score,
    f1_score,
    matthews_corrcoef,
    roc_auc_score,
    root_mean_squared_error,
)
from transformers import (
    AutoModelForMaskedLM,
    AutoModelForMultipleChoice,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    DataCollatorForLanguageModeling,
    DataCollatorForMultipleChoice,
    DataCollatorForTokenClassification,
    DataCollatorWithPadding,
)

import squad
from default_jobs import read_conll
from squad_reference import answer_all

Example = dict[str, Any]
Scores = dict[str, float]


def read_rows(path: Path, **dialect: Any) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


@dataclass
class Task(ABC):
    tokenizer: Any
    train: Path
    max_length: int
    stride: int

    @abstractmethod
    def model(self, name: str) -> Any: ...

    @abstractmethod
    def examples(self, path: Path) -> list[Example]: ...

    @abstractmethod
    def scores(self, trainer: Any, path: Path) -> Scores: ...

    def collator(self, **padding: Any) -> Any:
        return DataCollatorWithPadding(self.tokenizer, **padding)

    def lengths(self, examples: list[Example]) -> list[int] | None:
        """By which to group them, where Trainer cannot tell."""
        return None

    def encode(self, *columns: Iterable[str], labels: Iterable[object]) -> list[Example]:
        inputs = self.tokenizer(*map(list, columns), truncation=True, max_length=self.max_length)
        return [
            {name: rows[i] for name, rows in inputs.items()} | {"label": label}
            for i, label in enumerate(labels)
        ]


class Classify(Task):
    """A CSV file with a header: text, label."""

    def classes(self) -> list[str]:
        return sorted({label for _, label in read_rows(self.train)[1:]})

    def model(self, name: str) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=len(self.classes())
        )

    def examples(self, path: Path) -> list[Example]:
        classes = self.classes()
        texts, names = zip(*read_rows(path)[1:], strict=True)
        return self.encode(texts, labels=map(classes.index, names))

    def scores(self, trainer: Any, path: Path) -> Scores:
        logits, truth, _ = trainer.predict(self.examples(path))
        predicted = logits.argmax(-1)
        scores = {
            "accuracy": accuracy_score(truth, predicted),
            "f1_macro": f1_score(truth, predicted, average="macro"),
            "mcc": matthews_corrcoef(truth, predicted),
        }
        if logits.shape[1] == 2:
            scores["f1"] = f1_score(truth, predicted)
            scores["auc"] = roc_auc_score(truth, softmax(logits, axis=1)[:, 1])
        return scores


class Multilabel(Task):
    """A TSV file with no header, as GoEmotions has: text, label numbers with commas between."""

    @staticmethod
    def read(path: Path) -> list[tuple[str, set[int]]]:
        rows = read_rows(path, delimiter="\t")
        return [(text, set(map(int, labels.split(",")))) for text, labels, *_ in rows]

    def label_count(self) -> int:
        return 1 + max(max(labels) for _, labels in self.read(self.train))

    def model(self, name: str) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=self.label_count(), problem_type="multi_label_classification"
        )

    def examples(self, path: Path) -> list[Example]:
        every = range(self.label_count())
        texts, sets = zip(*self.read(path), strict=True)
        return self.encode(texts, labels=([float(i in own) for i in every] for own in sets))

    def scores(self, trainer: Any, path: Path) -> Scores:
        logits, truth, _ = trainer.predict(self.examples(path))
        return {
            "auc": roc_auc_score(truth, expit(logits), average="macro"),
            "f1_micro": f1_score(truth, logits > 0, average="micro"),
            "f1_macro": f1_score(truth, logits > 0, average="macro"),
        }


class Regress(Task):
    """A TSV file with a header and literal quotes, as STS-B has: ..., a text or two, a score."""

    def model(self, name: str) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(name, num_labels=1)

    def examples(self, path: Path) -> list[Example]:
        rows = read_rows(path, delimiter="\t", quoting=csv.QUOTE_NONE)[1:]
        *texts, values = zip(*(row[-3:] for row in rows), strict=True)
        return self.encode(*texts, labels=map(float, values))

    def scores(self, trainer: Any, path: Path) -> Scores:
        values, truth, _ = trainer.predict(self.examples(path))
        return {
            "pearson": float(pearsonr(values.ravel(), truth).statistic),
            "spearman": float(spearmanr(values.ravel(), truth).statistic),
            "rmse": float(root_mean_squared_error(truth, values.ravel())),
        }


@dataclass
class Several(Task):
    """A CSV file, or a TSV file with literal quotes, that has `text` and the targets' columns."""

    targets: list[str]

    def model(self, name: str) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(
            name, num_labels=len(self.targets), problem_type="regression"
        )

    def examples(self, path: Path) -> list[Example]:
        dialect = {} if path.suffix == ".csv" else {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
        header, *lines = read_rows(path, **dialect)
        rows = [dict(zip(header, line, strict=True)) for line in lines]
        labels = ([float(row[name]) for name in self.targets] for row in rows)
        return self.encode((row["text"] for row in rows), labels=labels)

    def scores(self, trainer: Any, path: Path) -> Scores:
        values, truth, _ = trainer.predict(self.examples(path))
        return {
            "pearson": float(pearsonr(values, truth).statistic.mean()),
            "rmse": float(root_mean_squared_error(truth, values)),
        }


class Answer(Task):
    """A SQuAD file. An example is a window."""

    def model(self, name: str) -> Any:
        return AutoModelForQuestionAnswering.from_pretrained(name, num_labels=2)

    def examples(self, path: Path) -> list[Example]:
        examples: list[Example] = []
        for question in squad.read_questions(path):
            for window in squad.windows(self.tokenizer, question, self.max_length, self.stride):
                start, end = squad.target(question, window)
                examples.append({**window.inputs, "start_positions": start, "end_positions": end})
        return examples

    def scores(self, trainer: Any, path: Path) -> Scores:
        questions = squad.read_questions(path)
        answers = answer_all(trainer.model, self.tokenizer, questions, self.max_length, self.stride)
        return squad.score(questions, answers)


class Tag(Task):
    """A CoNLL file with tabs: a word, its tag."""

    def tags(self) -> list[str]:
        return sorted({tag for _, tags in read_conll(self.train) for tag in tags})

    def model(self, name: str) -> Any:
        return AutoModelForTokenClassification.from_pretrained(name, num_labels=len(self.tags()))

    def collator(self, **padding: Any) -> Any:
        return DataCollatorForTokenClassification(self.tokenizer, **padding)

    def examples(self, path: Path) -> list[Example]:
        known, examples = self.tags(), []
        for words, tags in read_conll(path):
            inputs = self.tokenizer(
                words, is_split_into_words=True, truncation=True, max_length=self.max_length
            )
            labels = [
                -100 if word in (None, before) else known.index(tags[word])
                for before, word in pairwise([None, *inputs.word_ids()])
            ]
            examples.append({**inputs, "labels": labels})
        return examples

    def scores(self, trainer: Any, path: Path) -> Scores:
        from seqeval.metrics import f1_score as entity_f1

        known = self.tags()
        logits, truth, _ = trainer.predict(self.examples(path))
        actual, predicted = (
            [[known[i] for i in row[own >= 0]] for row, own in zip(rows, truth, strict=True)]
            for rows in (truth, logits.argmax(-1))
        )
        return {"f1": entity_f1(actual, predicted)}


class Choose(Task):
    """A CSV file with a header, or CODAH's TSV file: ..., a prompt, four endings, an index."""

    def model(self, name: str) -> Any:
        return AutoModelForMultipleChoice.from_pretrained(name)

    def collator(self, **padding: Any) -> Any:
        return DataCollatorForMultipleChoice(self.tokenizer, **padding)

    def examples(self, path: Path) -> list[Example]:
        is_csv = path.suffix == ".csv"
        rows = (
            read_rows(path)[1:]
            if is_csv
            else read_rows(path, delimiter="\t", quoting=csv.QUOTE_NONE)
        )
        examples = []
        for prompt, *endings, right in (row[-6:] for row in rows):
            inputs = self.tokenizer(
                [prompt] * 4, endings, truncation=True, max_length=self.max_length
            )
            examples.append({**inputs, "label": int(right)})
        return examples

    def lengths(self, examples: list[Example]) -> list[int] | None:
        return [max(map(len, example["input_ids"])) for example in examples]

    def scores(self, trainer: Any, path: Path) -> Scores:
        logits, truth, _ = trainer.predict(self.examples(path))
        return {"accuracy": accuracy_score(truth, logits.argmax(-1))}


class Mask(Task):
    """A CSV file with a header, whose first column has the texts."""

    def model(self, name: str) -> Any:
        return AutoModelForMaskedLM.from_pretrained(name)

    def collator(self, **padding: Any) -> Any:
        return DataCollatorForLanguageModeling(
            self.tokenizer, pad_to_multiple_of=padding.get("max_length")
        )

    def examples(self, path: Path) -> list[Example]:
        texts = (row[0] for row in read_rows(path)[1:])
        return [dict(self.tokenizer(t, truncation=True, max_length=self.max_length)) for t in texts]

    def scores(self, trainer: Any, path: Path) -> Scores:
        """Batch by batch, since all the logits would not fit in memory."""
        loss = right = count = 0.0
        for batch in trainer.get_eval_dataloader(self.examples(path)):
            with torch.no_grad():
                logits = trainer.model.eval()(**batch).logits
            logits, labels = (x[batch["labels"] >= 0] for x in (logits, batch["labels"]))
            loss += torch.nn.functional.cross_entropy(logits, labels, reduction="sum").item()
            right += (logits.argmax(-1) == labels).sum().item()
            count += len(labels)
        return {"loss": loss / count, "accuracy": right / count}


class Ranker(torch.nn.Module):  # type: ignore[misc]
    """sentence-transformers' model and loss, as its own subclass of Trainer joins them."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

        super().__init__()
        self.ranking = MultipleNegativesRankingLoss(SentenceTransformer(name, device="cpu"))

    def forward(self, anchor: Any, positive: Any) -> dict[str, Any]:
        return {"loss": self.ranking([dict(anchor), dict(positive)], None)}


class Embed(Task):
    """A CSV file with a header: anchor, positive."""

    def model(self, name: str) -> Any:
        return Ranker(name)

    def collator(self, **padding: Any) -> Any:
        pad = DataCollatorWithPadding(self.tokenizer, **padding)
        return lambda rows: {key: dict(pad([row[key] for row in rows])) for key in rows[0]}

    def examples(self, path: Path) -> list[Example]:
        header, *rows = read_rows(path)
        encode = partial(self.tokenizer, truncation=True, max_length=self.max_length)
        return [dict(zip(header, map(encode, row), strict=True)) for row in rows]

    def lengths(self, examples: list[Example]) -> list[int] | None:
        return [max(len(text["input_ids"]) for text in example.values()) for example in examples]

    def scores(self, trainer: Any, path: Path) -> Scores:
        anchors, positives = (
            trainer.model.ranking.model.encode(list(texts), normalize_embeddings=True)
            for texts in zip(*read_rows(path)[1:], strict=True)
        )
        cosines = anchors @ positives.T
        ranks = (cosines >= cosines.diagonal()[:, None]).sum(1)
        recalls = {f"recall_at_{k}": float((ranks <= k).mean()) for k in (1, 10)}
        return {"mrr": float((1 / ranks).mean()), **recalls}


TASKS: dict[str, type[Task]] = {
    "classify": Classify,
    "multilabel": Multilabel,
    "regress": Regress,
    "qa": Answer,
    "tag": Tag,
    "choice": Choose,
    "mlm": Mask,
    "embed": Embed,
}
