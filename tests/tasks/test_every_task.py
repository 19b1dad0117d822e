"""What the one Trainer promises for every workload. Each module in `examples` describes one, at a tiny size.

An example has `settings(folder)`, which writes its data there and returns the settings of a run of a few seconds;
`learned(summary)`, true only of a network that has learned; and perhaps `NO_NOISE`, settings that turn off dropout.
"""

import importlib
from pathlib import Path

import pytest

from tests.support import assert_close, assert_same_end, board, digest, last, records, weights
from trainer import InputError, Trainer, load_config, load_run

NAMES = sorted(path.stem for path in Path(__file__).with_name("examples").glob("[a-z]*.py"))
pytestmark = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def example(name):
    return importlib.import_module(f"tests.tasks.examples.{name}")


@pytest.fixture
def settings(example):
    Path("input").mkdir()
    return example.settings(Path("input").absolute())


def trainer(folder, *sources, **settings):
    return Trainer(load_config(*sources, experiment_dir=folder, quiet=True, **settings))


def test_it_learns_and_only_test_repeats_its_figures(example, settings):
    summary = trainer("run", settings).train()
    assert example.learned(summary), summary.metrics
    curve = {event.step: event.value for event in board().Scalars("train/loss")}
    assert curve == pytest.approx({record["step"]: record["loss"] for record in records(split="train")}, rel=1e-6)
    assert board().Scalars("test/loss")

    before = digest("run")
    assert trainer("run", only_test=True).test().metrics["test"] == summary.metrics["test"]
    assert digest("run") == before


def test_resume_is_exact_with_towers_and_accumulation(settings):
    short = {"train_steps": 5, "devices": "cpu:0,1", "accum_steps": 2, "steps_per_log": 2, "use_tensorboard": False}
    trainer("unbroken", settings, short).train()
    trainer("run", settings, short).train(stop_at_step=3)
    trainer("run", resume=True).train()
    assert_same_end("run", "unbroken")


def test_towers_change_no_weight(example, settings):
    plain = {"train_steps": 3, "optimizer": "sgd", "lr": 0.01, "lr_schedule": "constant", "use_tensorboard": False}
    for folder, devices in ("one", "cpu"), ("two", "cpu:0,1"):
        trainer(folder, settings, plain, getattr(example, "NO_NOISE", {}), devices=devices).train()
    assert last("one").manifest["step"] == last("two").manifest["step"] > 0
    assert_close(weights("one"), weights("two"))


def test_it_exports_from_any_device_or_says_that_it_cannot(name, settings):
    trainer("run", settings, train_steps=1, use_tensorboard=False, devices="cpu:1").train()
    for format in "onnx", "mxnet":
        if name in ("minimization", "questions", "translation"):
            with pytest.raises(InputError, match="export"):
                load_run("run").export(format, "model")
        else:
            assert all(file.exists() for file in load_run("run").export(format, "model").files)
