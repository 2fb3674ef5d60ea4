"""The jobs on which the defaults are judged, cut from public data to sizes that suit two cores."""

import csv
import json
import math
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from squad import Question, read_questions

# A row is its texts and then its label, or a Question.
Rows = list[Any]
Splits = tuple[Rows, Rows, Rows]  # To train, to validate and to test.
SPLITS = "train", "valid", "test"
CSV_HEADERS = {
    "classify": ["text", "label"],
    "choice": ["prompt", *"ABCD", "label"],
    "mlm": ["text"],
    "embed": ["anchor", "positive"],
}
SUFFIXES = {"qa": ".json", "tag": ".conll", **dict.fromkeys(CSV_HEADERS, ".csv")}
ANNOYANCE = "3"


def read(path: Path, *columns: int, header: bool = True, **dialect: Any) -> Rows:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t", **dialect))
    return [[" ".join(row[column].split()) for column in columns] for row in rows[header:]]


def drawn(rows: Rows, *counts: int) -> list[Rows]:
    """Samples of those sizes, which share no row."""
    picked = iter(random.Random(0).sample(rows, sum(counts)))
    return [[next(picked) for _ in range(count)] for count in counts]


def tweets(data: Path) -> Splits:
    train, valid = drawn(read(data / "tweet-sentiment/train_set.csv", 0, 1), 6000, 600)
    return train, valid, read(data / "tweet-sentiment/dev_set.csv", 0, 1)


def topics(data: Path) -> Splits:
    train, valid, test = (
        read(data / f"sib200/eng_Latn/{name}.tsv", 2, 1) for name in ("train", "dev", "test")
    )
    return train, valid, test


def intents(data: Path, rows: int) -> Splits:
    train, valid = drawn(read(data / "banking77/train.csv", 0, 1), rows, max(rows // 10, 300))
    return train, valid, read(data / "banking77/test.csv", 0, 1)


def emotions(data: Path, rows: int = 6000) -> Splits:
    train, valid = drawn(read(data / "goemotions/train.tsv", 0, 1, header=False), rows, 1000)
    return train, valid, read(data / "goemotions/test.tsv", 0, 1, header=False)


def annoyance(data: Path) -> Splits:
    train, valid, test = (
        [[text, str(int(ANNOYANCE in labels.split(",")))] for text, labels in rows]
        for rows in emotions(data, 4000)
    )
    return train, valid, test


def similarity(data: Path) -> Splits:
    pairs, test = (
        read(data / f"stsb/{name}.tsv", -3, -2, -1, quoting=csv.QUOTE_NONE)
        for name in ("train", "dev")
    )
    train, valid = drawn(pairs, 4000, 500)
    return train, valid, test


def valence(data: Path) -> Splits:
    train, valid, test = drawn(read(data / "emobank/emobank.csv", 5, 2), 2000, 300, 2000)
    return train, valid, test


def feelings(data: Path) -> Splits:
    """Its label is a list of three numbers."""
    rows = [[text, values] for text, *values in read(data / "emobank/emobank.csv", 5, 2, 3, 4)]
    train, valid, test = drawn(rows, 4000, 500, 2000)
    return train, valid, test


def endings(data: Path) -> Splits:
    """A row is a prompt, four endings and the right one's index."""
    train, valid, test = (
        read(data / f"codah/{name}.tsv", *range(1, 7), header=False, quoting=csv.QUOTE_NONE)
        for name in ("train", "dev", "test")
    )
    return train, valid, test


def queries(data: Path) -> Splits:
    train, valid, test = ([row[:1] for row in rows] for rows in intents(data, 4000))
    return train, valid, test


def paired(rows: Rows) -> Rows:
    """Each text with another of its class. No text is in two pairs."""
    classes = defaultdict[str, list[str]](list)
    for text, label in drawn(rows, len(rows))[0]:
        classes[label].append(text)
    return [
        list(pair) for own in classes.values() for pair in zip(own[::2], own[1::2], strict=False)
    ]


def paraphrases(data: Path) -> Splits:
    train, valid, test = map(paired, intents(data, 9000))
    return train, valid, test


def read_conll(path: Path) -> Rows:
    """Each sentence's words, and their tags."""
    blocks = re.split(r"\n\s*\n", path.read_text(encoding="utf-8").strip())
    sentences = ([line.split("\t") for line in block.split("\n")] for block in blocks)
    return [list(map(list, zip(*lines, strict=True))) for lines in sentences]


def entities(data: Path) -> Splits:
    names = "wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"
    train, valid, test = (read_conll(data / "wnut17" / name) for name in names)
    return train, valid, test


def in_its_sentence(question: Question) -> Question:
    """With a context of only the sentences that its first answer touches."""
    start, text = question.answers[0]
    cuts = [0, *(gap.end() for gap in re.finditer(r"[.!?] (?=[A-Z])", question.context))]
    begin = max(cut for cut in cuts if cut <= start)
    end = min((cut for cut in cuts if cut >= start + len(text)), default=len(question.context))
    inside = [(at - begin, own) for at, own in question.answers if begin <= at <= end - len(own)]
    return Question(question.id, question.text, question.context[begin:end], inside)


def questions(data: Path) -> Splits:
    first, second = (
        list(map(in_its_sentence, read_questions(data / f"squad1-dev-halves/{name}-v1.1.json")))
        for name in ("dev", "test")
    )
    valid, test = drawn(second, 400, 1500)
    return drawn(first, 2500)[0], valid, test


def as_squad(question: Question) -> dict[str, object]:
    answers = [{"answer_start": start, "text": text} for start, text in question.answers]
    asked = {"id": question.id, "question": question.text, "answers": answers}
    return {"context": question.context, "qas": [asked]}


def f1_of_always(label: str, truths: Sequence[Sequence[str]]) -> float:
    having = sum(label in truth for truth in truths)
    return 2 * having / (having + len(truths))


@dataclass
class Job:
    task: str
    metric: str
    splits: Callable[[Path], Splits]
    targets: tuple[str, ...] = ()  # The columns of several numbers.

    def write(self, rows: Rows, stem: Path) -> Path:
        """In the layout that trainer_tasks.py reads for the task."""
        path = stem.with_suffix(SUFFIXES.get(self.task, ".tsv"))
        with path.open("w", newline="", encoding="utf-8") as file:
            if self.task == "qa":
                json.dump({"data": [{"paragraphs": list(map(as_squad, rows))}]}, file)
            elif self.task == "tag":
                for row in rows:
                    file.writelines([*(f"{w}\t{t}\n" for w, t in zip(*row, strict=True)), "\n"])
            elif self.task in CSV_HEADERS:
                csv.writer(file).writerows([CSV_HEADERS[self.task], *rows])
            elif self.targets:
                lines = [["text", *self.targets], *([text, *values] for text, values in rows)]
                file.writelines("\t".join(line) + "\n" for line in lines)
            elif self.task == "regress":
                header = ["text"] if len(rows[0]) == 2 else ["sentence1", "sentence2"]
                file.writelines("\t".join(row) + "\n" for row in [[*header, "score"], *rows])
            else:
                csv.writer(file, delimiter="\t").writerows(rows)
        return path

    def prior(self, train: Rows, test: Rows) -> float:
        """The score of the best answer that is the same for every row."""
        if self.task in ("qa", "tag"):
            return 0
        if self.task == "mlm":  # With words for tokens.
            words = Counter(re.findall(r"\w+|\S", " ".join(text for [text] in test).lower()))
            return max(words.values()) / words.total()
        if self.task == "embed":
            return 10 / len(test)
        if self.task == "choice":
            return 1 / (len(test[0]) - 2)
        if self.targets:
            columns = (
                [[[row[1][i]] for row in rows] for rows in (train, test)]
                for i in range(len(self.targets))
            )
            return statistics.fmean(replace(self, targets=()).prior(*own) for own in columns)
        if self.task == "regress":
            mean = statistics.fmean(float(row[-1]) for row in train)
            return math.sqrt(statistics.fmean((float(row[-1]) - mean) ** 2 for row in test))
        if self.task == "multilabel":
            sets = [labels.split(",") for _, labels in test]
            return statistics.fmean(f1_of_always(label, sets) for label in set().union(*sets))
        truths = [[label] for _, label in test]
        if self.metric == "f1":
            return f1_of_always("1", truths)
        counts = Counter(label for _, label in train)
        return f1_of_always(counts.most_common(1)[0][0], truths) / len(counts)


JOBS = {
    "topics": Job("classify", "f1_macro", topics),
    "tweets": Job("classify", "f1_macro", tweets),
    "few-intents": Job("classify", "f1_macro", lambda data: intents(data, 1000)),
    "intents": Job("classify", "f1_macro", lambda data: intents(data, 9000)),
    "annoyance": Job("classify", "f1", annoyance),
    "emotions": Job("multilabel", "f1_macro", emotions),
    "valence": Job("regress", "rmse", valence),
    "feelings": Job("regress", "rmse", feelings, ("V", "A", "D")),
    "similarity": Job("regress", "rmse", similarity),
    "questions": Job("qa", "f1", questions),
    "entities": Job("tag", "f1", entities),
    "paraphrases": Job("embed", "recall_at_10", paraphrases),
    "queries": Job("mlm", "accuracy", queries),
    "endings": Job("choice", "accuracy", endings),
}
