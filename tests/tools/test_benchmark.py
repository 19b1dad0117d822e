from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import TINY, assert_same_end, blobs, make
from trainer import mx
from trainer.optim.optimizer import Optimizer
from trainer.tools.benchmark import benchmark


@pytest.mark.parametrize("more", [[], ["--synthetic"]])
def test_it_reports_and_writes_nothing(cli, more):
    found = cli(*TINY, "--benchmark", "--benchmark-steps", 30, "--json", *more).json
    assert (found["steps"], found["parameters"]) == (30, 65 * 16 + 17 * 10)
    assert list(found["shares"]) == ["loading", "forward", "backward", "update"]
    assert "examples/s" in cli(*TINY, "--benchmark", *more).out
    assert not Path("run").exists()


@pytest.mark.parametrize("synthetic", [False, True])
def test_each_part_of_a_step_is_charged_to_its_share(monkeypatch, synthetic):
    """The clock moves only when a part does its work, by seconds that tell the parts apart."""
    trainer, clock = make(dataset=blobs(64), val_fraction=0, batch_size=8, accum_steps=2), SimpleNamespace(now=0.0)
    monkeypatch.setattr("trainer.tools.benchmark.time", SimpleNamespace(perf_counter=lambda: clock.now))

    def takes(seconds, owner, name):
        def timed(*arguments, work=getattr(owner, name)):  # noqa: B008
            clock.now += seconds
            return work(*arguments)

        monkeypatch.setattr(owner, name, timed)

    takes(1, trainer.loaders["train"], "make_batch")
    takes(2, trainer.task, "forward")
    takes(4, mx.autograd, "backward")
    takes(3, Optimizer, "apply")
    found = benchmark(trainer, steps=5, warm_up=2, synthetic=synthetic)
    seconds = {"loading": 0 if synthetic else 2, "forward": 4, "backward": 8, "update": 3}
    step = sum(seconds.values())
    assert found.shares == pytest.approx({part: spent / step for part, spent in seconds.items()})
    assert (found.step_ms["median"], found.examples_per_second) == pytest.approx((1000 * step, 16 / step))


def test_it_leaves_no_trace_in_the_run():
    settings = {"network": {"name": "cnn", "args": {"batch_norm": True, "dropout": 0.2}}, "train_steps": 4}
    make("unbroken", **settings).train()
    (trainer := make(**settings)).train(stop_at_step=2)
    benchmark(trainer, steps=3, warm_up=1)
    trainer.train()
    assert_same_end("run", "unbroken")


def test_its_flags_do_not_start_a_real_run(cli):
    result = cli(*TINY, "--synthetic")
    assert (result.status, "go with --benchmark" in result.err) == (2, True)
