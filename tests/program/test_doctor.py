"""`octavo doctor`, on sound devices and on broken ones."""

import re

import pytest

from harness import BUILD, FAKE_TPU, octavo

CHECKS = ["devices", "step", "agreement", "run", "resume"]


def verdicts(result):
    return dict(re.findall(r"^(\w+) +(ok|FAILED): ", result.stdout, re.M))


@pytest.mark.parametrize(
    "flags",
    [{}, {"plugin": FAKE_TPU}, pytest.param({"precision": "fp16"}, marks=pytest.mark.slow)],
    ids=["cpu", "tpu", "fp16"],
)
def test_sound_devices_pass_offline_and_leave_nothing(flags, tmp_path):
    env = {"TMPDIR": tmp_path, "OCTAVO_CACHE": tmp_path / "cache", "HOME": BUILD}
    result = octavo("doctor", offline=True, env=env | {"HF_TOKEN": "hf_secret"}, **flags)
    assert verdicts(result) == dict.fromkeys(CHECKS, "ok")
    assert ("8 tpu devices" in result.stdout) == ("plugin" in flags)
    assert float(re.search(r"each gradient within (\S+)", result.stdout)[1]) > 0
    assert "through ~/plugins/" in result.stdout
    assert "secret" not in result.stdout + result.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("fault", "check", "cure"),
    [
        ({"FAKE_TPU_BROKEN": 1}, "devices", "--platform cpu"),
        ({"FAKE_TPU_FAIL_AT": 1}, "step", "report it as a bug"),
        ({"FAKE_TPU_WRONG": 1}, "agreement", "do not train on these devices"),
    ],
)
def test_a_broken_device_fails_with_a_cure(fault, check, cure):
    result = octavo("doctor", plugin=FAKE_TPU, devices=2, env=fault, status=1)
    assert [name for name, verdict in verdicts(result).items() if verdict == "FAILED"] == [check]
    assert cure in result.stdout.partition("FAILED")[2]


@pytest.mark.parametrize(("how", "words"), [("hang", "no progress"), ("segfault", "crashed")])
def test_a_hang_or_a_crash_leaves_the_report_so_far(how, words):
    env = {"FAKE_TPU_FAIL_AT": 1, "FAKE_TPU_FAIL_WITH": how}
    result = octavo("doctor", plugin=FAKE_TPU, devices=2, step_timeout="2s", env=env, status=1)
    assert verdicts(result) == {"devices": "ok"}
    assert words in result.stderr
