"""Finding devices on made-up machines, running on the test plugin, and the compile cache."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, FAKE_TPU, TRAIN, VALID, octavo, train
from runs import Running

GIB = 2**30
T4 = {"FAKE_TPU_GPU": "Tesla T4", "FAKE_TPU_CAPABILITY": "7.5"}


@pytest.fixture(scope="module")
def lone_program(tmp_path_factory):
    """A copy with only the CPU plugin beside it, so that no search ends at the real libtpu."""
    folder = tmp_path_factory.mktemp("program")
    (folder / "plugins").mkdir()
    (folder / "plugins/xla_cpu_pjrt.so").symlink_to(BUILD / "plugins/xla_cpu_pjrt.so")
    return shutil.copy(BUILD / "octavo", folder)


class Machine:
    """The files of a system, and a Python environment with no packages."""

    def __init__(self, folder, program):
        self.root, self.program = folder / "root", program
        venv.create(folder / "python", symlinks=True)
        self.packages = next(folder.glob("python/lib/*/site-packages"))
        self.env = {"OCTAVO_SYSROOT": self.root, "PATH": folder / "python/bin"}

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def add_pci(self, vendor, device, count=1, kind=0xFF0000):
        for slot in range(count):
            for name, value in {"vendor": vendor, "device": device, "class": kind}.items():
                self.write(f"sys/bus/pci/devices/{device}:{slot}/{name}", f"{value:#06x}\n")

    def add_tpus(self):
        self.add_pci(0x1AE0, 0x63, count=8)
        return self.install("libtpu/libtpu.so")

    def add_gpus(self, *numbers):
        for name in [*numbers, "ctl", "-uvm"]:
            self.write(f"dev/nvidia{name}")
        return self.install("jax_plugins/xla_cuda12/xla_cuda_plugin.so")

    def install(self, name):
        path = self.packages / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(FAKE_TPU)
        return path

    def run(self, name, env=None, **flags):
        return octavo(name, program=self.program, env=self.env | (env or {}), **flags)

    def devices(self, env=None, **flags):
        return json.loads(self.run("devices", env, json=True, **flags).stdout)


@pytest.fixture
def machine(tmp_path, lone_program):
    return Machine(tmp_path, lone_program)


def pick(found, *keys):
    return tuple(found[key] for key in keys)


def test_other_devices_of_the_same_vendors_leave_the_cpu(machine):
    machine.add_pci(0x1AE0, 0x42)  # A cloud machine's network card.
    machine.add_pci(0x8086, 0x63)
    machine.install("libtpu/libtpu.so")
    found = machine.devices()
    assert pick(found, "platform", "devices", "precision") == ("cpu", 1, "fp32")
    assert found["found"]["tpu"] == {"count": 0, "description": "no TPU"}
    assert 1e8 < found["peak_flops"] / len(os.sched_getaffinity(0)) < 1e12


def test_cpu_devices_share_the_memory_of_the_control_group(machine):
    assert machine.devices()["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf(
        "SC_PAGESIZE"
    )
    machine.write("sys/fs/cgroup/pod/memory.max", f"{GIB}\n")
    machine.write("sys/fs/cgroup/memory/memory.limit_in_bytes", f"{2 * GIB}\n")
    for groups, limit in {"0::/pod/job": GIB, "5:cpu:/\n4:memory:/job": 2 * GIB}.items():
        machine.write("proc/self/cgroup", f"{groups}\n")
        assert machine.devices(devices=4)["memory_bytes"] == limit / 4


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "max 100000"}, 1),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "2000", "cpu/cpu.cfs_period_us": "2000"}, 1),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "2000"}, 4096),
    ],
)
def test_threads_follow_the_cpu_quota(machine, shallow, tmp_path, groups, files, cores):
    machine.write("proc/self/cgroup", f"{groups}\n")
    for name, text in files.items():
        machine.write(f"sys/fs/cgroup/{name}", f"{text}\n")
    with Running(
        shallow, tmp_path / "run", env=machine.env, platform="cpu", max_steps=10**5
    ) as running:
        running.read_until("checkpoint of step")
        threads = [path.read_text() for path in Path(f"/proc/{running.pid}/task").glob("*/comm")]
    expected = min(cores, len(os.sched_getaffinity(0)))
    assert threads.count("tf_XLAEigen\n") == machine.devices()["cores"] == expected


def test_all_chips_of_a_tpu_are_used_before_a_gpu(machine):
    libtpu = machine.add_tpus()
    machine.add_gpus(0)
    found = machine.devices()
    assert pick(found, "platform", "devices", "kind") == ("tpu", 8, "TPU v5 lite")
    assert pick(found, "precision", "kernels", "plugin") == ("bf16", False, str(libtpu))
    assert pick(found, "memory_bytes", "peak_flops") == (16e9, 197e12)
    assert "why        this machine has 8 TPU chips (v5e)" in machine.run("devices").stdout
    found = machine.devices(devices=2, precision="fp32")
    assert pick(found, "devices", "available", "precision") == (2, 8, "fp32")
    assert machine.devices(T4, platform="cuda")["platform"] == "cuda"
    assert machine.devices(platform="cpu")["platform"] == "cpu"
    assert "more than the 8" in machine.devices(devices=9, status=2)["error"]


@pytest.mark.parametrize(("device", "name"), [(0x83, "tpu8i"), (0x7C, "tpu8t")])
def test_a_tpu_without_published_figures_is_used(machine, device, name):
    machine.add_pci(0x1AE0, device, count=4)
    machine.install("libtpu/libtpu.so")
    found = machine.devices()
    assert pick(found, "platform", "reason") == ("tpu", f"this machine has 4 TPU chips ({name})")


def test_the_places_of_libtpu_in_order(machine, tmp_path):
    packaged = machine.add_tpus()
    named, loaded = machine.install("named.so"), machine.install("lib/libtpu.so")
    system = machine.install(machine.root / "usr/lib/libtpu.so")
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{loaded.parent}"}
    assert machine.devices(env | {"TPU_LIBRARY_PATH": named})["plugin"] == str(named)
    for path in [packaged, loaded, system]:
        assert machine.devices(env)["plugin"] == str(path)
        path.unlink()
    error = machine.devices({"TPU_LIBRARY_PATH": packaged}, status=2)["error"]
    assert "which is not a file" in error


@pytest.mark.parametrize(
    ("add", "hardware", "package"),
    [
        (Machine.add_tpus, "8 TPU chips (v5e)", "libtpu"),
        (lambda it: it.add_gpus(0, 1), "2 NVIDIA GPUs", "'jax-cuda12-plugin[with-cuda]'"),
    ],
    ids=["tpu", "cuda"],
)
def test_hardware_without_its_plugin(machine, add, hardware, package):
    add(machine).unlink()
    result = machine.run("devices", status=2)
    assert hardware in result.stdout
    assert f"pip install {package}`, or pass --platform cpu" in result.stderr
    assert hardware in str(machine.devices(status=2)["found"])


@pytest.mark.parametrize(("platform", "cause"), [("tpu", "no TPU"), ("cuda", "no NVIDIA GPU")])
def test_a_platform_without_its_hardware(machine, platform, cause):
    assert f"this machine has {cause}" in machine.devices(platform=platform, status=2)["error"]


def test_a_broken_accelerator_never_becomes_a_cpu_run(machine, toy, tmp_path):
    libtpu = machine.add_tpus()
    machine.write("tmp/libtpu_lockfile")  # Left behind, and held by no one.
    flags = {"model": toy, "train": TRAIN, "out": tmp_path / "run"}
    errors = machine.run("train", {"FAKE_TPU_BROKEN": 1}, status=1, **flags).stderr
    assert "the device does not answer" in errors
    assert "--platform cpu" in errors

    as_cpu = {"TPU_LIBRARY_PATH": BUILD / "plugins/xla_cpu_pjrt.so"}
    assert "a plugin for cpu, not tpu" in machine.run("train", as_cpu, status=2, **flags).stderr
    libtpu.unlink()
    libtpu.write_text("cut short")
    assert "cannot load the plugin" in machine.run("train", status=2, **flags).stderr
    assert not flags["out"].exists()


@contextmanager
def holding(path):
    """A process that has the file open and locked."""
    code = "import os, sys; os.lockf(os.open(sys.argv[2], 2), os.F_LOCK, 0); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    words = [sys.executable, "-uc", "import sys; exec(input())", "notebook", path]
    with subprocess.Popen(words, **pipes, text=True, bufsize=1) as process:
        print(code, file=process.stdin)
        process.stdout.readline()
        yield process.pid
        print(file=process.stdin)


@pytest.mark.parametrize("name", ["tmp/libtpu_lockfile", "dev/accel2", "dev/vfio/0"])
def test_the_process_that_holds_the_tpu_is_named(machine, name):
    machine.add_tpus()
    path = machine.write(name)
    with holding(path) as pid:
        error = machine.devices({"FAKE_TPU_BROKEN": 1}, status=1)["error"]
    assert f"the TPU is in use by process {pid}," in error
    assert "exec(input()) notebook" in error
    assert "TrainingArguments unless USE_TORCH_XLA=0" in error
    assert path.exists()


def test_a_named_plugin_is_kept_from_the_metadata_address(machine):
    """The test plugin refuses to start where libtpu would make the query."""
    unguarded = {"TPU_SKIP_MDS_QUERY": None}
    assert machine.devices(unguarded, plugin=FAKE_TPU)["reason"] == "--plugin names it"
    machine.add_tpus()
    assert machine.devices(unguarded, plugin=FAKE_TPU)["platform"] == "tpu"


@pytest.mark.parametrize(
    ("name", "capability", "lacks", "precision", "peak"),
    [
        ("Tesla T4", "7.5", None, "fp16", 65e12),
        ("NVIDIA GeForce GTX 1660", "7.5", None, "fp32", None),
        ("Tesla P100-PCIE-16GB", "6.0", None, "fp32", 9.3e12),
        ("NVIDIA A100-SXM4-40GB", "8.0", None, "bf16", 312e12),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "12.0", None, "bf16", 480e12),
        ("NVIDIA L40", "8.9", None, "bf16", None),
        ("NVIDIA Future", "12.0a", None, "bf16", None),
        ("NVIDIA L4", "8.9", "absent", "bf16", 121e12),
        ("NVIDIA Future", "12.0", "unimplemented", "fp32", None),
    ],
)
def test_a_gpus_precision_and_peak(machine, name, capability, lacks, precision, peak):
    machine.add_gpus(0)
    env = {"FAKE_TPU_GPU": name, "FAKE_TPU_CAPABILITY": capability, "FAKE_TPU_LACKS": lacks}
    found = machine.devices(env)
    assert pick(found, "platform", "kind") == ("cuda", name)
    assert pick(found, "precision", "peak_flops") == (precision, peak)


@pytest.mark.parametrize("name", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_a_gpus_memory_can_be_shared(machine, name):
    machine.add_gpus(0)
    assert machine.devices(T4 | {name: ".25"})["memory_bytes"] == 4e9
    refused = machine.run("devices", T4 | {name: "25%"}, status=2)
    assert "set it to a share such as 0.9" in refused.stderr


@pytest.mark.parametrize(("value", "how"), [("false", "as needed"), ("true", "at once")])
def test_a_gpus_memory_need_not_be_taken_at_once(machine, value, how):
    machine.add_gpus(0)
    env = T4 | {"XLA_PYTHON_CLIENT_PREALLOCATE": value, "FAKE_TPU_CHATTY": 1}
    assert f"taking memory {how}" in machine.run("devices", env).stderr


@pytest.mark.slow
def test_a_gpu_alone_compiles_anew_to_be_deterministic(toy, tmp_path):
    def compiles(env, deterministic):
        env = env | {"OCTAVO_CACHE": tmp_path / "cache", "FAKE_TPU_DEVICES": 1}
        flags = {"plugin": FAKE_TPU, "max_steps": 1, "deterministic": deterministic}
        return train(toy, tmp_path / "run", overwrite=True, env=env, **flags).summary["compiles"]

    assert [compiles(env, on) for env in (T4, {}) for on in ("off", "on")] == [1, 1, 1, 0]


def test_the_newer_cuda_plugin_is_preferred(machine):
    machine.add_gpus(0)
    newer = machine.install("jax_plugins/xla_cuda13/xla_cuda_plugin.so")
    assert machine.devices(T4)["plugin"] == str(newer)


@pytest.mark.parametrize(
    ("visible", "count"), [(None, 2), ("1", 1), ("GPU-8f6e,0", 2), ("0,7,1", 1), ("", 0), ("-1", 0)]
)
def test_cuda_visible_devices(machine, visible, count):
    machine.add_gpus(4, 6)
    found = machine.devices(T4 | {"CUDA_VISIBLE_DEVICES": visible})
    assert found["found"]["cuda"]["count"] == count
    assert found["platform"] == ("cuda" if count else "cpu")


def test_gpus_that_a_container_was_not_given(machine):
    machine.add_pci(0x10DE, 0x20B0, count=4, kind=0x030200)
    machine.add_pci(0x10DE, 0x1AF1, kind=0x068000)  # A switch between them.
    machine.add_gpus()
    found = machine.devices()
    assert found["platform"] == "cpu"
    assert "4 NVIDIA GPUs on the PCI bus but none in /dev" in found["found"]["cuda"]["description"]


def test_wsl_has_a_gpu_only_with_nvidias_driver(machine):
    machine.add_gpus()
    machine.write("dev/dxg")
    assert machine.devices(T4)["platform"] == "cpu"
    machine.write("usr/lib/wsl/lib/libcuda.so.1")
    assert machine.devices(T4)["platform"] == "cuda"


FEW_STEPS = {"max_steps": 4, "learning_rate": 2e-3, "precision": "fp32"}


def test_a_tpu_gives_the_cpus_run_and_a_second_compiles_nothing(machine, toy, tmp_path):
    machine.add_tpus()
    flags = FEW_STEPS | {"valid": VALID}
    env = machine.env | {"OCTAVO_CACHE": tmp_path / "cache"}
    on_cpu = train(toy, tmp_path / "cpu", **flags)
    first, second = (
        train(toy, tmp_path / name, program=machine.program, env=env, **flags) for name in "ab"
    )
    assert first.stderr.startswith("using 8 tpu devices (TPU v5 lite)")
    assert first.steps("loss") == pytest.approx(on_cpu.steps("loss"), abs=1e-4)
    for name, weight in on_cpu.weights.items():
        assert first.weights[name] == pytest.approx(weight, abs=2e-3)
    assert first.summary["compiles"] > 0
    assert second.summary["compiles"] == 0
    assert second.steps("loss") == first.steps("loss")


@pytest.mark.parametrize("lacks", ["absent", "unimplemented"])
def test_a_plugin_without_its_optional_functions(toy, tmp_path, lacks):
    env = {"FAKE_TPU_LACKS": lacks, "OCTAVO_CACHE": tmp_path / "cache"}
    found = json.loads(octavo("devices", json=True, plugin=FAKE_TPU, env=env).stdout)
    assert found["memory_bytes"] == 16_120 * 2**20
    run = train(toy, tmp_path / "run", plugin=FAKE_TPU, devices=2, env=env, **FEW_STEPS)
    assert run.summary["status"] == "done"
    assert not (tmp_path / "cache/compiled").exists()


def test_what_a_plugin_prints_stays_out_of_the_results(shallow, tmp_path):
    job = {"model": shallow, "train": TRAIN, "max_steps": 1}
    for name, flags in {
        "devices": {"json": True},
        "plan": job | {"json": True},
        "train": job | {"out": tmp_path},
        "evaluate": {"model": tmp_path / "model", "data": VALID},
    }.items():
        result = octavo(name, plugin=FAKE_TPU, devices=1, env={"FAKE_TPU_CHATTY": 1}, **flags)
        assert json.loads(result.stdout)
        assert "opening the test devices" in result.stderr


def test_inherited_flags_of_libtpus_are_shown(shallow, tmp_path):
    env = {"LIBTPU_INIT_ARGS": " --xla_tpu_enable_flash_attention=false"}
    run = train(shallow, tmp_path, plugin=FAKE_TPU, devices=1, max_steps=1, env=env)
    notes = [event["text"] for event in run.events("note")]
    assert any(text.endswith(": --xla_tpu_enable_flash_attention=false") for text in notes)


@pytest.mark.parametrize("sign", ["OMPI_MCA_orte_bound_at_launch", "PRTE_LAUNCHED"])
def test_a_process_that_open_mpi_has_bound_says_so(shallow, sign):
    if os.cpu_count() < 2:
        pytest.skip("there is no core to spare")
    bound = [shutil.which("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    env = {"OMPI_COMM_WORLD_SIZE": 2, sign: 1}
    result = octavo("plan", model=shallow, train=TRAIN, env=env, via=bound)
    assert "if mpirun did that, pass it --bind-to none" in result.stderr


def test_eight_chips_of_a_v5e_form_a_ring(shallow):
    flags = {"model": shallow, "train": TRAIN, "plugin": FAKE_TPU, "compile_cache": "off"}
    said = octavo("plan", env={"FAKE_TPU_CHATTY": 1}, **flags).stderr
    assert "compiling for the devices 0 1 2 3 7 6 5 4" in said


def test_an_error_that_arrives_late_ends_the_run(toy, tmp_path):
    flags = {"model": toy, "train": TRAIN, "out": tmp_path, "plugin": FAKE_TPU, "devices": 2}
    result = octavo("train", env={"FAKE_TPU_FAIL_AT": 4}, status=1, **flags, **FEW_STEPS)
    assert "error: cannot run the program: Core halted" in result.stderr
    assert not (tmp_path / "model").exists()


class Cache:
    """An empty cache, and a short run that compiles one program."""

    def __init__(self, model, folder):
        self.model, self.out, self.folder = model, folder / "run", folder / "cache/compiled"

    def train(self, env=None, **flags):
        env = {"OCTAVO_CACHE": self.folder.parent} | (env or {})
        return train(self.model, self.out, env=env, overwrite=True, **FEW_STEPS, **flags)

    def compiles(self, env=None, **flags):
        return self.train(env, **flags).summary["compiles"]


@pytest.fixture
def cache(toy, tmp_path):
    return Cache(toy, tmp_path)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_cached_program_gives_the_same_bytes(cache):
    def outcome(run):
        sizes = [event["temporary_bytes"] for event in run.events("compiled")]
        return run.summary["compiles"], sizes, (run.model / "model.safetensors").read_bytes()

    compiles, *results = outcome(cache.train())
    assert compiles == 1
    assert outcome(cache.train()) == (0, *results)
    (entry,) = cache.folder.iterdir()
    assert (mode(cache.folder.parent), mode(cache.folder), mode(entry)) == (0o700, 0o700, 0o600)
    assert cache.compiles(compile_cache="off") == 1
    assert cache.compiles({"XLA_FLAGS": "--xla_cpu_enable_fast_min_max=false"}) == 1
    assert cache.compiles({"LIBTPU_INIT_ARGS": "--any"}) == 1


@pytest.mark.slow
def test_a_changed_plugin_compiles_again(cache, tmp_path):
    flags = {"plugin": shutil.copy(FAKE_TPU, tmp_path), "devices": 1}
    assert [cache.compiles(**flags), cache.compiles(**flags)] == [1, 0]
    os.utime(flags["plugin"], (0, 0))
    assert cache.compiles(**flags) == 1


def unloadable(key):
    """An entry whose checksum is right, and which holds no program."""
    parts = [key.encode(), bytes(8), bytes(32), b"no program"]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).digest() + b"".join(parts[1:])


def test_a_damaged_or_untrusted_entry_is_replaced(cache):
    cache.train()
    (entry,) = cache.folder.iterdir()
    whole = entry.read_bytes()
    faults = [
        lambda: entry.write_bytes(whole[:10]),
        lambda: entry.write_bytes(whole[:40] + bytes([whole[40] ^ 1]) + whole[41:]),
        lambda: entry.write_bytes(unloadable(entry.stem)),
        lambda: entry.chmod(0o620),
    ]
    if os.geteuid() == 0:
        faults.append(lambda: os.chown(entry, 1, 1))
    for spoil in faults:
        spoil()
        assert cache.compiles() == 1
    assert cache.compiles() == 0

    cache.folder.chmod(0o777)
    assert cache.compiles() == 1


def test_a_cache_that_cannot_be_written_fails_nothing(cache):
    cache.folder.parent.write_text("a file in its place")
    assert cache.compiles() == 1


@pytest.mark.slow
def test_the_entries_used_longest_ago_make_room(cache):
    cache.train()
    (used,) = cache.folder.iterdir()
    os.utime(used, (0, 0))
    for time, name in enumerate(["notes.txt", "older.pjrt", "newer.pjrt"], start=1):
        with (cache.folder / name).open("wb") as file:
            file.truncate(GIB)  # Sparse, so it takes no room.
        os.utime(cache.folder / name, (time, time))
    assert [cache.compiles(), cache.compiles(kernels="off")] == [0, 1]
    left = {path.name for path in cache.folder.iterdir()}
    assert left > {used.name, "notes.txt", "newer.pjrt"}
    assert "older.pjrt" not in left


@pytest.mark.parametrize(("name", "below"), [("XDG_CACHE_HOME", "."), ("HOME", ".cache")])
def test_the_default_folder(cache, tmp_path, name, below):
    cache.train({"OCTAVO_CACHE": None, "HOME": tmp_path / "unused", name: tmp_path / "home"})
    assert len(list(Path(tmp_path, "home", below, "octavo/compiled").iterdir())) == 1
