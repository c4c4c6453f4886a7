"""Sweeps in real processes."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from supernorm.runs.store import Store
from tests.specs import outcome

EXPERIMENT = """title: Sweep
seeds: 3
grids:
  - dataset: [zinc]
    model: [gcn]
    layers: [2]
    norm: [batchnorm, supernorm]
    set: {dataset.generated: true, model.width: 16, trainer.epochs: 40, trainer.batch_size: 8}
"""
OPTIONS = "threads=1", "checkpoint_seconds=0.05"
UNBROKEN = []


@pytest.fixture
def sweep(tmp_path, cli):
    """Starts `supernorm reproduce` as a process of its own. `sweep.expected` is an unbroken sweep's outcome."""
    (tmp_path / "sweep.yaml").write_text(EXPERIMENT)
    if not UNBROKEN:
        assert cli("reproduce", "sweep.yaml", "--results", "unbroken", *OPTIONS)[0] == 0
        UNBROKEN.extend(outcomes("unbroken"))
    started = []

    def start(*words):
        command = [
            sys.executable,
            "-m",
            "supernorm",
            "reproduce",
            "sweep.yaml",
            "--results",
            "out",
            *words,
            *OPTIONS,
        ]
        started.append(
            subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    start.expected = UNBROKEN
    assert len(start.expected) == 6
    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()


def outcomes(folder):
    return [outcome(record) for record in Store(folder).runs]


def interrupt(process, number):
    """Signals the process group at a moment when one run is finished and another has a checkpoint."""
    store = Store("out")
    while process.poll() is None:
        os.killpg(process.pid, signal.SIGSTOP)
        store.refresh()
        if list(store.runs) and any(
            not store.runs[path.stem] for path in store.root.glob("checkpoints/*.safetensors")
        ):
            os.killpg(process.pid, number)
            return os.killpg(process.pid, signal.SIGCONT)
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.02)
    pytest.fail(f"The sweep ended first:\n{process.stdout.read()}")


def test_a_killed_parallel_sweep_resumes_to_the_same_scores(sweep, cli):
    process = sweep("--jobs", "2")
    interrupt(process, signal.SIGKILL)
    process.communicate()
    code, said = cli("reproduce", "sweep.yaml", "--results", "out", *OPTIONS)
    assert code == 0
    assert "resumes at epoch" in said
    assert outcomes("out") == sweep.expected


def test_ctrl_c_leaves_no_traceback(sweep):
    process = sweep()
    interrupt(process, signal.SIGINT)
    said = process.communicate()[0]
    assert process.returncode == 130, said
    assert "Interrupted" in said
    assert "Traceback" not in said


def test_two_commands_on_one_folder_repeat_no_run(sweep):
    assert [process.wait() for process in [sweep(), sweep()]] == [0, 0]
    assert outcomes("out") == sweep.expected


def test_a_run_that_another_worker_holds_is_awaited_and_taken_over(sweep, cli):
    held = sweep.expected[0]["identity"]
    with Store("out").claim(held):
        process = sweep()
        assert any(line.startswith("Waiting for") for line in process.stdout)
        assert "|sweep|5|1|0|0|" in cli("status", "sweep.yaml", "--results", "out")[1].replace(" ", "")
    assert process.wait() == 0
    assert outcomes("out") == sweep.expected


def test_a_run_that_its_holder_has_let_go_is_not_said_to_be_running(cli, tmp_path, monkeypatch):
    (tmp_path / "sweep.yaml").write_text(EXPERIMENT)
    claim, refusals = Store.claim, [contextlib.nullcontext(False)]
    monkeypatch.setattr(Store, "claim", lambda *given: refusals.pop() if refusals else claim(*given))
    code, said = cli("reproduce", "sweep.yaml", "--seeds", "1", "--results", "out", *OPTIONS)
    assert (code, refusals, len(outcomes("out"))) == (0, [], 2)
    assert "Waiting for" not in said


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


@pytest.mark.parametrize(
    "launcher",
    [["launcher=joblib", "seed=0,1"], ["launcher=submitit-local", "seed=0"]],
    ids=["joblib", "submitit"],
)
def test_workers_checkpoint_and_end_when_their_parent_is_killed(launcher, tmp_path):
    """The runs never end."""
    pytest.importorskip("tensorboard")
    endless = (
        "trainer=generated",
        "trainer.epochs=1000000000",
        "trainer.min_lr=0",
        "checkpoint_seconds=1e9",
        "logger=tensorboard",
    )
    command = [sys.executable, "-m", "supernorm", "train", "-m", "threads=1", *endless, *launcher]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as parent:
        while not list(tmp_path.glob("results/local/tensorboard/*")):  # training has begun
            assert parent.poll() is None
            time.sleep(0.1)
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    try:
        deadline = time.monotonic() + 60  # joblib's own time-out is 300 s
        while alive(workers) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert workers
        assert not alive(workers)
        assert list(tmp_path.glob("results/local/checkpoints/*.safetensors"))
    finally:
        for worker in alive(workers):
            worker.kill()


def test_submitit_gives_the_same_scores(sweep):
    process = sweep("--launcher", "submitit-local", "--jobs", "2")
    said = process.communicate()[0]
    assert process.returncode == 0, said
    assert outcomes("out") == sweep.expected


def test_a_setting_of_another_launcher_names_the_remedy(cli):
    code, said = cli("reproduce", "table13", "--dry", "hydra.launcher.n_jobs=2")
    assert code == 2
    assert "launcher=joblib" in said


@pytest.mark.parametrize(
    ("device", "message"), [("auto", "device=cuda needs CUDA"), ("cpu", "would leave idle")]
)
def test_a_job_that_reserves_a_gpu_does_not_run_on_the_cpu(cli, device, message):
    reserving = "--launcher", "submitit-local", "hydra.launcher.gpus_per_node=1"
    code, said = cli(
        "reproduce", "table13", "--generated", "--results", "out", "--device", device, *reserving
    )
    assert code == 2, said
    assert message in said
    assert not outcomes("out")
