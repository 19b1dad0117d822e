"""Runs of every format version must open in every later release. Never change a stored one; add a new one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import assert_close, records, summary, weights
from trainer import load_run
from trainer.storage.checkpoint import FORMAT

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True, params=range(1, FORMAT + 1))
def _copy(request):
    """`run` is paused at step 5 of 8; `expected.npz` has the weights with which that release went on to end."""
    shutil.copytree(STORED / f"format-{request.param}", ".", dirs_exist_ok=True)


def test_it_resumes_to_the_weights_of_its_own_release(cli):
    before = records()
    result = cli("--experiment-dir", "run", "--resume", "--data", "images.npz", "--json")
    assert (result.json["status"], result.json["global_step"]) == ("finished", 8), result.err
    assert records()[: len(before)] == before
    assert_close(weights(), dict(np.load("expected.npz")))


def test_it_tests_and_predicts(cli):
    result = cli("--experiment-dir", "run", "--only-test", "--data", "images.npz", "--json")
    assert result.json["metrics"]["val"] == pytest.approx(summary()["metrics"]["val"], rel=1e-5)
    assert len(load_run("run").predict(np.load("images.npz")["x_train"][:3])) == 3
