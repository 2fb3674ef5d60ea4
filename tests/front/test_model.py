"""A model that stays loaded."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest

import octavo
import samples
from harness import FAKE_TPU, TINY, TRAIN, VALID, awkward_texts
from waiting import children_of, is_alive, wait_until

TEXTS = [text for text, _ in samples.messages(VALID)]
ENDLESS = ["word " * 500] * 20_000  # A minute's work.


def assert_same(ours, theirs):
    """Numbers may differ by rounding, within lists and entities too."""

    def near(value):
        if isinstance(value, dict):
            return {key: near(item) for key, item in value.items()}
        if isinstance(value, list):
            return [near(item) for item in value]
        return pytest.approx(value, abs=1e-5, nan_ok=True) if isinstance(value, float) else value

    assert ours.dtypes.equals(theirs.dtypes)
    assert ours.index.equals(theirs.index)
    assert ours.to_dict("records") == near(theirs.to_dict("records"))


def cpu_seconds(process):
    return int(Path(f"/proc/{process}/stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")


def wait_until_busy(process):
    start = cpu_seconds(process)
    wait_until(lambda: cpu_seconds(process) > start + 1)


def load(model, **options):
    """With its process."""
    before = set(children_of(os.getpid()))
    loaded = octavo.Model(model, **options)
    [process] = set(children_of(os.getpid())) - before
    return loaded, process


@pytest.fixture(scope="module")
def served(from_files):
    model, process = load(from_files.model)
    with model:
        yield model, process


@pytest.fixture
def model(served):
    return served[0]


@pytest.fixture(scope="module")
def expected(from_files):
    return octavo.predict(model=from_files.model, data={"text": TEXTS})


def test_every_size_gives_what_predict_does(from_files, model, expected):
    for count in (1, 2, 3, 7, 15, 30, 60):
        assert_same(model.predict(TEXTS[:count]), expected[:count])
    texts = [*awkward_texts(200), "", None, "word " * 2000, *["a"] * 600, *TEXTS * 4]
    assert_same(model.predict(texts), octavo.predict(model=from_files.model, data={"text": texts}))


def test_texts_come_in_any_container(model, expected):
    containers = [
        tuple,
        iter,
        np.array,
        pandas.Series,
        pandas.Index,
        pandas.array,
        polars.Series,
        pa.array,
    ]
    containers += [lambda texts: {"text": texts}, lambda texts: [{"text": one} for one in texts]]
    for container in containers:
        assert_same(model.predict(container(TEXTS[:3])), expected[:3])
    assert_same(model.predict(TEXTS[0]), expected[:1])
    assert_same(model.predict({"text": TEXTS[0]}), expected[:1])
    assert model.predict([]).empty
    assert model.predict(pandas.DataFrame({"text": []})).empty


def test_a_frame_keeps_its_index_and_ids(from_files, model, valid_frame):
    frame = valid_frame.assign(id=[f"{n:03}" for n in range(60)]).set_axis(range(160, 100, -1))
    assert_same(model.predict(frame), octavo.predict(model=from_files.model, data=frame))
    assert model.predict(frame["text"].rename("anything")).index.equals(frame.index)


@pytest.mark.parametrize("kind", [*samples.FILES, "qa", "multilabel", "pairs"])
def test_every_task_gives_what_predict_does(kind, tmp_path):
    """With the columns of training, and without names."""
    if kind == "qa":
        frame = pandas.DataFrame(samples.questions(12))
    elif kind == "tag":
        frame = pandas.DataFrame(samples.tagged(12), columns=["tokens", "ner_tags"])
    elif kind in samples.FILES:
        frame = pandas.read_csv(samples.FILES[kind](tmp_path, 12, 1))
    else:
        write = samples.write_scored_pairs if kind == "pairs" else samples.write_marks
        frame = pandas.read_csv(write(tmp_path / "train.csv"))
    flags = samples.FLAGS.get(kind, {})
    run = octavo.train(model=TINY, train=frame, max_steps=1, out=tmp_path / "run", **flags)
    expected = octavo.predict(model=run.model, data=frame)
    with octavo.Model(run, micro_batch_tokens=64) as model:
        assert_same(model.predict(frame), expected)
        if kind == "choice":
            with pytest.raises(octavo.InputError, match="give each row named columns"):
                model.predict(["a prompt"])
            return
        [data] = (event for event in run.events if event["event"] == "data")
        texts = frame[data["text"]].tolist()
        if kind in ("qa", "pairs"):
            with pytest.raises(octavo.InputError, match=r"data\[0\]: .*\ngive each row .* pair"):
                model.predict(texts)
            texts = zip(texts, frame[data["text_pair"]], strict=True)
        assert_same(model.predict(texts), expected.drop(columns="id", errors="ignore"))


def test_folds_windows_and_several_chips(tmp_path, monkeypatch):
    """The long text has more tokens than a full batch."""
    flags = {"long_texts": "windows", "max_length": 32, "max_steps": 1}
    run = octavo.train(model=TINY, train=TRAIN, folds=2, out=tmp_path, **flags)
    texts = [*TEXTS[:9], " ".join(TEXTS[:20]), *TEXTS[9:]]
    expected = octavo.predict(model=run.model, data={"text": texts})
    monkeypatch.setenv("FAKE_TPU_DEVICES", "2")
    for devices in ({}, {"plugin": FAKE_TPU, "precision": "fp32"}):
        with octavo.Model(run.model, micro_batch_tokens=128, **devices) as model:
            assert_same(model.predict(texts[:2]), expected[:2])
            assert_same(model.predict(texts), expected)


def test_a_skipped_row_keeps_its_place(from_files):
    frame = pandas.DataFrame(
        {"id": list("abcde"), "text": [b"\xff", "one", b"\xff", "two", b"\xff"]}
    )
    options = {"model": from_files.model, "skip_bad_rows": True}
    with octavo.Model(**options) as model:
        assert_same(model.predict(frame), octavo.predict(data=frame, **options))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([["a pair", "of texts"]], r"data\[0\]: this model cannot read .*\ngive each row a text"),
        (["a text", {"text": "columns"}], r"data\[1\]: .* beside the rows before it"),
        ([{"text": "columns"}, "a text"], r"data\[1\]: .* beside the rows before it"),
        ({"a": [1], "b": [2]}, "no column with a usual name for the text"),
        ([b"\xff"], "not UTF-8"),
        (Path("test.csv"), "pass it to octavo.predict"),
        ([pandas.DataFrame({"text": ["a"]})] * 2, "a list of tables"),
        ({"text": ["a", "b"], "source": "web"}, r"pass one row as \[row\]"),
        (3, "its type is int"),
    ],
)
def test_an_error_leaves_it_usable(model, expected, data, words):
    with pytest.raises(octavo.InputError, match=words):
        model.predict(data)
    assert_same(model.predict(TEXTS), expected)


@pytest.mark.parametrize("cause", [KeyboardInterrupt, TimeoutError])
def test_an_interrupt_ends_the_call_and_leaves_it_usable(served, expected, cause):
    model, process = served

    def interrupt():
        wait_until_busy(process)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR2)

    def handler(*_):
        raise cause

    signal.signal(signal.SIGUSR2, handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(cause):
        model.predict(ENDLESS)
    before = cpu_seconds(process)
    assert_same(model.predict(TEXTS), expected)
    assert cpu_seconds(process) - before < 10, "the work that nobody waits for should have stopped"


def test_threads_each_get_their_own_answers(model, expected):
    with ThreadPoolExecutor(8) as pool:
        frames = list(pool.map(model.predict, TEXTS * 3))
    assert_same(
        pandas.concat(frames, ignore_index=True), pandas.concat([expected] * 3, ignore_index=True)
    )


def test_it_needs_neither_its_thread_nor_its_files_and_stores_no_text(
    from_files, expected, tmp_path, monkeypatch
):
    monkeypatch.setenv("OCTAVO_CACHE", str(tmp_path / "cache"))
    socket.setdefaulttimeout(0.001)
    try:
        with ThreadPoolExecutor(1) as pool:
            folder = shutil.copytree(from_files.model, tmp_path / "model")
            model = pool.submit(octavo.Model, folder, micro_batch_tokens=32).result()
        shutil.rmtree(folder)
        stored = set(tmp_path.rglob("*"))
        assert_same(model.predict(TEXTS), expected)
    finally:
        socket.setdefaulttimeout(None)
    assert set(tmp_path.rglob("*")) == stored


def test_ten_thousand_calls_grow_neither_its_memory_nor_its_files(served):
    model, process = served

    def after(calls):
        for text in islice(cycle(TEXTS), calls):
            model.predict(text)
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        return pages, *(len(list(Path(f"/proc/{one}/fd").iterdir())) for one in (process, "self"))

    pages, files, own_files = np.subtract(*reversed([after(600), after(10_000)]))
    assert pages <= 1024  # Two huge pages, which is 400 bytes a call.
    assert files <= 1  # It may not have closed the last call yet.
    assert own_files <= 0


def test_closing_or_dropping_it_ends_its_process(from_files):
    model, process = load(from_files.model, micro_batch_tokens=32)
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(model.predict, ENDLESS)
        wait_until_busy(process)
        model.close()
        assert not is_alive(process)
        assert "the model is closed" in str(busy.exception())
    model.close()
    model, process = load(from_files.model, micro_batch_tokens=32)
    del model
    assert not is_alive(process)


def test_the_death_of_its_process_is_an_error(from_files):
    model, process = load(from_files.model, micro_batch_tokens=32)
    os.kill(process, signal.SIGKILL)
    with pytest.raises(octavo.Error, match="has ended, perhaps for lack of memory\nload it again"):
        model.predict("a text")


def test_a_model_that_cannot_be_loaded_leaves_no_process(tmp_path):
    before = children_of(os.getpid())
    with pytest.raises(octavo.InputError, match="has no head"):
        octavo.Model(TINY)
    with pytest.raises(octavo.InputError, match="`batch_size` is not a flag"):
        octavo.Model(tmp_path, batch_size=8)
    assert children_of(os.getpid()) == before


SCRIPT = """
import os, sys, octavo
model = octavo.Model(sys.argv[1], micro_batch_tokens=32)
if os.fork() == 0:
    print(model.predict("my parcel is late")["label"][0], flush=True)
    sys.exit()
os.wait()
print(model.predict("my parcel is late")["label"][0], flush=True)
model.predict(["word " * 500] * 10_000)
"""


def test_a_fork_shares_it_and_nothing_outlives_python(from_files):
    words = [sys.executable, "-c", SCRIPT, from_files.model]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as python:
        labels = [python.stdout.readline() for _ in range(2)]
        [process] = children_of(python.pid)
        python.kill()
    assert labels[0] == labels[1] != ""
    wait_until(lambda: not is_alive(process))
