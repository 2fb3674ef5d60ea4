import fcntl
import hashlib
import re
import ssl
import subprocess
import sys

import pytest
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load

from fake_hub import NAME, FakeHub
from harness import BUILD, ROOT, TRAIN, VALID, guarded, octavo, predict_lines, tokenize, train
from test_weight_files import INDEX, shard, torch_stream
from waiting import has_begun

WEIGHTS = "model.safetensors"
VOCABULARY = ("GET", "vocab.txt")


@pytest.fixture
def hub(toy):
    with FakeHub(toy) as server:
        yield server


@pytest.fixture
def env(hub, tmp_path):
    """The program's whole environment, so no real token, proxy or cache is in play."""
    return {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home")}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home/hub"


@pytest.fixture
def works(toy):
    expected = tokenize(toy, ["where is my zip?"])
    return lambda env, name=NAME: tokenize(name, ["where is my zip?"], env=env) == expected


def failure(env, status, name=NAME):
    return octavo("tokenize", model=name, stdin="", env=env, status=status).stderr


def library_download(hub, cache, file):
    return hf_hub_download(NAME, file, cache_dir=cache, endpoint=hub.url, token=False)


def test_the_library_reuses_our_download(hub, env, cache, tmp_path):
    train(NAME, tmp_path / "run", max_steps=1, env=env)
    assert sorted(request.file for request in hub.downloads()) == sorted(hub.files)
    hub.requests.clear()
    for file in hub.files:
        assert try_to_load_from_cache(NAME, file, cache) == library_download(hub, cache, file)
    assert hub.downloads() == []


def test_runs_side_by_side_download_a_model_once(hub, env, tmp_path):
    train(NAME, tmp_path / "run", folds=2, sweep="seed=1,2", parallel_runs=2, max_steps=1, env=env)
    assert sorted(request.file for request in hub.downloads()) == sorted(hub.files)


def test_we_reuse_the_librarys_download(hub, env, cache, works):
    for file in hub.files:
        library_download(hub, cache, file)
    hub.requests.clear()
    assert works(env)
    assert hub.downloads() == []


def test_a_cached_model_costs_one_request_and_works_offline(hub, env, works):
    assert "HF_HUB_OFFLINE is set" in failure({**env, "HF_HUB_OFFLINE": "1"}, 2)
    assert hub.requests == []
    assert works(env)
    hub.requests.clear()
    assert works(env)
    assert works({**env, "HF_HUB_OFFLINE": "1"})
    assert len(hub.requests) == 1
    hub.__exit__()
    assert works(env)


def test_a_new_commit_fetches_only_what_changed(hub, env, cache, works, tmp_path):
    train(NAME, tmp_path / "before", max_steps=1, env=env)
    hub.requests.clear()
    hub.commit = "b" * 40
    hub.files["config.json"] += b"\n"
    assert works(env)
    assert [request.file for request in hub.downloads()] == ["config.json"]
    assert (cache / "models--org--model/refs/main").read_text() == hub.commit
    train(NAME, tmp_path / "after", max_steps=1, env={**env, "HF_HUB_OFFLINE": "1"})


def test_only_the_best_format_is_fetched_and_a_new_commit_keeps_it(hub, env, toy_copy, tmp_path):
    shard(toy_copy)
    wanted = {path.name: path.read_bytes() for path in toy_copy.iterdir()}
    hub.files = {**wanted, "pytorch_model.bin": b"never read"}
    tokenize(NAME, [], env=env)
    assert INDEX not in [request.file for request in hub.requests]
    train(NAME, tmp_path / "before", max_steps=1, env=env)
    assert sorted(request.file for request in hub.downloads()) == sorted(wanted)
    hub.commit = "b" * 40
    tokenize(NAME, [], env=env)
    train(NAME, tmp_path / "after", max_steps=1, env={**env, "HF_HUB_OFFLINE": "1"})


def test_a_sentence_model_has_files_in_folders_and_a_new_commit_keeps_them(hub, env, toy, tmp_path):
    flags = {"task": "embed", "text": "text", "text_pair": "label", "pooling": "cls"}
    model = train(toy, tmp_path / "run", max_steps=1, **flags).model
    hub.files = {str(p.relative_to(model)): p.read_bytes() for p in model.rglob("*.*")}
    expected = predict_lines(model, VALID, tmp_path)
    assert predict_lines(NAME, VALID, tmp_path, env=env) == expected
    [snapshot] = (tmp_path / "home/hub").glob("*/snapshots/*")
    (snapshot / "fetched by another.json").write_text("{}")
    hub.commit = "b" * 40
    tokenize(NAME, [], env=env)
    assert predict_lines(NAME, VALID, tmp_path, env={**env, "HF_HUB_OFFLINE": "1"}) == expected


def test_a_model_with_only_pytorch_weights(hub, env, tmp_path):
    hub.files["pytorch_model.bin"] = torch_stream(load(hub.files.pop("model.safetensors")))
    train(NAME, tmp_path / "run", max_steps=1, env=env)
    assert sorted(request.file for request in hub.downloads()) == sorted(hub.files)


def test_a_shard_cannot_name_a_path(hub, env, tmp_path):
    del hub.files["model.safetensors"]
    hub.files[INDEX] = b'{"weight_map": {"a": "../other.safetensors"}}'
    result = octavo("train", model=NAME, train=TRAIN, out=tmp_path / "run", env=env, status=2)
    assert "is not a plain file name" in result.stderr
    assert hub.requests[-1].file == INDEX


def test_the_token_follows_a_rename_but_never_leaves_the_hub(hub, env, toy, works):
    with FakeHub(toy) as hub.store:
        assert works({**env, "HF_TOKEN": "secret"}, "renamed/model")
    assert {request.headers["Authorization"] for request in hub.requests} == {"Bearer secret"}
    assert [request.file for request in hub.store.requests] == ["vocab.txt"]
    assert "secret" not in str(hub.store.requests)


def test_the_tokens_older_name(hub, env, works):
    assert works({**env, "HUGGING_FACE_HUB_TOKEN": "secret"})
    assert {request.headers["Authorization"] for request in hub.requests} == {"Bearer secret"}


def test_on_colab_python_hands_over_the_librarys_token(hub, env):
    code = f"""if True:
        import huggingface_hub, octavo, sys, types
        huggingface_hub.get_token = lambda: "secret"
        sys.modules["google.colab"] = types.ModuleType("google.colab")
        octavo.inspect({str(TRAIN)!r}, model={NAME!r})"""
    env |= {"PYTHONPATH": ROOT / "python", "OCTAVO_PROGRAM": BUILD / "octavo"}
    subprocess.run([sys.executable, "-c", code], env=guarded(env), check=True)
    assert {request.headers["Authorization"] for request in hub.requests} == {"Bearer secret"}


def test_a_mirror_that_redirects_to_its_own_store(hub, env, works):
    hub.store = hub
    assert works(env)


def test_a_404_that_is_not_the_hubs_own_is_not_remembered(hub, env, works):
    hub.faults = {("HEAD", "vocab.txt"): [404]}
    assert "has no tokenizer.json or vocabulary" in failure(env, 2)
    assert works(env)


def test_a_broken_download_resumes(hub, env, works):
    hub.faults = {VOCABULARY: ["cut", 503, "cut"], ("HEAD", "config.json"): [429]}
    assert works(env)
    ranges = [r.headers.get("Range") for r in hub.downloads() if r.file == "vocab.txt"]
    assert ranges == [None, "bytes=1000-", "bytes=1000-", "bytes=2000-"]


def test_a_download_survives_resets_stalls_and_refusals(hub, env, cache):
    hub.faults = {VOCABULARY: ["reset", 500, "stall", 429, 502], ("HEAD", "vocab.txt"): [504]}
    result = octavo("tokenize", model=NAME, stdin="", env={**env, "HF_HUB_DOWNLOAD_TIMEOUT": 1})
    assert next(cache.rglob("vocab.txt")).read_bytes() == hub.files["vocab.txt"]
    assert "Failure when receiving data" in result.stderr
    assert "Timeout was reached" in result.stderr
    assert "answered 429; trying again in 2 s" in result.stderr  # As the server asks.


def test_the_hubs_rate_limit_is_waited_out(hub, env):
    hub.faults = {("HEAD", "config.json"): ["rate limit"]}
    result = octavo("tokenize", model=NAME, stdin="", env=env)
    assert "answered 429; trying again in 2 s" in result.stderr


@pytest.fixture
def times_out_while(env, clock, tmp_path):
    """The wait can pass its limit, since the host is given longer while it computes."""

    def check(doing):
        clock.run(once=lambda: has_begun(doing, tmp_path / "events"))
        patient = env | {"HF_HUB_DOWNLOAD_TIMEOUT": 3600}  # That one is in real time.
        flags = {"env": patient, "events": tmp_path / "events", "step_timeout": 1, "status": 1}
        error = train(NAME, tmp_path / "run", **flags).stderr
        assert re.search(rf"no progress for \w+ while {doing}", error), error

    return check


def test_a_stalled_download_is_watched_too(hub, times_out_while):
    hub.faults = {("GET", WEIGHTS): ["stall"]}
    times_out_while(f"downloading {WEIGHTS} from")


def test_a_download_waits_for_another_programs_lock(hub, env, cache, times_out_while):
    tokenize(NAME, [], env=env)
    checksum = hashlib.sha1(b"blob %d\0%s" % (len(hub.files[WEIGHTS]), hub.files[WEIGHTS]))
    with (cache / f".locks/models--org--model/{checksum.hexdigest()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        times_out_while(f"waiting for another program to download {WEIGHTS}")


@pytest.mark.parametrize("faults", [["cut", "ignore range"], ["corrupt"]], ids=str)
def test_a_download_that_cannot_resume_starts_again(hub, env, works, faults):
    hub.faults = {VOCABULARY: faults.copy()}
    assert works(env)
    assert [request.file for request in hub.downloads()].count("vocab.txt") == 2


def test_a_wrong_checksum_never_enters_the_cache(hub, env, cache, works):
    hub.faults = {VOCABULARY: ["corrupt"] * 5}
    assert "does not match its checksum" in failure(env, 1)
    assert not list(cache.rglob("vocab.txt"))
    assert works(env)


def test_a_commit_cannot_name_a_path(hub, env, cache):
    hub.commit = "../../../elsewhere"
    assert "not from a model hub" in failure(env, 1)
    assert not cache.exists()


def test_an_unknown_model(env):
    message = failure(env, 2, "org/absent")
    assert "org/absent is not a folder" in message
    assert "check the spelling; for a private or gated model, set HF_TOKEN" in message


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, env, tmp_path):
    hub.files["config.json"] = b'{"model_type": "t5"}'
    octavo("train", model=NAME, train=TRAIN, out=tmp_path / "run", env=env, status=2)
    assert [request.file for request in hub.downloads()] == ["config.json"]


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_a_proxy_is_used(hub, env, toy, works, variable):
    with FakeHub(toy) as proxy:
        assert works({**env, variable: proxy.url})
    assert proxy.downloads()
    assert hub.requests == []


def test_a_certificate_is_trusted_only_through_ssl_cert_file(env, toy, tmp_path, works):
    request = """openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1"""
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with FakeHub(toy, tls) as secure:
        env["HF_ENDPOINT"] = secure.url
        assert "SSL_CERT_FILE" in failure(env, 1)
        assert works({**env, "SSL_CERT_FILE": str(tmp_path / "cert.pem")})
