"""Every signal and every kind of failure, in every phase of a run."""

import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import (
    ROOT,
    TINY,
    assert_same_end,
    blobs,
    blobs_file,
    finish,
    last,
    records,
    saved_steps,
    start,
    summary,
    wait_until,
)
from trainer import Callback, Interrupted, Loader, Loss, Output, Samples, Task, Trainer, TrainerError, load_config, mx
from trainer.base.signals import STOP_SIGNALS
from trainer.checkpoints.store import CheckpointStore

STEPS_PER_EPOCH = 3


class Eventful(Task, Callback):
    """Calls `event` once, in the second epoch or later, on reaching `phase`."""

    def __init__(self, phase=None, event=None):
        self.phase, self.event, self.steps = phase, event, 0

    def reach(self, phase):
        if phase == self.phase and self.steps > STEPS_PER_EPOCH:
            self.phase = None
            self.event()

    def build_loaders(self):
        def loader(split, seed):
            x, y = blobs(12, seed=seed)

            def make_batch(request):
                self.reach(f"{split} batch")
                return {"x": x[request.indices], "y": y[request.indices, None].astype("float32")}

            return Loader(12, make_batch, batch_size=4)

        return {split: loader(split, seed) for seed, split in enumerate(("train", "val", "test"))}

    def build_network(self):
        network = mx.gluon.nn.HybridSequential()
        network.add(mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dense(1))
        return network

    def forward(self, network, batch, state, training):
        self.reach("forward" if training else "scoring")
        return Output({"loss": Loss((network(batch["x"]) - batch["y"]).square(), len(batch["x"]))})

    def measure(self, batch, outputs, training):
        self.reach("after backward" if training else "measuring")
        return {}

    def samples(self, network, context, split, sums):
        self.reach("samples")
        return Samples()

    def on_step(self, trainer, step):
        self.steps = step
        self.reach("on_step" if step % STEPS_PER_EPOCH else "on_step before validation")

    def on_record(self, trainer, record):
        self.reach(f"{record['split']} record")


PHASES = [
    "train batch",
    "forward",
    "after backward",
    "on_step",
    "train record",
    "on_step before validation",
    "val batch",
    "scoring",
    "measuring",
    "val record",
    "test batch",
]


def train(task, folder="run", **settings):
    """Only a new best is saved, so that whatever else is on disk was saved for the event."""
    settings = {"epochs": 3, "lr": 0.05, "ema": 0.5, "save_every_epochs": 0, "use_tensorboard": False} | settings
    return Trainer(
        load_config(experiment_dir=folder, resume=True, quiet=True, **settings), task, callbacks=[task]
    ).train()


def assert_nothing_was_lost(task):
    assert last().manifest["step"] >= task.steps > STEPS_PER_EPOCH
    assert train(Eventful()).metrics == train(Eventful(), "unbroken").metrics
    assert_same_end("run", "unbroken")


@pytest.mark.parametrize("number", STOP_SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("phase", [*PHASES, "samples", "save"])
def test_a_signal_in_any_phase_saves(monkeypatch, number, phase):
    task, save = Eventful(phase, lambda: os.kill(os.getpid(), number)), CheckpointStore.save
    monkeypatch.setattr(CheckpointStore, "save", lambda *arguments: task.reach("save") or save(*arguments))
    before = signal.signal(number, signal.SIG_DFL)
    try:
        with pytest.raises(Interrupted) as caught:
            train(task)
    finally:
        signal.signal(number, before)
    assert caught.value.code == 128 + number and summary()["status"] == "interrupted"
    assert_nothing_was_lost(task)


@pytest.mark.parametrize("phase", PHASES)
def test_an_error_in_any_phase_saves(phase):
    task = Eventful(phase, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(task)
    assert summary()["status"] == "failed" and "ZeroDivisionError" in Path("run/train.log").read_text()
    assert_nothing_was_lost(task)


def test_a_signal_does_not_wait_for_the_validation_to_end():
    with pytest.raises(Interrupted):
        train(Eventful("scoring", lambda: os.kill(os.getpid(), signal.SIGTERM)))
    assert last().manifest["step"] == 6 and [record["step"] for record in records(split="val")] == [3]


def test_nohup_is_honoured():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert train(Eventful("forward", lambda: os.kill(os.getpid(), signal.SIGHUP))).status == "finished"
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("phase", [*PHASES, "samples"])
def test_a_console_that_closes_in_any_phase_ends_nothing(monkeypatch, phase):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        task = Eventful(phase, lambda: os.close(reading) or print("the user's own line", flush=True))
        config = load_config(experiment_dir="run", epochs=3, use_tensorboard=False)
        assert Trainer(config, task, callbacks=[task]).train().status == "finished"
    assert task.phase is None and "Finished 3 epochs" in Path("run/train.log").read_text()


def test_a_task_s_failing_samples_cost_only_a_warning(capfd):
    assert train(Eventful("samples", lambda: 1 / 0)).status == "finished"
    assert "reporting failed in the task's samples and details: ZeroDivisionError" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["train.log", "metrics.jsonl", "report.html", "findings.json", "tensorboard"])
def test_a_report_that_cannot_be_written_costs_only_a_warning(capfd, name):
    Path("run").mkdir()
    Path("run", name).touch() if name == "tensorboard" else Path("run", name).mkdir()
    assert train(Eventful(), use_tensorboard=True).status == "finished"
    assert "warning: Training goes on" in capfd.readouterr().err


def test_a_folder_that_is_renamed_gets_the_work():
    task = Eventful("forward", lambda: Path("first").rename("run"))
    with pytest.raises(TrainerError, match=r"first was moved to .*/run during training"):
        train(task, "first")
    assert not Path("first").exists()
    assert_nothing_was_lost(task)


def test_a_folder_that_is_deleted_is_named_and_stays_away():
    with pytest.raises(TrainerError, match="run was deleted during training"):
        train(
            Eventful(
                "on_step",
                lambda: wait_until(lambda: shutil.rmtree("run", ignore_errors=True) or not Path("run").exists()),
            )
        )
    assert not Path("run").exists()


def endless(**options):
    """An epoch is one step, so each step prints a row."""
    flags = "--epochs", 10**6, "--save-every-epochs", 0, "--val-fraction", 0, "--batch-size", 200
    return start(*TINY, "--data", blobs_file(), *flags, **options)


def test_ctrl_c_under_tee():
    process = endless(stderr=subprocess.STDOUT)
    wait_until(lambda: " 20/" in process.stdout.readline())
    process.stdout.close()  # Ctrl-C reaches tee too, and it is quicker to die
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and summary()["status"] == "interrupted" and saved_steps()[-1] >= 20


def test_a_signal_gets_past_a_pager_that_has_stopped_reading():
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 16384)  # so that it is soon full
    process = endless(stderr=writing)
    try:
        wait_until(lambda: not select.select([], [writing], [], 0)[1])
        process.terminate()
        assert process.wait(60) == 143 and saved_steps()[-1] > 20
    finally:
        process.kill()
        os.close(reading)
        os.close(writing)


def test_a_run_needs_no_console_at_all():
    command = [sys.executable, ROOT / "train.py", *TINY, "--data", blobs_file(), "--epochs", "1", "--json"]
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command]).returncode == 0
    assert summary()["status"] == "finished"


def test_a_signal_ends_a_start_up_that_hangs_outside_python():
    Path("hang.py").write_text(
        "import ctypes, pathlib\npathlib.Path('hanging').touch()\nlock = ctypes.create_string_buffer(64)\n"
        "for _ in range(2):\n    ctypes.CDLL(None).pthread_mutex_lock(lock)\n"
    )
    process = start("--data", blobs_file(), "--network", "hang.py:build")
    wait_until(lambda: Path("hanging").exists() and ") S " in Path(f"/proc/{process.pid}/stat").read_text())
    process.terminate()
    assert finish(process).status == 143
