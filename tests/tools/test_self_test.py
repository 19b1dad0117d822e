from pathlib import Path

import pytest

from networks.fusion.kernels.layouts import Taps
from networks.runner import can_fuse
from trainer.engine.statistics import Statistics
from trainer.tools.self_test import checks

ON_DEVICE = ["--devices", "cpu:1,2", "--set", "devices.update=device", "--set", "devices.fast_dropout=false"]


def test_every_check_holds_and_nothing_is_left(cli):
    result = cli("--self-test", *ON_DEVICE, "--json")
    assert (result.status, result.err, result.json["passed"]) == (0, "", True)
    assert {each["check"]: each["status"] for each in result.json["findings"]} == dict.fromkeys(checks.CHECKS, "held")
    assert not list(Path().iterdir())


def test_it_finds_the_faults_of_cudnn_and_goes_on(cli, monkeypatch):
    some = {name: checks.CHECKS[name] for name in ("dropout", "batch norm", "precision")}
    monkeypatch.setattr("trainer.tools.self_test.CHECKS", some)
    corrected = Statistics._corrected

    def twice(self, name, old, new, rows):
        return corrected(self, name, old, corrected(self, name, old, new, rows), rows)

    monkeypatch.setattr(Statistics, "_corrected", twice)
    monkeypatch.setattr("mxnet.random.seed", lambda *arguments: None)
    result = cli("--self-test", *ON_DEVICE)
    assert result.status == 1
    assert "failed in: dropout, batch norm" in result.err and "held     precision" in result.err


@pytest.mark.skipif(not can_fuse(), reason="the kernels need AVX2")
def test_it_finds_a_wrong_gradient_of_a_fused_convolution(cli, monkeypatch):
    monkeypatch.setattr("trainer.tools.self_test.CHECKS", {"fusion": checks.fusion})
    assert "gradients of fused convolutions are within" in cli("--self-test").out
    monkeypatch.setattr("networks.fusion.kernels.convolution._REVERSED", Taps(0, 1, 3))
    assert "failed in: fusion" in cli("--self-test").err
