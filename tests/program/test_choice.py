"""Multiple choice: the forms of its files, and what it predicts."""

import numpy as np
import pytest

from harness import TINY, evaluate, inspect, octavo, predict_lines, read_csv, train, write_csv
from samples import quizzes, write_lines, write_quizzes

ROWS = quizzes(30)


def columns(header, name):
    def write(path):
        rows = [(p, *own, *[""] * (4 - len(own)), name(own, right)) for p, own, right in ROWS]
        return write_csv(path.with_suffix(".csv"), header.split(), rows)

    return write


def records(make):
    return lambda path: write_lines(path.with_suffix(".jsonl"), [make(*row) for row in ROWS])


def arc(prompt, own, right):
    """Some of its rows count from 1."""
    keys = "1234" if len(prompt) % 5 == 0 else "ABCD"
    return {
        "question": prompt,
        "choices": {"text": own, "label": list(keys)},
        "answerKey": keys[right],
    }


FORMS = {
    "letters": columns("prompt A B C D answer", lambda _, i: "ABCD"[i]),
    "from 0": columns("startphrase ending0 ending1 ending2 ending3 label", lambda _, i: i),
    "from 1": columns("text option1 option2 option3 option4 label", lambda _, i: f"{i + 1}.0"),
    "texts": columns("question option_a option_b option_c option_d answer", lambda own, i: own[i]),
    "list": records(lambda p, own, i: {"ctx": p, "endings": own, "label": str(i)}),
    "arc": records(arc),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_questions(form, tmp_path):
    report = inspect(FORMS[form](tmp_path / "d"))
    assert report["task"] == "choice"
    assert report["sample"] == [
        {"text": p, "label": own[i], "choices": own} for p, own, i in ROWS[:20]
    ]


def test_a_passage_comes_before_its_question(tmp_path):
    rows = [
        {"question": "Which?", "context": p, "options": own, "answer": "ABCD"[i]}
        for p, own, i in ROWS
    ]
    data = write_lines(tmp_path / "d.jsonl", rows)
    for report in (inspect(data), inspect(data, text="context", text_pair="question")):
        found = [report[key] for key in ("task", "text", "text_pair")]
        assert found == ["choice", "context", "question"]


def test_a_named_pair_is_classified_as_before(tmp_path):
    data = write_quizzes(tmp_path / "d.csv", ROWS)
    assert inspect(data, text="A", text_pair="B", label="answer")["task"] == "classify"


def test_columns_of_numbers_are_no_choices(tmp_path):
    rows = [(prompt, len(prompt), 1, right % 2) for prompt, _, right in ROWS]
    assert (
        inspect(write_csv(tmp_path / "d.csv", ["text", "A", "B", "label"], rows))["task"]
        == "classify"
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("p", ["a", "b"], 2), 'line 3: the label "C" names none of the row\'s 2 choices'),
        (("p", ["a"], 0), "line 3: the row has 1 choice"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, message):
    data = write_quizzes(tmp_path / "d.csv", [ROWS[0], row, *ROWS[1:]])
    assert message in inspect(data, status=2)
    assert inspect(data, skip_bad_rows=True)["rows"] == len(ROWS)


def test_numbers_that_could_count_from_either_end_are_refused(tmp_path):
    rows = [{"prompt": "p", "choices": ["a", "b", "c"], "label": i} for i in (1, 2)]
    error = octavo(
        "plan", model=TINY, train=write_lines(tmp_path / "d.jsonl", rows), status=2
    ).stderr
    assert "could count the choices from 0 or from 1" in error


def test_it_learns_and_answers_as_its_labels_do(tmp_path):
    data = write_quizzes(tmp_path / "t.csv", quizzes(200, seed=2))
    valid = write_quizzes(tmp_path / "v.csv", ROWS)
    run = train(
        TINY, tmp_path / "run", train=data, valid=valid, epochs=8, batch_size=16, learning_rate=6e-4
    )
    assert run.steps("examples")[:2] == [16, 16]
    assert run.summary["valid"]["accuracy"] > 0.7
    table = read_csv(run.folder / "predictions/valid.csv")
    assert list(table[0]) == ["label", "score_A", "score_B", "score_C", "score_D"]
    assert [row["score_D"] != "" for row in table] == [len(own) == 4 for _, own, _ in ROWS]

    # Other columns, more choices than in training, and labels that are wrong as often as not.
    rows = [
        {"text": p, "options": [*own, "none", "other"], "label": n % 4}
        for n, (p, own, _) in enumerate(ROWS)
    ]
    other = write_lines(tmp_path / "d.jsonl", rows)
    ranks, losses = [], []
    for row, line in zip(rows, predict_lines(run.model, other, tmp_path), strict=True):
        assert list(line["scores"]) == list("ABCDEF"[: len(row["options"])])
        order = sorted(line["scores"], key=line["scores"].get, reverse=True)
        assert line["label"] == order[0]
        ranks.append(order.index("ABCD"[row["label"]]) + 1)
        losses.append(-np.log(line["scores"]["ABCD"[row["label"]]]))
    assert set(ranks) >= {1, 2, 3, 4}
    expected = {"count": 30, "loss": np.mean(losses), "accuracy": ranks.count(1) / 30}
    expected["map3"] = sum(1 / rank for rank in ranks if rank <= 3) / 30
    assert evaluate(run.model, other) == pytest.approx(expected)
