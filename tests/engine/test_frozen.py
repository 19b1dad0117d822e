"""The frozen part of a network is computed once for each sample, and nobody can tell."""

import numpy as np
import pytest

from networks.frozen_part import cut_graph
from tests.support import assert_close, assert_same_end, last, make, records, sequence, weights
from trainer import Callback, mx
from trainer.engine.frozen import cache
from trainer.engine.frozen.memory import _BYTES_PER_ENTRY, Memory
from trainer.engine.frozen.part import FrozenPart

nn = mx.gluon.nn
TRAIN, VAL = 27, 9
IMAGES = np.random.default_rng(0).integers(0, 256, (TRAIN + VAL, 8, 8, 3), np.uint8)
DATA = IMAGES, np.arange(len(IMAGES)) % 3


def layers(*middle):
    return [nn.Conv2D(48, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.Conv2D(48, 3), *middle]


def hybrid(*middle):
    return sequence(*layers(*middle), nn.GlobalAvgPool2D(), nn.Dense(3))


def plain():
    network = nn.Sequential()
    network.add(*layers(), nn.GlobalAvgPool2D(), nn.Dense(3))
    return network


class Own(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body, self.hidden, self.head, self.gain = sequence(*layers()), nn.Dense(7), nn.Dense(3), 2.0

    def hybrid_forward(self, F, x):
        return self.head(self.hidden(F.mean(self.body(x * self.gain), axis=(2, 3))))


class Eager(nn.Block):
    def __init__(self):
        super().__init__()
        self.body, self.head = sequence(*layers(), nn.GlobalAvgPool2D()), nn.Dense(3)

    def forward(self, x):
        return self.head(self.body(x).reshape(len(x), -1))


def exported():
    network = hybrid()
    network.initialize()
    network.hybridize()
    network(mx.nd.ones((1, 3, 8, 8)))
    network.export("old")
    return "old-symbol.json"


def run(folder, build=hybrid, **settings):
    usual = {"epochs": 3, "batch_size": 8, "val_fraction": 0.25, "freeze_backbone": True, "lr": 0.01, "dataset": DATA}
    network = build()
    return make(folder, **{"network" if isinstance(network, str) else "net": network}, **usual | settings)


@pytest.fixture
def computed(monkeypatch):
    """How many samples each call has had to compute."""
    counts, original = [], FrozenPart._computed

    def counting(self, rows, wanted):
        counts.append(len(wanted))
        return original(self, rows, wanted)

    monkeypatch.setattr(FrozenPart, "_computed", counting)
    return counts


def assert_like_untuned(build=hybrid, **settings):
    run("eager", build, tuned=False, **settings).train()
    assert_close(weights("run"), weights("eager"))
    losses = [[record["loss"] for record in records(folder)] for folder in ("run", "eager")]
    np.testing.assert_allclose(*losses, rtol=1e-4)


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (hybrid, {}),
        (hybrid, {"devices": "cpu:0,1", "ema": 0.9}),
        (lambda: hybrid(nn.Conv2D(4, 1, use_bias=False)), {"freeze_backbone": False, "trainable": r"^[46]\."}),
        (plain, {}),
        (Own, {}),
        (Eager, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:All children")
def test_each_sample_is_computed_once(computed, build, settings):
    run("run", build, **settings).train()
    assert sum(computed) == TRAIN + VAL
    assert_like_untuned(build, **settings)
    assert sum(computed) == TRAIN + VAL


def test_an_exported_graph_is_cut_too(computed):
    run("run", exported, augment="none", mean=0.5, std=0.5).train()
    assert sum(computed) == TRAIN + VAL


@pytest.mark.parametrize("build", [Own, lambda: hybrid(nn.Dropout(0.5), nn.Conv2D(8, 1))])
def test_a_resume_starts_with_nothing_remembered_and_gives_the_same_bits(computed, build):
    run("whole", build).train()
    run("run", build).train(stop_at_step=6)
    computed.clear()
    run("run", build, resume=True).train()
    assert sum(computed) == TRAIN + VAL
    assert_same_end("run", "whole")


def test_a_run_of_one_epoch_remembers_nothing_and_can_be_extended_exactly(monkeypatch):
    run("whole").train()
    with monkeypatch.context() as patch:
        patch.delattr(Memory, "keys")
        run("run", epochs=1).train()
    run("run", resume=True).train()
    assert last("run").files["model.params"] == last("whole").files["model.params"]


def test_memory_is_bounded_and_its_size_changes_nothing(computed, monkeypatch):
    run("whole").train()
    computed.clear()
    monkeypatch.setattr(cache, "MAX_REMEMBERED_BYTES", 10 * (48 * 4 + _BYTES_PER_ENTRY))
    run("run").train()
    assert sum(computed) == 3 * (TRAIN + VAL) - 2 * 10
    assert_same_end("run", "whole")


def test_augmented_samples_are_not_looked_up_but_validation_is(computed):
    run("run", augment="crop").train()
    assert sum(computed) == VAL


def test_samples_that_never_return_are_forgotten():
    memory = Memory(patience=4)
    for value in range(4):
        keys = memory.keys([np.array([[value], [value + 0.5]])])
        assert memory.recall(keys) == [None, None]
        memory.remember(keys[0], (np.zeros(1),), room=1000)
    assert keys == [None, None] and not memory.bytes


def scale_a_kernel(network):
    network.body[0].weight.data()[:] *= 0.5


def shift_the_statistics(network):
    network.body[1].running_mean.set_data(mx.nd.ones(48))


@pytest.mark.parametrize("change", [scale_a_kernel, shift_the_statistics, lambda net: setattr(net, "gain", 0.5)])
def test_a_callback_may_change_the_frozen_part(change):
    class Changing(Callback):
        def on_step(self, trainer, step):
            if step == 6:
                change(trainer.network)

    run("run", Own, callbacks=[Changing()]).train()
    assert_like_untuned(Own, callbacks=[Changing()])


def test_gradients_still_pass_through_a_frozen_block():
    class Adapted(Eager):
        def __init__(self):
            super().__init__()
            self.adapter = nn.Conv2D(3, 1)

        def forward(self, x):
            return super().forward(self.adapter(x))

    settings = {"freeze_backbone": False, "frozen": "body"}
    run("run", Adapted, **settings).train()
    assert_like_untuned(Adapted, **settings)


def test_a_kernel_that_rounds_by_place_is_not_reused(computed, monkeypatch):
    original = FrozenPart._run_group

    def uneven(self, rows):
        outputs = original(self, rows)
        outputs[0][-1] = np.nextafter(outputs[0][-1], np.float32(9))
        return outputs

    monkeypatch.setattr(FrozenPart, "_run_group", uneven)
    run("run").train()
    assert not computed


@pytest.mark.parametrize(
    "operator",
    [
        lambda x: mx.sym.Dropout(x, p=0.5),
        lambda x: mx.sym.BatchNorm(x, name="norm"),
        lambda x: mx.sym.LeakyReLU(x, act_type="rrelu")[0],
        lambda x: x + mx.sym.random.normal_like(x),
        lambda x: mx.sym.broadcast_sub(x, mx.sym.mean(x, axis=0, keepdims=True)),
        lambda x: mx.sym.softmax(x, axis=0),
        lambda x: mx.sym.reverse(x, axis=0),
        lambda x: mx.sym.reshape(mx.sym.transpose(x, (1, 0, 2, 3)), (-1, 2, 4, 4)),
        lambda x: mx.sym.FullyConnected(x, mx.sym.var("matrix"), num_hidden=5, no_bias=True),
        lambda x: mx.sym.broadcast_mul(x, mx.sym.var("trained")),
    ],
)
def test_the_cut_comes_before_whatever_draws_learns_or_mixes_samples(operator):
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(1, 1), num_filter=2, no_bias=True, name="first")
    frozen = {"first_weight": (2, 3, 1, 1), "matrix": (5, 32)}
    frozen |= {f"norm_{name}": (2,) for name in ("gamma", "beta", "moving_mean", "moving_var")}
    cut = cut_graph(mx.sym.relu(operator(x)), {"data": (3, 4, 4)}, frozen)
    assert cut.frozen.list_outputs() == ["first_output"]
    assert cut.outputs == [0] and "data" not in cut.rest.list_inputs()
