"""--teacher. tests/parity/test_losses.py has its arithmetic."""

import json
import shutil

import numpy as np
import pytest

from harness import (
    CLASSES,
    TINY,
    TRAIN,
    VALID,
    evaluate,
    octavo,
    predict,
    predict_lines,
    read_csv,
    train,
    write_csv,
)
from runs import assert_same, on_fake_tpu, stopped_job, train_job
from samples import messages, questions, write_lines, write_squad

QUICK = {"max_steps": 3, "learning_rate": 0.01}


def write_texts(path, rows=None):
    return write_csv(path, ["text"], [row[:1] for row in rows or messages()])


def teachers_of(run):
    """Each model that has taught it, and whether that came from the cache."""
    notes = [line for line in run.stderr.splitlines() if "the outputs of the teacher" in line]
    return [(line.split()[-1], "the cache has" in line) for line in notes]


@pytest.fixture(scope="module")
def folds(shallow, tmp_path_factory):
    return train(shallow, tmp_path_factory.mktemp("folds"), folds=2, **QUICK)


def test_texts_alone_teach_a_model_what_its_teacher_knows(tuned, tmp_path):
    texts = tmp_path / "texts.txt"
    texts.write_text("".join(text + "\n" for text, _ in messages()))
    run = train(TINY, tmp_path / "run", train=texts, teacher=tuned.model, valid=VALID, seed=1)
    assert run.events("model")[0]["classes"] == CLASSES
    assert run.summary["valid"]["accuracy"] > tuned.summary["valid"]["accuracy"] - 0.1 > 0.6
    assert run.summary["warnings"] == []
    assert evaluate(run.model, VALID)["accuracy"] == run.summary["valid"]["accuracy"]
    assert str(tuned.folder) not in (run.model / "README.md").read_text()


@pytest.mark.slow
def test_answers_are_taught_across_other_windows(tmp_path):
    """A file in which no question has an answer is one without labels."""
    records = questions(200, unanswerable=0.3)
    flags = {"train": write_squad(tmp_path / "a.json", records), "epochs": 4}
    flags |= {"valid": write_squad(tmp_path / "v.json", questions(60, 2, 0.3))}
    teacher = train(TINY, tmp_path / "teacher", **flags)
    by_labels = train(TINY, tmp_path / "labelled", max_length=48, **flags)
    flags["train"] = write_lines(tmp_path / "b.jsonl", [own | {"answers": []} for own in records])
    run = train(TINY, tmp_path / "run", teacher=teacher.model, max_length=48, **flags)
    assert run.events("data")[0]["windows"] > 1.5 * len(records)
    assert run.summary["valid"]["f1"] > by_labels.summary["valid"]["f1"] - 5 > 80


def test_rows_without_a_label_are_only_taught(toy, tuned, tmp_path):
    """They are in every epoch, whatever the fold and the balance, and in no score."""
    rows = messages()
    known = [row for i, row in enumerate(rows[:120]) if row[1] != "billing" or i % 2]
    marks = ["", "-1", "NA", "-"]
    blank = [(text, marks[i % 4]) for i, (text, _) in enumerate(rows[120:140])]
    files = [write_texts(tmp_path / "more.csv", rows[140:150])]
    files += [write_csv(tmp_path / "mixed.csv", ["text", "label"], known + blank)]
    flags = {"folds": 2, "balance": "downsample", "epochs": 1}
    plain = train(
        toy,
        tmp_path / "plain",
        train=write_csv(tmp_path / "d.csv", ["text", "label"], known),
        **flags,
    )
    run = train(toy, tmp_path / "run", train=files, teacher=tuned.model, **flags)
    assert "the teacher alone teaches 30 rows" in run.stderr
    assert "too good if the teacher was trained on them" in run.stderr
    assert run.summary["valid"]["count"] == len(known)
    for own, other in zip(run.summary["folds"], plain.summary["folds"], strict=True):
        assert own["examples"] == other["examples"] + 30
        assert own["valid"]["count"] == other["valid"]["count"]
    assert [is_cached for _, is_cached in teachers_of(run)] == [False, True]


def test_a_class_that_no_label_names_is_learnt_from_the_other_rows(tuned, tmp_path):
    """Those have no column of weights either."""
    rows = [(*row, 2) for row in messages()[:40] if row[1] != "billing"]
    files = [write_csv(tmp_path / "d.csv", ["text", "label", "w"], rows)]
    files += [
        write_csv(
            tmp_path / "more.csv", ["id", "text"], [(i, t) for i, (t, _) in enumerate(messages())]
        )
    ]
    run = train(TINY, tmp_path / "run", train=files, weight="w", teacher=tuned.model, valid=VALID)
    assert "3 of the teacher's 4 labels" in run.stderr
    assert run.summary["valid"]["classes"]["billing"]["f1"] > 0.6


def test_each_fold_is_taught_by_the_model_that_has_not_seen_its_rows(shallow, folds, tmp_path):
    """Another seed would draw other folds."""
    run = train(shallow, tmp_path / "run", teacher=folds.folder, folds=2, seed=5, **QUICK)
    assert [name for name, _ in teachers_of(run)] == [
        f"{folds.folder}/fold-{n}/model" for n in (1, 2)
    ]
    ours, theirs = (read_csv(own.folder / "predictions/oof.csv") for own in (run, folds))
    assert [row["fold"] for row in ours] == [row["fold"] for row in theirs]
    assert not any("teacher" in line for line in run.summary["warnings"])

    run = train(shallow, tmp_path / "leaky", teacher=folds.folder, valid_fraction=0.25, **QUICK)
    count = run.summary["valid"]["count"]
    assert f"the teacher was trained on {count} of the {count} rows" in str(run.summary["warnings"])
    assert [is_cached for _, is_cached in teachers_of(run)] == [True, True]


def test_with_groups_too_the_folds_are_the_teachers(shallow, tmp_path):
    rows = [(*row, i % 40) for i, row in enumerate(messages())]
    job = {"train": write_csv(tmp_path / "d.csv", ["text", "label", "user"], rows), "folds": 2}
    grouped = train(shallow, tmp_path / "grouped", group="user", **job, **QUICK)
    run = train(
        shallow, tmp_path / "run", group="user", teacher=grouped.folder, seed=7, **job, **QUICK
    )
    assert len(teachers_of(run)) == 2


def test_folds_that_part_a_group_are_not_taken(shallow, folds, tmp_path):
    rows = [(*row, i % 40) for i, row in enumerate(messages())]
    job = {"train": write_csv(tmp_path / "d.csv", ["text", "label", "user"], rows), "folds": 2}
    run = train(shallow, tmp_path / "run", group="user", teacher=folds.folder, **job, **QUICK)
    assert "flatters the scores" in run.stderr


def test_a_test_file_that_the_teacher_was_trained_on(shallow, folds, tmp_path):
    run = train(shallow, tmp_path / "run", train=VALID, test=TRAIN, teacher=folds.folder, **QUICK)
    assert "texts of --test, which flatters" in str(run.summary["warnings"])


def test_minus_one_is_a_label_if_the_teacher_has_it(shallow, tmp_path):
    files = [
        write_csv(
            tmp_path / f"{i}.csv", ["text", "label"], [(t, i - 1) for t, _ in messages()[i::3]]
        )
        for i in range(3)
    ]
    teacher = train(shallow, tmp_path / "teacher", train=files, **QUICK)
    run = train(shallow, tmp_path / "run", train=files, teacher=teacher.model, **QUICK)
    assert "the teacher alone" not in run.stderr


def test_labels_under_another_name_are_not_dropped(shallow, tuned, tmp_path):
    second = write_csv(tmp_path / "d.csv", ["text", "category"], messages(VALID))
    run = train(shallow, tmp_path / "run", train=[TRAIN, second], teacher=tuned.model, status=2)
    assert 'the column "category"' in run.stderr


def test_the_target_is_what_predict_gives(toy, folds, tmp_path):
    """Of folds that is their mean, each calibrated. The student reads its texts in windows."""
    flags = {"teacher": folds.folder, "batch_size": 1000, "dropout": 0}
    flags |= {"long_texts": "windows", "max_length": 12, "max_steps": 1, "learning_rate": 0}
    run = train(toy, tmp_path / "run", train=write_texts(tmp_path / "d.csv"), **flags)
    wanted, own = (predict(m, TRAIN, tmp_path / "p.csv") for m in (folds.folder, run.model))
    expected = (wanted * np.log(wanted / own)).sum(1).mean()
    assert run.steps("loss") == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("loss", ["huber", "l1"])
def test_numbers_are_taught_and_told_in_their_own_units(shallow, loss, tmp_path):
    """The two models learn them in different standard scores."""
    rows = [(text, 1000.5 + 20 * len(text)) for text, _ in messages()[:60]]
    data, half = (write_csv(tmp_path / f"{n}.csv", ["text", "score"], rows[:n]) for n in (60, 30))
    teacher = train(shallow, tmp_path / "teacher", train=half, **QUICK).model
    flags = {"loss": loss, "huber_delta": 150 if loss == "huber" else None, "teacher": teacher}
    flags |= {"max_steps": 1, "learning_rate": 0, "batch_size": 60, "dropout": 0}
    run = train(shallow, tmp_path / "run", train=data, teacher_weight=0.25, **flags)
    wanted, own = (
        [p["value"] for p in predict_lines(m, data, tmp_path)] for m in (teacher, run.model)
    )

    def distance(targets):
        size = np.abs(np.subtract(own, targets))
        huber = np.where(size < 150, size**2 / 2, 150 * (size - 75))
        return (huber if loss == "huber" else size).mean()

    expected = 0.75 * distance([number for _, number in rows]) + 0.25 * distance(wanted)
    assert run.steps("loss") == pytest.approx([expected], rel=1e-4)


def test_a_resume_gives_the_same_bytes_and_notices_another_teacher(
    toy, folds, tmp_path, monkeypatch
):
    teacher = shutil.copytree(folds.folder / "fold-1/model", tmp_path / "teacher")
    flags = {"train": [TRAIN, write_texts(tmp_path / "d.csv", messages(VALID))], "max_steps": 20}
    flags |= {"teacher": teacher, "loss": "focal", "add_tokens": ["my order"], **on_fake_tpu()}
    whole = train_job(toy, tmp_path / "whole", **flags)
    stopped_job(toy, tmp_path / "run", **flags)

    shutil.copy(folds.folder / "fold-2/model/model.safetensors", teacher)
    assert "teacher was" in train_job(toy, tmp_path / "run", status=2, **flags).stderr
    monkeypatch.setenv("OCTAVO_CACHE", str(tmp_path / "empty"))
    resumed = train_job(toy, tmp_path / "run", **flags | {"teacher": folds.folder / "fold-1/model"})
    assert [is_cached for _, is_cached in teachers_of(resumed)] == [False]
    assert_same(resumed, whole)


def test_a_sweep_runs_its_teacher_once_and_a_plan_not_at_all(shallow, tuned, tmp_path):
    flags = {"train": write_texts(tmp_path / "d.csv", messages()[:50]), "teacher": tuned.model}
    flags |= {"valid": VALID, "precision": "fp16", "max_steps": 3}
    plan = octavo("plan", model=shallow, json=True, **flags)
    assert json.loads(plan.stdout)["fits"]
    run = train(shallow, tmp_path / "run", sweep="teacher-temperature=1,4", **flags)
    assert [is_cached for _, is_cached in teachers_of(run)] == [False, True]
    assert len({trial["valid"]["loss"] for trial in run.summary["trials"]}) == 2


def test_what_cannot_be_taught_is_refused(toy, tuned, tmp_path):
    def written(name, header, change):
        return write_csv(tmp_path / name, header, [change(*row) for row in messages()])

    renamed = written("r.csv", ["text", "label"], lambda text, label: (text, label[:3]))
    numbers = written("n.csv", ["text", "label"], lambda text, _: (text, len(text) / 7))
    pairs = written("p.csv", ["text", "more", "label"], lambda text, label: (text, text, label))
    texts = write_texts(tmp_path / "t.csv")
    matches = written("m.csv", ["anchor", "positive"], lambda text, _: (text, text))
    for flags, words in [
        ({"train": renamed}, "has other labels than"),
        ({"train": numbers}, "is for the task classify, but the task here is regress"),
        ({"train": numbers, "task": "regress"}, "is for the task classify, not regress"),
        ({"train": pairs, "text_pair": "more"}, "was trained on single texts"),
        ({"train": matches}, "but the task here is embed"),
        ({"train": texts, "task": "mlm"}, "--teacher does not apply to the task mlm"),
        ({"train": texts, "folds": 2}, "cross-validation needs labels"),
        ({"train": texts, "balance": "weights"}, "--balance needs labels"),
        ({"train": texts, "label": "lable"}, "lable"),
        ({"teacher": toy}, "--teacher: the model"),
        ({"teacher_weight": 1.5}, "a number from 0 to 1"),
        ({"teacher": None, "valid": VALID, "sweep": "teacher-weight=0,1"}, "applies to --teacher"),
        ({"out": tuned.folder, "overwrite": True}, "which it would overwrite"),
    ]:
        usual = {"out": tmp_path / "run", "teacher": tuned.model}
        assert words in train(toy, status=2, **usual | flags).stderr
