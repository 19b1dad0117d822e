"""What `on_device.py` leaves for each task: under the threaded engine, and with a guard that plays the GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import assert_close, last
from tests.tasks.on_device import NOT_EXPORTED
from tests.tasks.test_every_task import NAMES

PLAYS_ON_THE_HOST = "policy_gradient"
"""Its environment needs each action before it can give the next observation."""


def test_every_task_runs_on_a_device_as_on_the_host(subtests):
    script, environment = Path(__file__).with_name("on_device.py"), {"MXNET_ENGINE_TYPE": "ThreadedEnginePerDevice"}
    result = subprocess.run([sys.executable, script], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "reporting failed" not in result.stderr and "/src/" not in result.stderr  # nor does MXNet complain
    for name in NAMES:
        with subtests.test(name):
            check_task(name, json.loads(Path(name, "found.json").read_text()))


def check_task(name, found):
    assert "error" not in found, found["error"]
    host, unbroken, resumed = (last(Path(name, run)) for run in ("host", "unbroken", "resumed"))
    assert_close(unbroken.weights(), host.weights())
    assert_close(unbroken.state()["raw_weights"], host.state()["raw_weights"])
    for file in "model.params", "state.safetensors":
        assert resumed.files[file] == unbroken.files[file], file
    assert found["test"] and found["predicted"]
    assert name in NOT_EXPORTED or found["exported"]
    if name != "forest":  # its one step is a fit
        assert (found["resumed_from"], resumed.manifest["step"]) == (1, 2)
        assert found["waits"] == 1 or name == PLAYS_ON_THE_HOST
