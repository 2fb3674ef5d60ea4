"""A small, learnable file for each task, made from the sample messages."""

import json
import random

from harness import CLASSES, TRAIN, read_csv, write_csv

COLOURS = ["red", "dark blue", "green", "café brown", "yellow"]


def messages(path=TRAIN):
    return [(row["text"], row["label"]) for row in read_csv(path)]


def couples(path=TRAIN):
    """Each message with another: (first, second, their classes). A third of them share a class."""
    rows, rng = messages(path), random.Random(1)
    result = []
    for index, (text, label) in enumerate(rows):
        other, theirs = rng.choice([row for row in rows if index % 3 or row[1] == label])
        result.append((text, other, sorted({label, theirs})))
    return result


def write_lists(path, source=TRAIN):
    rows = [(f"{a} {b}", ",".join(labels)) for a, b, labels in couples(source)]
    return write_csv(path, ["text", "labels"], rows)


def write_marks(path, source=TRAIN):
    """The same examples, with a column for each label."""
    rows = [(f"{a} {b}", *(int(c in labels) for c in CLASSES)) for a, b, labels in couples(source)]
    return write_csv(path, ["text", *CLASSES], rows)


def write_scored_pairs(path, source=TRAIN):
    rows = [(a, b, 1.5 * CLASSES.index(labels[-1]) - 2) for a, b, labels in couples(source)]
    return write_csv(path, ["sentence1", "sentence2", "score"], rows)


def questions(count, seed=1, unanswerable=0):
    """Flat records. A context hides one fact among messages and characters that shift offsets."""
    rng, filler = random.Random(seed), [text for text, _ in messages()]
    records = []
    for number in range(count):
        before, after = (" ".join(rng.sample(filler, rng.randrange(5))) for _ in range(2))
        before = f"  \ufeff😀 ﬁne e\u0301 {before} The box is "
        colour = rng.choice(COLOURS) if rng.random() >= unanswerable else None
        records.append(
            {
                "id": f"q{number}",
                "question": "  What colour is the box?",
                "context": f"{before}{colour or 'late'}. {after}",
                "answers": [{"text": colour, "answer_start": len(before)}] if colour else [],
            }
        )
    return records


def write_squad(path, records):
    paragraphs = [
        {"context": r["context"], "qas": [{key: r[key] for key in r if key != "context"}]}
        for r in records
    ]
    path.write_text(json.dumps({"data": [{"title": "Boxes", "paragraphs": paragraphs}]}))
    return path


NAMES = {
    "PER": ["Anna", "John Smith", "Zoë van der Berg", "O'Neil"],
    "LOC": ["Paris", "New York", "São Paulo", "St. Louis"],
}


def tagged(count, seed=1):
    """(words, tags in BIO) for messages that name people and places, some of them side by side."""
    rng, filler = random.Random(seed), [text for text, _ in messages()]
    rows = []
    for _ in range(count):
        parts = [[(word, "O")] for word in rng.choice(filler).split()]
        for kind in rng.choices(list(NAMES), k=rng.randrange(4)):
            name = enumerate(rng.choice(NAMES[kind]).split())
            entity = [(word, f"{'I' if i else 'B'}-{kind}") for i, word in name]
            parts.insert(rng.randrange(len(parts) + 1), entity)
        words, tags = zip(*(pair for part in parts for pair in part), strict=True)
        rows.append((list(words), list(tags)))
    return rows


def write_conll(path, rows, separator="\t"):
    lines = ["".join(f"{w}{separator}{t}\n" for w, t in zip(*row, strict=True)) for row in rows]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rated(count, seed=1):
    """Messages with two scores of other sizes, of which the second is often missing."""
    rng = random.Random(seed)
    return [
        (text, CLASSES.index(label) + 1, rng.choice([40 + len(text) % 7 * 5] * 3 + ["", "NA"]))
        for text, label in rng.sample(messages(), count)
    ]


def voted(count, seed=1):
    """Messages with each class's share of three votes, rounded."""
    rng, rows = random.Random(seed), []
    for text, label in rng.sample(messages(), count):
        votes = [label, label, rng.choice(CLASSES)]
        rows.append((text, *(round(votes.count(name) / 3, 2) for name in CLASSES)))
    return rows


def quizzes(count, seed=1):
    """(a message, two to four classes, the index of its own)"""
    rng, rows = random.Random(seed), []
    for text, label in rng.sample(messages(), count):
        own = rng.sample([name for name in CLASSES if name != label], rng.randrange(1, 4))
        own.insert(right := rng.randrange(len(own) + 1), label)
        rows.append((text, own, right))
    return rows


def write_quizzes(path, rows):
    lines = [(text, *own, *[""] * (4 - len(own)), "ABCD"[right]) for text, own, right in rows]
    return write_csv(path, ["prompt", *"ABCD", "answer"], lines)


def matches(count, seed=1):
    """(a message, another of its class, for most rows one of another class)"""
    rng, rows, pool = random.Random(seed), [], messages()
    for index, (text, label) in enumerate(rng.sample(pool, count)):
        alike = rng.choice([other for other, own in pool if own == label and other != text])
        unlike = rng.choice([other for other, own in pool if own != label])
        rows.append((text, alike, "" if index % 4 == 3 else unlike))
    return rows


# What test_every_task.py puts through the same checks: (folder, rows, seed) -> a file.
FILES = {
    "tag": lambda folder, rows, seed: write_conll(folder / f"{seed}.conll", tagged(rows, seed)),
    "choice": lambda folder, rows, seed: write_quizzes(folder / f"{seed}.csv", quizzes(rows, seed)),
    "mlm": lambda folder, rows, seed: write_csv(
        folder / f"{seed}.csv", ["text"], [row[:1] for row in rated(rows, seed)]
    ),
    "embed": lambda folder, rows, seed: write_csv(
        folder / f"{seed}.csv", ["anchor", "positive", "negative"], matches(rows, seed)
    ),
    "regress-several": lambda folder, rows, seed: write_csv(
        folder / f"{seed}.csv", ["text", "stars", "age"], rated(rows, seed)
    ),
    "classify-soft": lambda folder, rows, seed: write_csv(
        folder / f"{seed}.csv", ["text", *CLASSES], voted(rows, seed)
    ),
}
# What those files need.
FLAGS = {
    "mlm": {"task": "mlm"},
    "regress-several": {"label": "stars,age"},
    "classify-soft": {"task": "classify", "label": ",".join(CLASSES)},
}
# For classify. Between them, they have every recipe but the teacher, which is a model.
RECIPES = {
    "whole": {"adversarial": "awp", "adversarial_start": 2, "ema": 0.9, "pooling": "attention"}
    | {"reinit_layers": 1, "head_learning_rate": 0.01, "adam_beta2": 0.98},
    "adapted": {"lora": 4, "lora_targets": "all-linear", "lora_dropout": 0.1}
    | {"adversarial": "fgm", "ema": 0.9, "loss": "focal"},
}
