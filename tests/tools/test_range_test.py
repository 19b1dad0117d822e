import importlib
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.support import TINY, Scripted, assert_same_end, blobs, make, sequence, squared_error
from trainer import InputError, Trainer, find_lr, load_config, mx
from trainer.commands.flags import parse_flags

nn = mx.gluon.nn


def bowl(curvature, **settings):
    """The loss `curvature / 2 * (w - 5) ** 2`, on which plain SGD diverges above a rate of 2 / curvature."""
    x = np.full((2, 1), (curvature / 2) ** 0.5, "float32")
    task = Scripted(nn.Dense(1, use_bias=False), [{"x": x, "y": 5 * x}], squared_error)
    return make(task=task, optimizer="sgd", **settings)


@pytest.mark.parametrize("curvature", [1, 1000])
def test_the_suggestion_follows_the_curvature(curvature):
    test = find_lr(bowl(curvature))
    assert 0.01 < test.lr * curvature < 0.2 and test.lr == test.rate
    assert 2 < test.rates[-1] * curvature < 50  # it stops once the loss has climbed back from nearly 0
    shrink = np.cumprod((1 - np.array(test.rates[:29]) * curvature) ** 2)
    np.testing.assert_allclose(test.losses[1:30], test.losses[0] * shrink, rtol=1e-4)


def test_a_schedule_that_scales_the_rate_is_allowed_for():
    test = find_lr(bowl(1, warmup_steps=8))  # the run ends a quarter of the way up
    assert test.lr == pytest.approx(4 * test.rate, rel=0.05)


def test_a_loss_that_does_not_fall_gets_no_suggestion():
    assert find_lr(bowl(1), 1e-12, 1e-9, steps=20).lr is None


def test_it_leaves_no_trace():
    def trainer(folder):
        network = sequence(nn.Dense(8), nn.BatchNorm(), nn.Dropout(0.2), nn.Dense(3))
        return make(folder, net=network, dataset=blobs(), batch_size=8, accum_steps=2, ema=0.9)

    tested = trainer("tested")
    assert find_lr(tested).lr
    assert not list(Path().iterdir())
    tested.train()
    trainer("plain").train()
    assert_same_end("tested", "plain")


def test_from_the_command_line(cli):
    result = cli(*TINY, "--find-lr", "--output", "lr.html")
    suggestion = cli(*TINY, "--find-lr", "--json").json["lr"]
    assert 1e-3 <= suggestion <= 0.1
    assert f"--lr {suggestion:g}" in result.out and result.out.count("*") == 64
    assert "suggested" in Path("lr.html").read_text() and list(Path().iterdir()) == [Path("lr.html")]


def test_what_cannot_be_tested_is_refused():
    with pytest.raises(InputError, match="rate of its own"):
        find_lr(bowl(1, update={"groups": [{"pattern": ".", "optimizer": {"lr": 0.1}}]}))
    with pytest.raises(InputError, match="not finite even at"):
        find_lr(bowl(1), 1e20, 1e30)


@pytest.mark.parametrize("name", ["translation", "questions"])
def test_following_the_advice_trains_as_was_tested(cli, name):
    Path("input").mkdir()
    example = importlib.import_module(f"tests.tasks.examples.{name}").settings(Path("input").absolute())
    Path("own.yaml").write_text(json.dumps({key: example[key] for key in ("data", "network")} | {"batch_size": 16}))
    found, tested = cli("--config", "own.yaml", "--find-lr", "--json").json, Trainer(load_config("own.yaml")).config
    followed = Trainer(load_config("own.yaml", *parse_flags(shlex.split(found["flags"]))[1])).config
    assert followed == tested.replace({"optimizer.lr": found["lr"]})

    key, pick = ("schedule.name", "noam") if name == "translation" else ("optimizer.name", "adadelta")
    text = cli("--config", "own.yaml", "--lr", 1, "--summary").err
    assert "You set --lr, so" in text and re.search(rf"{key} stays \w+, instead of {pick}", text)
