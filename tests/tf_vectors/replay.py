"""Reading the cases, and translating TensorFlow's names into settings."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.optim.support import EXECUTORS
from trainer.optim.gradients import Rows

FOLDER = Path(os.environ.get("TF_VECTORS") or Path(__file__).with_name("cases")).absolute()

OPTIMIZERS = {
    "GradientDescentOptimizer": "sgd",
    "MomentumOptimizer": "momentum",
    "AdamOptimizer": "adam",
    "AdagradOptimizer": "adagrad",
    "AdadeltaOptimizer": "adadelta",
    "RMSPropOptimizer": "rmsprop",
}


def each_case(*files):
    cases = [
        pytest.param(case, id=f"{file}/{case['name']}", marks=pytest.mark.tf_vectors)
        for file in files
        for case in json.loads((FOLDER / f"{file}.json").read_text())["cases"]
    ]
    return pytest.mark.parametrize("case", cases)


def every_executor(test):
    """All executors in one item, as a case is one item."""

    def each(case):
        for executor in EXECUTORS:
            test(case, executor)

    each.__name__ = test.__name__
    return each


def settings_for(executor):
    """Those by which a Trainer takes that executor."""
    return {"tuned": executor != "numpy", "devices.update": "device" if executor == "device" else "host"}


def tensor(values):
    return np.array(values, dtype=np.float32)


def tensors(named):
    return {name: tensor(values) for name, values in named.items()}


def gradients(named):
    """A missing gradient is left out, as the engine leaves it out."""

    def one(value):
        if not isinstance(value, dict):
            return tensor(value)
        shape = tuple(value["dense_shape"])
        return Rows(np.array(value["indices"], np.int64), tensor(value["values"]).reshape(-1, *shape[1:]), shape)

    return {name: one(value) for name, value in named.items() if value is not None}


def check(case, actual, expected, what=""):
    actual, expected = np.asarray(actual, np.float64), tensor(expected).astype(np.float64)
    assert actual.shape == expected.shape, what
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], what)
    if finite.any():
        allowed = case["atol"] + case["rtol"] * np.abs(expected[finite]).max()
        assert np.abs(actual[finite] - expected[finite]).max() <= allowed, what


def check_all(case, actual, expected):
    for name, values in expected.items():
        check(case, actual[name], values, name)


def schedule_settings(rule, arguments):
    arguments = dict(arguments)
    rates = [arguments.pop(name) for name in ("learning_rate", "base_lr", "scale") if name in arguments]
    if rule in ("sockeye.fixed-step", "sockeye.plateau-reduce"):
        del arguments["updates_per_checkpoint"]  # --steps-per-val, here
    return {"lr": next(iter(rates), None), "schedule": {"name": rule.removesuffix("_decay_v2"), "args": arguments}}


def optimizer_settings(rule, arguments):
    arguments = dict(arguments)
    rate = arguments.pop("learning_rate", None)
    settings = {"optimizer.name": OPTIMIZERS[rule], "optimizer.args": arguments}
    return settings | (schedule_settings(**rate) if isinstance(rate, dict) else {"lr": rate})


def clip_settings(rule, arguments):
    if rule == "clip_by_value":
        return {"clip_value": [arguments["clip_value_min"], arguments["clip_value_max"]]}
    return {{"clip_by_norm": "clip_norm", "clip_by_global_norm": "clip_global_norm"}[rule]: arguments["clip_norm"]}
