"""Runs take turns at the cores. The rivals are real processes, and nothing here depends on how long anything takes."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import ROOT, assert_same_end, make, saved_steps
from trainer import Callback, Interrupted, load_run
from trainer.base.cores import allowed_cpus
from trainer.config.sections import DeviceSettings
from trainer.distributed import World
from trainer.distributed.devices import turns_at_cores
from trainer.distributed.sharing import board, load, turns
from trainer.distributed.sharing.board import Claim, open_board
from trainer.distributed.sharing.turns import Demand, Turns, fits_beside

EVERYTHING = Demand(4096, True, frozenset(allowed_cpus()))
RIVAL = """
import os, sys, time
from trainer.distributed.sharing import turns
turns._LONGEST_TURN_SECONDS, turns._IDLE_SECONDS = 0, 100
own = turns.Turns(turns.Demand(4096, True, frozenset(os.sched_getaffinity(0))))
own.wait()
print(flush=True)
while sys.argv[1] == "works":
    pass
while sys.argv[1] == "shares":
    own.wait()
    with open("order", "a") as order:
        order.write("r")
time.sleep(100)
"""


@pytest.fixture(autouse=True)
def _own_board(tmp_path, monkeypatch):
    monkeypatch.setenv("GLUON_TRAIN_TURNS", str(tmp_path))
    monkeypatch.setattr(turns, "_LONGEST_TURN_SECONDS", 100)  # however slow this machine is


@pytest.fixture
def rival():
    """Starts a process that has the turn."""

    def start(behaviour):
        command, environment = [sys.executable, "-c", RIVAL, behaviour], os.environ | {"PYTHONPATH": str(ROOT)}
        process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        assert process.stdout.readline()
        return process

    with ExitStack() as stack:
        yield start


def gets_turn(demand=EVERYTHING, looks=1):
    """Whether the turn comes within so many looks at the queue."""
    refusals = []
    Turns(demand).wait(unless=lambda: refusals.append(True) or len(refusals) == looks)
    return len(refusals) < looks


def claims():
    """Those of every process, this one's too."""
    return board.Board(open_board()._file, line=-1).others()


def claim(threads, cpus=0b1111, is_parallel=None):
    return Claim(1, 0, 1, threads, threads > 1 if is_parallel is None else is_parallel, 0, 0, 0, cpus)


@pytest.mark.parametrize(
    ("own", "others", "quota", "fits"),
    [
        (claim(8), [], 4, True),
        (claim(2), [claim(2)], 4, True),
        (claim(2), [claim(2)], 3, False),
        (claim(2), [claim(2), claim(1)], 4, False),
        (claim(1), [claim(4)], 4, False),
        (claim(1), [claim(1)] * 9, 4, True),
        (claim(4, is_parallel=False), [claim(1)], 4, True),
        (claim(2, cpus=0b11), [claim(2)], 4, True),
    ],
)
def test_which_runs_fit_side_by_side(own, others, quota, fits):
    assert fits_beside(own, others, quota) == fits


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGSTOP])
def test_a_working_run_keeps_its_turn_until_it_is_killed_or_suspended(rival, monkeypatch, end):
    monkeypatch.setattr(turns, "_IDLE_SECONDS", 0.03)
    process = rival("works")
    assert not gets_turn(looks=25)
    assert gets_turn(Demand(4096, True, frozenset({1000})))
    process.send_signal(end)
    assert gets_turn(looks=1000)


def test_a_run_that_waits_for_data_or_a_debugger_loses_its_turn(rival):
    rival("sleeps")
    assert gets_turn(looks=1000)


def test_a_run_that_never_comes_back_loses_its_turn(rival, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_TURN_SECONDS", -turns.TURN_SECONDS)
    rival("works")
    assert gets_turn(looks=1000)


def test_a_later_process_with_the_same_number_is_no_rival():
    now = time.monotonic() - 1
    stale = Claim(os.getpid(), 1, os.getpid(), 4, True, now, now, 0, 1)
    assert not turns._Rivals().active([stale])


def test_two_runs_alternate(rival, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_TURN_SECONDS", 0)
    monkeypatch.setattr(turns, "_IDLE_SECONDS", 100)
    rival("shares")
    own = Turns(EVERYTHING)
    for _ in range(5):
        own.wait()
        with Path("order").open("a") as order:
            order.write("o")
    assert Path("order").read_text().strip("r") == "ororororo"


def test_a_signal_ends_the_wait_and_the_run_resumes_exactly(rival, monkeypatch):
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    monkeypatch.setattr(turns.log, "info", lambda *_: signal.raise_signal(signal.SIGTERM))  # it starts to wait
    started = []

    class Crowding(Callback):
        def on_step(self, trainer, step):
            if step == 3:
                trainer.turns.leave()
                started.append(rival("works"))

    with pytest.raises(Interrupted):
        make("run", epochs=1, callbacks=[Crowding()]).train()
    assert saved_steps("run") == [3]
    started[0].kill()
    monkeypatch.setenv("GLUON_TRAIN_TURNS", "off")
    make("run", resume=True).train()
    make("whole", epochs=1).train()
    assert_same_end("run", "whole")


def test_all_work_is_done_in_turns_and_none_is_kept(monkeypatch):
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)

    class Nesting(Callback):
        def on_step(self, trainer, step):
            assert len(claims()) == 1
            if step == 2:
                make("inner", train_steps=1, epochs=None).train()

    trainer = make("run", epochs=1, callbacks=[Nesting()])
    assert not claims()
    trainer.train()
    assert not claims()
    seen, measure = [], trainer.task.measure
    trainer.task.measure = lambda *arguments: seen.append(len(claims())) or measure(*arguments)
    trainer.test()
    assert set(seen) == {1} and not claims()
    images = (trainer.model.first_batch["inputs"][:2, 0] > 0).astype("uint8") * 255
    assert [len(claims()) for _ in load_run("run").stream(images)] == [1, 1]
    assert not claims()


@pytest.mark.parametrize(
    ("rank", "local_size", "devices", "threads"),
    [(0, 2, "cpu", [6]), (1, 2, "cpu", []), (0, 1, "cpu", []), (0, 2, "gpu", [])],
)
def test_the_first_rank_queues_for_a_job_on_one_machine(rank, local_size, devices, threads):
    world = World()
    world.rank, world.size, world.local_size, world.gather = rank, 2, local_size, lambda value: [value, value]
    turns_at_cores(DeviceSettings(contexts=devices), 3, world).wait()
    assert [each.threads for each in claims()] == threads


@pytest.mark.parametrize("obstacle", ["no folder", "link"])
def test_a_board_that_cannot_be_used_is_no_obstacle(tmp_path, monkeypatch, obstacle):
    victim = tmp_path / "victim"
    victim.write_text("mine")
    (tmp_path / board._file_name()).symlink_to(victim)
    if obstacle == "no folder":
        monkeypatch.setenv("GLUON_TRAIN_TURNS", str(victim / "turns"))
    assert gets_turn() and open_board() is None
    assert victim.read_text() == "mine"


@pytest.mark.parametrize(
    ("waits", "loaders", "advice"),
    [([3] * 8, 0, ["--threads 3"]), ([3] * 8, 3, []), ([3, 3, 0] * 3, 0, []), ([0.3] * 8, 0, [])],
)
def test_lasting_load_from_other_programs_is_named_once(monkeypatch, caplog, waits, loaders, advice):
    watch = load.LoadWatch(threads=4)
    for window in range(len(waits)):
        monkeypatch.setattr(load, "seconds_kept_waiting", lambda window=window: {"1": sum(waits[:window])})
        monkeypatch.setattr(load, "seconds_of_children", lambda window=window: {"2": loaders * window})
        with caplog.at_level(logging.WARNING):
            watch.after_turn(3)
    assert [message[message.index("--") :][:11] for message in caplog.messages] == advice
