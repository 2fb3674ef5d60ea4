"""Config files, Trainer's arguments, suggestions and the help."""

import json
import re
import shlex

import pytest

from harness import TRAIN, VALID, Run, octavo, train, write_csv


@pytest.fixture
def started(toy, tmp_path):
    """A short run, from words as a shell gives them."""

    def run(words, *more):
        out = tmp_path / "run"
        base = ["--model", toy, "--train", TRAIN, "--out", out, "--overwrite"]
        result = Run(out, octavo("train", *base, *shlex.split(words), *more).stderr)
        result.settings = result.events("start")[0]["settings"]
        return result

    return run


def refusal(words):
    return octavo(
        "train", "--model", "m", "--train", TRAIN, "--out", "o", *words.split(), status=2
    ).stderr


def test_a_command_of_trainers_runs_as_it_is(toy, tmp_path):
    words = f"""--model_name_or_path {toy} --train_file {TRAIN} --validation_file {VALID}
        --output_dir {tmp_path} --overwrite_output_dir True --do_train --do_eval
        --per_device_train_batch_size 5 --gradient_accumulation_steps 3 --tpu_num_cores 2
        --per_device_eval_batch_size 64 --num_train_epochs 1.5 --learning_rate 1e-3 --max_steps -1
        --max_seq_length 20 --evaluation_strategy steps --eval_steps 5 --save_strategy epoch
        --warmup_steps 0 --warmup_ratio 0.25 --metric_for_best_model eval_matthews_correlation
        --report_to none tensorboard --fp16 --push_to_hub False --adam_epsilon 1e-08"""
    run = Run(tmp_path, octavo("train", *words.split()).stderr)
    settings = run.events("start")[0]["settings"]
    assert [run.summary[key] for key in ("devices", "steps", "examples")] == [2, 12, 360]
    keys = ("batch_size", "warmup_steps", "max_length", "best_by")
    assert [settings[key] for key in keys] == [30, 3, 20, "mcc"]
    assert [event["step"] for event in run.events("evaluation")] == [5, 10, 12]
    assert [event["step"] for event in run.events("checkpoint")] == [8, 12]
    ignored = " ".join(e["text"] for e in run.events("note") if "ignoring" in e["text"])
    for name in ("per_device_eval_batch_size", "fp16", "push_to_hub", "do_train", "report_to"):
        assert name in ignored
        assert name in run.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "--lr_scheduler_type constant --warmup_steps 2",
            {"schedule": "constant", "warmup_steps": 0},
        ),
        (
            "--lr_scheduler_type constant_with_warmup --warmup_steps 2",
            {"schedule": "constant", "warmup_steps": 2},
        ),
        ("--warmup_steps 1 --warmup_ratio 0.9", {"warmup_steps": 1}),
        ("--gradient_accumulation_steps 4", {"batch_size": 32}),
        ("--gradient_accumulation_steps 1 --batch_size=6", {"batch_size": 6}),
        ("--valid-fraction 0.2 --eval_strategy epoch --eval_steps 1", {"eval_every": "1epoch"}),
        ("--eval_strategy no --eval_steps 1", {"eval_every": None}),
        ("--valid-fraction 0.2 --eval_strategy steps --logging_steps 3", {"eval_every": "3"}),
        (
            "--valid-fraction 0.2 --eval_strategy steps --logging_steps 3 --eval_steps 2",
            {"eval_every": "2"},
        ),
        (
            "--valid-fraction 0.2 --logging_steps 3 --load_best_model_at_end",
            {"eval_every": "1epoch", "best_by": "loss"},
        ),
        (
            "--valid-fraction 0.2 --load_best_model_at_end --metric_for_best_model accuracy",
            {"best_by": "accuracy"},
        ),
    ],
)
def test_trainers_arguments_keep_their_meaning(started, words, expected):
    settings = started(words + " --max-steps 4").settings
    assert {key: settings[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("--push_to_hub", "octavo push"),
        ("--optim adafactor", "the optimiser is AdamW"),
        ("--use_dora", "plain adapters"),
        ("--lr_scheduler_type polynomial", "--schedule linear, cosine or constant"),
        ("--resume_from_checkpoint out/checkpoint-500", "--resume-from"),
        ("--gradient_accumulation_steps 2 --batch-size 8", "multiply it"),
        ("--evaluation_strategy epoch", "pass --valid"),
        ("--report_to tensorboard mlflow", "--track wandb"),
        ("--dataset_name glue", "datasets.Dataset"),
        ("--token hf_secret", "HF_TOKEN"),
    ],
)
def test_what_octavo_cannot_do_is_refused_with_its_replacement(words, cure):
    error = refusal(words)
    assert f"does not take {words.split()[0]}" in error
    assert cure in error
    assert "hf_secret" not in error


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--lerning-rate", "--learning-rate"),
        ("--lr", "--learning-rate"),
        ("--epoch", "--epochs"),
        ("--batchsize", "--batch-size"),
        ("--validation", "--valid"),
        ("--num_train_epoch", "--num_train_epochs"),
        ("--zzzzzzzz", None),
    ],
)
def test_a_mistyped_flag_gets_a_suggestion(typed, meant):
    error = refusal(f"{typed} 1")
    assert f"{typed} is not a flag" in error
    assert re.findall(r"did you mean (\S+)\?", error) == ([meant] if meant else [])


def test_a_mistyped_command_gets_a_suggestion():
    assert "did you mean predict?" in octavo("predcit", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "# A comment\nnum_train_epochs: 7\nlearning-rate: 1e-3\nper_device_batch_size: 3\n"
        "kernels: off\nseed: 5\nfreeze: null\nskip_bad_rows: true\nexact_labels: false\n",
        '\ufeff{\n\t"num_train_epochs": 7, "learning-rate": 1e-3, "per_device_batch_size": 3,\n'
        '\t"kernels": false, "seed": 5, "freeze": null, "run_name": "\\ud83d\\ude00"}',
    ],
    ids=["yaml", "json"],
)
def test_flags_override_a_config_and_a_later_config_an_earlier(started, tmp_path, text):
    (tmp_path / "job").write_text(text)
    (tmp_path / "later").write_text("seed: 6")
    run = started(
        "--epochs 1 --batch-size 120", "--config", tmp_path / "job", "--config", tmp_path / "later"
    )
    keys = ("steps", "learning_rate", "batch_size", "seed", "freeze")
    assert [run.settings[key] for key in keys] == [2, 1e-3, 120, 6, None]
    assert run.events("devices")[0]["kernels"] is False


@pytest.mark.parametrize(
    ("config", "words", "key", "expected"),
    [
        ("warmup: 3", "--warmup_ratio 0.25", "warmup_steps", 1),
        ("warmup_steps: 3", "--warmup_ratio 0.25", "warmup_steps", 1),
        ("eval_every: 1", "--eval_steps 3", "eval_every", "3"),
        ("eval_strategy: epoch", "--evaluation_strategy steps --eval_steps 3", "eval_every", "3"),
        ("eval_steps: 3", "--eval_strategy steps", "eval_every", "3"),
        ("lr_scheduler_type: constant\nwarmup_ratio: 0.5", "--schedule linear", "warmup_steps", 2),
        ("per_gpu_train_batch_size: 8\ngradient_accumulation_steps: 2", "", "batch_size", 60),
        ("max_steps: 3\njit_mode_eval: false\npast_index: -1", "", "steps", 4),
        ("text_column_names: [label]", "--text text", "text", "text"),
    ],
)
def test_what_is_typed_wins_under_any_name(started, tmp_path, config, words, key, expected):
    (tmp_path / "job").write_text(config)
    run = started(
        f"--epochs 1 --batch-size 60 {words}", "--valid", VALID, "--config", tmp_path / "job"
    )
    assert run.settings[key] == expected


def test_several_configs_may_follow_one_flag(started, tmp_path):
    (tmp_path / "job").write_text("seed: 5\nmax_steps: 1")
    (tmp_path / "later").write_text("seed: 6")
    run = started("--valid", VALID, "--config", tmp_path / "job", tmp_path / "later")
    assert [run.settings[key] for key in ("valid", "steps", "seed")] == [str(VALID), 1, 6]


def test_a_config_may_come_before_the_files_to_inspect(tmp_path):
    data = write_csv(tmp_path / "d.csv", ["a", "b"], [("good", "yes"), ("bad", "no")])
    (tmp_path / "job").write_text("text: b\nlabel: a")
    for files in ([data], ["--", data]):
        report = json.loads(
            octavo("inspect", "--json", "--config", tmp_path / "job", *files).stdout
        )
        assert (report["text"], report["label"]) == ("b", "a")


def test_a_config_may_list_the_choices(tmp_path):
    (tmp_path / "job.yaml").write_text("choices: [A, B, C]")
    found = octavo(
        "inspect", TRAIN.with_name("replies.csv"), config=tmp_path / "job.yaml", json=True
    )
    assert json.loads(found.stdout)["task"] == "choice"


def test_trainers_evaluation_arguments_hold_for_folds(toy, tmp_path):
    flags = {"eval_strategy": "steps", "eval_steps": 1, "load_best_model_at_end": True}
    train(toy, tmp_path / "run", folds=2, max_steps=2, **flags)
    settings = json.loads((tmp_path / "run/fold-1/run.json").read_text())["settings"]
    assert (settings["eval_every"], settings["best_by"]) == ("1", "loss")


def test_two_text_columns_are_a_pair(tmp_path):
    data = write_csv(tmp_path / "t.csv", ["a", "b", "label"], [("hi", "you", 0), ("my", "bill", 1)])
    report = json.loads(octavo("inspect", data, text_column_names="b,a", json=True).stdout)
    assert (report["text"], report["text_pair"]) == ("b", "a")


def test_resume_from_checkpoint_outweighs_overwriting(started):
    started("--max-steps 2")
    assert "resuming after step 2" in started("--max-steps 3 --resume_from_checkpoint True").stderr


def test_a_config_may_hold_lists(toy, tmp_path):
    files = [
        write_csv(tmp_path / f"{n}.csv", ["text", "a", "b"], [("hi", 0, 1), ("my", 1, 0)])
        for n in "xy"
    ]
    job = {
        "model": toy,
        "train": files,
        "label": ["a", "b"],
        "max_steps": 1,
        "out": tmp_path / "run",
    }
    (tmp_path / "job.json").write_text(json.dumps(job, default=str))
    octavo("train", config=tmp_path / "job.json")
    data = Run(tmp_path / "run", "").events("data")[0]
    assert (data["rows"], data["label"]) == (4, "a,b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("epoks: 3", '"epoks" in {} is not a flag of `octavo train`\n  did you mean --epochs?'),
        ("seed: 1\nepochs: [1", "{}, line 2"),
        ("epochs = 3", "{} does not give flags their values"),
        ("seed: 1\nseed: 2", '"seed" in {} is empty or comes twice'),
        ("exact_labels: maybe", "give it true or false"),
        ("config: other.yaml", "names another file"),
    ],
)
def test_a_wrong_config_is_refused(tmp_path, text, words):
    (tmp_path / "job.yaml").write_text(text)
    assert words.format(tmp_path / "job.yaml") in refusal(f"--config {tmp_path}/job.yaml")


def test_every_example_in_the_help_has_real_flags():
    commands = json.loads(octavo("flags").stdout)["commands"]
    for name in commands.keys() - {"flags"}:  # That is for programs.
        examples = (
            octavo(name, "--help").stdout.partition("Examples:\n")[2].partition("Trainer's")[0]
        )
        assert f"octavo {name}" in examples
        assert set(re.findall(r" --([\w-]+)", examples)) <= {
            flag["name"] for flag in commands[name]
        }
