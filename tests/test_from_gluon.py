"""The script and the command of docs/from-gluon.md, both taken from the page."""

import runpy
import shlex
from pathlib import Path

import pytest

from tests.support import ROOT, assert_close, weights
from tests.test_docs import blocks
from trainer import mx

PAGE = ROOT / "docs/from-gluon.md"
SCRIPT = blocks(PAGE, "python")[0]
FLAGS = [*shlex.split(blocks(PAGE, "sh")[0].replace("\\\n", ""))[2:], "--json"]


def test_the_script_and_the_command_reach_the_same_accuracy(cli):
    """Each draws its own first weights and order, so they may differ by a few of the 360 test images."""
    Path("digits.py").write_text(SCRIPT)
    script, command = runpy.run_path("digits.py")["main"](), cli(*FLAGS).json["metrics"]["test"]
    print(script, command)
    assert min(script["accuracy"], command["accuracy"]) > 0.96
    assert {name: command[name] for name in script} == pytest.approx(script, abs=0.015)


def test_from_the_same_weights_and_order_they_take_the_same_steps(cli):
    fixed = SCRIPT.replace("shuffle=True", "shuffle=False").replace("test_size=0.2", "train_size=330, test_size=60")
    Path("digits.py").write_text(
        fixed.replace("net.initialize(mx.init.Xavier())", "net.load_parameters('first.params')")
    )
    exec(SCRIPT, scope := {"__name__": "digits"})
    network = scope["network"](10)
    network(mx.nd.zeros((1, 1, 8, 8)))
    network.save_parameters("first.params")

    script, command = runpy.run_path("digits.py")["main"](epochs=1), cli(*FLAGS, "--epochs", 1).json["metrics"]["test"]
    assert_close(weights("runs/digits"), {name: array.asnumpy() for name, array in mx.nd.load("digits.params").items()})
    assert {name: command[name] for name in script} == pytest.approx(script)
