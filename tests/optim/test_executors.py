import json

import numpy as np
import pytest

from tests.optim.support import EXECUTORS, apply, arrays, averages, optimizer_for
from tests.support import assert_close
from trainer import mx
from trainer.checkpoints.formats import decode_state, encode_state
from trainer.optim.executors import graphs
from trainer.optim.gradients import Rows
from trainer.optim.rules import RULES

STAGES = [
    {"weight_decay": 0.1, "clip_value": 0.8, "clip_norm": 5, "clip_global_norm": 4, "ema": 0.5},
    {"weight_decay": 0.1, "clip_global_norm": 1, "optimizer.decay_after_clip": True, "optimizer.prune_below": 0.3},
    {"weight_decay": 0.1, "clip_value": [-0.2, 1], "clip_when": "before", "optimizer.period": 2, "accum_mode": "sum"},
]
POST_UPDATES = {
    "sparsity": {"target": 0.5, "end": 4, "every": 2, "pattern": "weight"},
    "update.copies": [{"source": "bias", "target": "twin", "blend": 0.5}],
    "average_checkpoints": 3,
    "optimizer.period": 2,
}


def trained(executors, *settings, sparse=False):
    """A step with each of `executors`. Where that changes, the state goes through a checkpoint's bytes."""
    random, optimizer = np.random.default_rng(0), None
    variables = {"weight": random.standard_normal((9, 11), np.float32), **arrays(bias=[0, 0, 0], twin=[1, 1, 1])}
    gradients = {name: np.empty_like(variables[name]) for name in ("weight", "bias")}
    for before, executor in zip([None, *executors], executors, strict=False):
        if executor != before:
            state = optimizer and decode_state(*encode_state(optimizer.state_dict()))
            first = {name: values.copy() for name, values in variables.items()} if state else variables
            optimizer = optimizer_for(
                first, *settings, lr=0.05, decoupled_decay=0.01, frozen=["twin"], executor=executor
            )
            if state:
                optimizer.load_state_dict(state)
        for values in gradients.values():  # in the same memory each time, as MXNet has them
            random.standard_normal(dtype=np.float32, out=values)
        rows = {"weight": Rows(random.integers(0, 6, 9), gradients["weight"], (9, 11))} if sparse else {}
        apply(optimizer, variables, gradients | rows)
    return variables | {f"average {name}": values for name, values in averages(optimizer, variables).items()}


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize("rule", RULES)
def test_the_executors_agree(rule, stages):
    plain = trained(["numpy"] * 6, stages, {"optimizer": rule})
    for executor in "fused", "device":
        assert_close(trained([executor] * 6, stages, {"optimizer": rule}), plain, 2e-6)


@pytest.mark.parametrize("rule", ["momentum", "adam"])
def test_they_agree_on_repeated_and_missing_rows(rule):
    settings = {"optimizer": rule, "clip_value": [0.1, 1], "clip_norm": 2, "optimizer.prune_below": 0.3}
    assert_close(trained(["device"] * 4, settings, sparse=True), trained(["numpy"] * 4, settings, sparse=True), 2e-6)


def test_the_state_passes_between_them():
    turns = ["device"] * 7 + ["fused"] * 14 + ["device"] * 10 + ["numpy"] * 2 + ["device"] * 11
    assert_close(trained(turns, POST_UPDATES), trained(["numpy"] * len(turns), POST_UPDATES), 2e-6)


def test_a_changing_rate_compiles_nothing_new():
    variables = arrays(w=[1, 2])
    optimizer = optimizer_for(variables, lr_schedule="cosine", clip_global_norm=1, ema=0.5, executor="device")
    compiled = []
    for step in range(8):
        apply(optimizer, variables, arrays(w=[step, 1]))
        compiled.append(graphs._graph_of.cache_info().misses)
    assert compiled[2] == compiled[-1]


def test_the_graphs_are_of_the_kind_that_a_gpu_does_not_fuse():
    """MXNet fuses no graph that it inlines, and autograd shows the operators of only those."""
    (flat := mx.nd.arange(6)).attach_grad()
    with mx.autograd.record():
        part, *_ = graphs.unpacked(flat, (((2, 1), "float32"),) * 3)
    assert "slice_axis" in [node["op"] for node in json.loads(mx.autograd.get_symbol(part).tojson())["nodes"]]


def test_python_cannot_look_at_a_device_by_accident():
    values = EXECUTORS["device"]().place(np.ones(2, np.float32))
    for look in bool, np.asarray:
        with pytest.raises(TypeError, match="on the device"):
            look(values > 0)
