"""Real ranks under a real mpiexec."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import (
    ROOT,
    TINY,
    assert_close,
    assert_same_end,
    blobs_file,
    children,
    finish,
    is_alive,
    last,
    records,
    saved_steps,
    start,
    summary,
    wait_until,
    weights,
)
from tests.tf_runs.support import about
from trainer.distributed import World
from trainer.distributed.devices import own_gpus

MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")
TRAIN = [sys.executable, ROOT / "train.py"]


def launch(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen([MPIEXEC, *map(str, command)], text=True, **pipes)


def rank_processes(launcher):
    pids = [pid for proxy in children(launcher.pid) for pid in children(proxy)]
    return sorted(pids, key=lambda pid: re.search(rb"\bPMI_RANK=(\d+)", Path(f"/proc/{pid}/environ").read_bytes())[1])


def test_one_two_and_three_ranks_train_the_same_model(cli):
    # Batches of 19 leave uneven shares, and a last batch of 2 rows, so that a third rank has none.
    common = [*TINY[:4], "--optimizer", "momentum", "--epochs", 2, "--batch-size", 19, "--accum-steps", 3, "--json"]
    alone = cli(*common, "--experiment-dir", "1").json
    for ranks in 2, 3:
        result = finish(start(*common, "--experiment-dir", ranks, "--ranks", ranks))
        assert (result.status, result.err.count("Finished")) == (0, 1), result.err
        assert_close(weights(str(ranks)), weights("1"))
        for split in "val", "test":
            assert result.json["metrics"][split] == pytest.approx(alone["metrics"][split], rel=1e-5)
        assert [record["step"] for record in records(str(ranks))] == [record["step"] for record in records("1")]

    # 360 samples in batches of 2: the third rank never has one.
    scoring = ["--only-test", "--experiment-dir", "3", "--batch-size", 2, "--json"]
    assert finish(launch("-n", 3, *TRAIN, *scoring)).json["details"] == cli(*scoring).json["details"]


def test_every_task_and_kind_of_update_on_two_ranks():
    result = finish(launch("-n", 2, sys.executable, Path(__file__).with_name("cases.py"), "ranks"))
    assert result.status == 0, result.err
    from tests.distributed import cases

    cases.train_all("towers")
    for name in cases.CASES:
        assert_close(weights(f"ranks/{name}"), weights(f"towers/{name}"))
        assert summary(f"ranks/{name}")["skipped_steps"] == summary(f"towers/{name}")["skipped_steps"]
    assert_same_end("ranks/paused", "ranks/noisy")
    on_ranks, on_towers = (summary(f"{way}/several_inputs")["metrics"]["test"] for way in ("ranks", "towers"))
    assert on_ranks == pytest.approx(on_towers, abs=1e-5) and 0 < on_ranks["auc"] < 1
    in_tensorflow = about("estimator_adam")["expected"]["later"]["test_loss"]
    assert summary("ranks/continued")["metrics"]["test"]["loss"] == pytest.approx(in_tensorflow, abs=1e-4)


@pytest.fixture
def job():
    endless = [*TINY, "--data", blobs_file(), "--epochs", 10**6, "--quiet", "--set", "devices.rank_timeout=5"]
    launcher = launch("-n", 2, *TRAIN, *endless)
    try:
        wait_until(saved_steps)
        yield launcher
    finally:
        launcher.kill()
        launcher.communicate()


def test_a_signal_to_one_rank_stops_all_and_one_process_carries_on(job, cli):
    os.kill(rank_processes(job)[1], signal.SIGTERM)
    assert finish(job).status == 128 + signal.SIGTERM
    step = last().manifest["step"]
    assert (summary()["status"], summary()["global_step"]) == ("interrupted", step)
    result = cli("--experiment-dir", "run", "--resume", "--stop-at-step", step + 5, "--json")
    assert result.json["global_step"] == step + 5
    assert "ranks 2 -> 1" in result.err


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "was killed"), (signal.SIGSTOP, "is lost")])
def test_a_dead_or_silent_rank_ends_the_job_and_is_named(job, cli, number, cause):
    pids = rank_processes(job)
    os.kill(pids[1], number)
    result = finish(job)
    assert result.status
    assert re.search(f"rank 1 on .*{cause}", result.err), result.err
    assert "rank 0 on" not in result.err
    wait_until(lambda: not any(map(is_alive, pids)))
    assert cli("--experiment-dir", "run", "--resume", "--stop-at-step", last().manifest["step"] + 1).status == 0


def test_an_exception_in_one_rank_ends_the_job_and_is_named():
    Path("faulty.py").write_text(
        "import os\nfrom mxnet import autograd, gluon\n"
        "class Faulty(gluon.nn.Dense):\n"
        "    def __call__(self, x):\n"
        "        assert not autograd.is_recording() or os.environ['PMI_RANK'] == '0', 'out of luck'\n"
        "        return super().__call__(x)\n"
    )
    result = finish(
        launch("-n", 2, *TRAIN, "--data", blobs_file(), "--network", "faulty.py:Faulty", "--experiment-dir", "run")
    )
    assert (result.status, summary()["status"]) == (1, "failed")
    assert re.search("error: rank 1 on .* failed: AssertionError: out of luck", result.err)


def test_ranks_that_disagree_are_refused():
    common = [*TRAIN, *TINY, "--data", blobs_file()]
    result = finish(launch("-n", 1, *common, "--lr", 0.1, ":", "-n", 1, *common, "--lr", 0.2))
    assert (result.status, result.err.count("error:")) == (2, 1), result.err
    assert "optimizer.lr: 0.1 and 0.2" in result.err
    assert not Path("run").exists()


def test_a_launcher_without_a_matching_mpi_is_an_error_not_several_runs():
    under_srun = os.environ | {"SLURM_STEP_NUM_TASKS": "4"}
    result = finish(start(*TINY, env=under_srun))
    assert result.status == 2
    assert "4 ranks were started, but MPI sees 1" in result.err
    Path("mpi4py.py").write_text("raise ImportError('No module named mpi4py')")
    result = finish(start(*TINY, env=under_srun | {"PYTHONPATH": "."}))
    assert result.status == 2
    assert "pip install" in result.err and "[mpi]" in result.err


@pytest.mark.parametrize(("gpus", "dealt"), [([0, 1, 2, 3], [[0, 1], [2, 3]]), ([4, 5], [[4], [5]]), ([0], [[0], [0]])])
def test_the_ranks_of_a_machine_deal_out_its_gpus(gpus, dealt):
    for rank in range(2):
        world = World()
        world.local_rank, world.local_size = rank, 2
        assert own_gpus(gpus, world) == dealt[rank]
