"""Cross-validation: which rows go together, what is made of the folds, and how it resumes."""

import json
import random
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from sklearn import metrics

import samples
from harness import CLASSES, TRAIN, VALID, Run, evaluate, octavo, read_csv, train, write_csv
from runs import Running, files_of, results_of

QUICK = {"max_steps": 2, "learning_rate": 0.01}
JOB = {"train": TRAIN, "test": VALID, "folds": 3, "epochs": 2, "learning_rate": 0.01}
AS_JOB = (
    dict.fromkeys(["valid", "max_steps", "eval_every", "keep", "best_by"]) | JOB
)  # For Running.


def oof_of(run):
    return read_csv(run.folder / "predictions/oof.csv")


def scores_of(rows):
    return np.array([[float(v) for k, v in row.items() if k.startswith("score_")] for row in rows])


def assert_together(keys, rows):
    folds = defaultdict(set)
    for key, row in zip(keys, rows, strict=True):
        folds[key].add(row["fold"])
    assert {len(own) for own in folds.values()} == {1}


def spread(keys, rows, key):
    counts = Counter(row["fold"] for own, row in zip(keys, rows, strict=True) if key in own)
    return max(counts.values()) - min(counts[fold] for fold in {row["fold"] for row in rows})


@pytest.fixture(scope="module")
def whole(toy, tmp_path_factory):
    return train(toy, tmp_path_factory.mktemp("whole"), compile_cache="off", **JOB)


def test_the_folds_are_even_and_compile_once(whole):
    labels = [[row["label"]] for row in read_csv(TRAIN)]
    assert all(spread(labels, oof_of(whole), name) <= 1 for name in CLASSES)
    assert [fold["compiles"] for fold in whole.summary["folds"]] == [
        whole.summary["compiles"],
        0,
        0,
    ]
    assert whole.summary["compiles"] == 3  # To train, to validate and to test.
    assert whole.stderr.count(f"{TRAIN}: 240 rows") == 1


def test_each_row_is_scored_by_the_model_that_held_it_out(whole, toy, tmp_path):
    rows, oof = read_csv(TRAIN), oof_of(whole)
    for number in ("1", "2", "3"):
        own = [i for i, row in enumerate(oof) if row["fold"] == number]
        valid = read_csv(whole.folder / f"fold-{number}/predictions/valid.csv")
        assert [int(row["row"]) - 1 for row in valid] == own
        np.testing.assert_array_equal(scores_of(valid), scores_of(oof)[own])

    # A fold is the ordinary run on the other rows, so it cannot have seen its own.
    parts = {
        name: write_csv(
            tmp_path / f"{name}.csv",
            ["text", "label"],
            [r.values() for r, o in zip(rows, oof, strict=True) if (o["fold"] == "2") == is_held],
        )
        for name, is_held in [("train", False), ("valid", True)]
    }
    alone = train(toy, tmp_path / "alone", epochs=2, learning_rate=0.01, **parts)
    second = Run(whole.folder / "fold-2", "")
    assert second.steps("loss") == pytest.approx(alone.steps("loss"), abs=1e-3)
    assert [event["event"] for event in second.events()][:3] == ["command", "data", "task"]


def test_the_metrics_equal_scikit_learns(whole):
    actual, oof = [row["label"] for row in read_csv(TRAIN)], oof_of(whole)
    predicted, ours = [row["label"] for row in oof], whole.summary["oof"]
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert ours["f1_macro"] == pytest.approx(metrics.f1_score(actual, predicted, average="macro"))
    assert ours["loss"] == pytest.approx(metrics.log_loss(actual, scores_of(oof)))
    each = [fold["valid"]["loss"] for fold in whole.summary["folds"]]
    assert whole.summary["spread"]["loss"] == pytest.approx(np.std(each, ddof=1))


def test_the_test_predictions_are_the_folds_mean(whole):
    each = [scores_of(read_csv(f / "predictions/test.csv")) for f in whole.folder.glob("fold-*")]
    mean = scores_of(read_csv(whole.folder / "predictions/test.csv"))
    np.testing.assert_allclose(mean, np.mean(each, axis=0), rtol=1e-12)
    assert evaluate(whole.folder, VALID)["loss"] == pytest.approx(whole.summary["test"]["loss"])


def write_binary(path, source=TRAIN):
    rows = [(text, int(label == "billing")) for text, label in samples.messages(source)]
    return write_csv(path, ["text", "label"], rows)


def test_thresholds_come_from_the_out_of_fold_rows(toy, tmp_path):
    data = {
        "train": write_binary(tmp_path / "a.csv"),
        "test": write_binary(tmp_path / "b.csv", VALID),
    }
    run = train(toy, tmp_path / "run", **JOB | data | {"balance": "upsample", "epochs": 1})
    actual = [int(row["label"]) for row in read_csv(data["train"])]
    predicted = [int(row["label"]) for row in oof_of(run)]
    assert run.summary["oof"]["f1"] == pytest.approx(metrics.f1_score(actual, predicted))

    [threshold] = run.summary["thresholds"]
    scores = scores_of(oof_of(run))[:, 1]
    best = max(metrics.f1_score(actual, scores >= t, average="macro") for t in scores)
    assert metrics.f1_score(actual, scores >= threshold, average="macro") >= best - 0.02
    octavo("predict", model=run.folder, data=data["test"], out=tmp_path / "p.csv")
    for rows in (read_csv(tmp_path / "p.csv"), read_csv(run.folder / "predictions/test.csv")):
        assert [row["label"] for row in rows] == [
            str(int(p >= threshold)) for p in scores_of(rows)[:, 1]
        ]


def test_no_group_or_text_leaks(toy, tmp_path):
    rng = random.Random(1)
    rows = [(text, label, f"user {rng.randrange(90)}") for text, label in samples.messages()]
    rows += [(text.upper(), label, f"other {i}") for i, (text, label, _) in enumerate(rows[::7])]
    data = write_csv(tmp_path / "d.csv", ["text", "label", "user"], rows)
    flags = {"train": data, "folds": 4, "group": "user", **QUICK}
    oof = oof_of(train(toy, tmp_path / "run", **flags))
    assert_together([user for *_, user in rows], oof)
    assert_together([text.lower() for text, *_ in rows], oof)
    assert all(spread([row[1:2] for row in rows], oof, name) <= 2 for name in CLASSES)
    other = oof_of(train(toy, tmp_path / "other", seed=1, **flags))
    assert [row["fold"] for row in other] != [row["fold"] for row in oof]


def test_each_label_and_each_range_of_numbers_is_spread_evenly(toy, tmp_path):
    lists = samples.write_lists(tmp_path / "lists.csv")
    labels = [row["labels"].split(",") for row in read_csv(lists)]
    oof = oof_of(train(toy, tmp_path / "lists", train=lists, folds=3, **QUICK))
    assert all(spread(labels, oof, name) <= 3 for name in CLASSES)

    rows = [(text, i**3 / 1000 + 0.5) for i, (text, _) in enumerate(samples.messages())]
    numbers = write_csv(tmp_path / "numbers.csv", ["text", "label"], rows)
    run = train(toy, tmp_path / "numbers", train=numbers, folds=3, **QUICK)
    assert all(
        spread([[i // 24] for i in range(240)], oof_of(run), tenth) <= 1 for tenth in range(10)
    )
    values = [float(row["value"]) for row in oof_of(run)]
    error = metrics.mean_squared_error([y for _, y in rows], values)
    assert run.summary["oof"]["rmse"] == pytest.approx(error**0.5)


def test_questions_on_one_context_stay_together(toy, tmp_path):
    records = samples.questions(20)
    records += [r | {"id": r["id"] + "b", "question": "Which colour?"} for r in records]
    data = samples.write_squad(tmp_path / "d.json", records)
    run = train(toy, tmp_path / "run", train=data, test=data, folds=2, **QUICK)
    assert [row["id"] for row in oof_of(run)] == [record["id"] for record in records]
    assert_together([record["context"] for record in records], oof_of(run))
    octavo("predict", model=run.folder, data=data, out=tmp_path / "p.csv")
    ours, again = (
        read_csv(path) for path in (run.folder / "predictions/test.csv", tmp_path / "p.csv")
    )
    assert [row["answer"] for row in ours] == [row["answer"] for row in again]


def test_the_users_own_folds_and_a_row_that_is_left_out(toy, tmp_path):
    rows = [
        [text, label, [10, 2, 2.0][i % 3]] for i, (text, label) in enumerate(samples.messages())
    ]
    rows[5][1] = ""
    data = write_csv(tmp_path / "d.csv", ["text", "label", "kfold"], rows)
    run = train(toy, tmp_path / "run", train=data, fold_column="kfold", skip_bad_rows=True, **QUICK)
    expected = ["" if i == 5 else "211"[i % 3] for i in range(240)]
    assert [row["fold"] for row in oof_of(run)] == expected


def test_some_folds_now_and_the_rest_later_from_another_folder(whole, toy, tmp_path):
    first = train(toy, tmp_path / "first", only_folds="3,1", **JOB)
    assert [bool(fold) for fold in first.summary["folds"]] == [True, False, True]
    assert not (first.folder / "predictions").exists()
    assert "only 2 of the 3 folds" in octavo("evaluate", model=first.folder, data=VALID).stderr
    error = octavo("train", model=toy, out=first.folder, status=2, **JOB | {"seed": 1}).stderr
    assert "seed was 42, and is now 1" in error
    assert not (first.folder / "fold-2").exists()

    rest = train(toy, tmp_path / "rest", resume_from=first.folder, only_folds=2, **JOB)
    assert results_of(rest) == results_of(whole)


def test_folds_from_several_machines_are_joined_in_a_new_folder(whole, toy, tmp_path):
    for fold in whole.folder.glob("fold-*"):
        shutil.copytree(fold, tmp_path / "joined" / fold.name)
    (tmp_path / "joined/notes.txt").touch()
    assert (
        "other than" in octavo("train", model=toy, out=tmp_path / "joined", status=2, **JOB).stderr
    )
    (tmp_path / "joined/notes.txt").unlink()
    run = train(toy, tmp_path / "joined", **JOB)
    assert run.stderr.count("is finished") == 3
    assert results_of(run) == results_of(whole)


def test_overwriting_one_fold_leaves_the_others(whole, toy, tmp_path):
    folder = shutil.copytree(whole.folder, tmp_path / "run")
    run = train(toy, folder, overwrite=True, only_folds=2, **JOB)
    assert run.stderr.count("is finished") == 2
    assert results_of(run) == results_of(whole)
    fewer = train(toy, folder, overwrite=True, **JOB | {"folds": 2})
    assert evaluate(folder, VALID)["loss"] == pytest.approx(fewer.summary["test"]["loss"])
    assert sorted(path.name for path in folder.glob("*fold-*")) == [
        "fold-1",
        "fold-2",
        "old-fold-3",
    ]


def test_an_overwrite_that_is_refused_removes_nothing(whole, toy_copy, tmp_path):
    folder = shutil.copytree(whole.folder, tmp_path / "run")
    flags = {"model": toy_copy, "out": folder, "overwrite": True, "status": 2, **JOB}
    assert "leave that out" in octavo("train", only_folds=2, seed=1, **flags).stderr
    (toy_copy / "model.safetensors").write_bytes(b"damaged")
    octavo("train", **flags)
    assert files_of(folder) == files_of(whole.folder)


def test_a_stop_keeps_the_folds_that_are_done_in_use_and_takes_them_along(whole, toy, tmp_path):
    first = train(toy, tmp_path / "first", only_folds="2,3", **JOB)
    with Running(toy, first.folder, **AS_JOB) as running:
        running.read_until("checkpoint of step 4")
    assert "only 2 of the 3 folds" in octavo("evaluate", model=first.folder, data=VALID).stderr

    flags = {"model": toy, "out": tmp_path / "next", "resume_from": first.folder, **JOB}
    summary = json.loads(octavo("train", time_limit="0.01s", status=75, **flags).stdout)
    assert [fold and fold["status"] for fold in summary["folds"]] == [None, "done", "done"]
    shutil.rmtree(first.folder)
    last = train(toy, tmp_path / "next", **JOB)
    assert "resuming after step" in last.stderr
    assert results_of(last) == results_of(whole)


def test_a_fold_that_cannot_learn_a_class_says_so(toy, tmp_path):
    data = write_csv(tmp_path / "d.csv", ["text", "label"], [*samples.messages(), ("hi", "rare")])
    assert (
        train(toy, tmp_path / "run", train=data, folds=2, **QUICK).stderr.count(
            'holds out every row of "rare"'
        )
        == 1
    )


def test_a_signal_and_the_time_limit_lose_nothing(whole, toy, tmp_path):
    with Running(toy, tmp_path / "run", **AS_JOB) as running:
        running.read_until("fold-2: epoch")
        running.terminate()
        summary = running.finish(75).summary
    assert (summary["stopped_by"], summary["folds"][0]["status"]) == ("signal", "done")
    result = octavo("train", model=toy, out=tmp_path / "run", time_limit="0.01s", status=75, **JOB)
    assert json.loads(result.stdout)["stopped_by"] == "time_limit"
    assert results_of(train(toy, tmp_path / "run", **JOB)) == results_of(whole)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"folds": 1}, "takes from 2 to 100"),
        ({"folds": 3, "valid": VALID}, "--valid does not go with folds"),
        ({"folds": 3, "only_folds": "0"}, "give numbers from 1 to 3"),
        ({"folds": 3, "group": "site"}, "its rows are only 2 sets"),
        ({"folds": 3, "group": "nobody"}, "--group"),
        ({"fold_column": "part"}, "line 2: the fold is -1"),
        ({"fold_column": "site", "folds": 3}, 'the column "site" has 2'),
        ({"fold_column": "site", "weight": "w"}, "is 0 outside fold 2"),
    ],
    ids=str,
)
def test_what_cannot_be_is_refused_and_writes_nothing(toy, tmp_path, flags, words):
    rows = [(*row, "ab"[i % 2], i % 3 - 1, i % 2) for i, row in enumerate(samples.messages())]
    data = write_csv(tmp_path / "d.csv", ["text", "label", "site", "part", "w"], rows)
    assert (
        words
        in octavo("train", model=toy, train=data, out=tmp_path / "run", status=2, **flags).stderr
    )
    assert not (tmp_path / "run").exists()


def test_a_folder_holds_folds_or_one_run(whole, toy):
    flags = {"model": toy, "train": TRAIN, "overwrite": True, "status": 2}
    assert "holds folds" in octavo("train", out=whole.folder, **flags).stderr
    assert "other than" in octavo("train", out=whole.folder / "fold-1", folds=2, **flags).stderr
