import numpy as np
import pytest

from tests.support import Scripted, make
from trainer import InputError, Loss, Output, mx

nn = mx.gluon.nn
BATCH = {"left": np.ones((4, 3), "float32"), "right": np.ones((4, 5), "float32")}


class TwoInputs(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Dense(2), nn.Dense(2, use_bias=False)

    def hybrid_forward(self, F, left, right):
        return self.first(left) + self.second(right)


def inspect(network):
    def step(network, batch, state, training):
        return Output({"loss": Loss(network(batch["left"], batch["right"]), 4)})

    return make(task=Scripted(network, [BATCH], step)).inspector


def test_parameters_and_outputs_by_name():
    look = inspect(TwoInputs())
    assert (look.shape("second.weight"), look.shape("second")) == ((2, 5), (None, 2))
    assert look.inputs_of("second") == ["right", "second.weight"]
    assert look.inputs_of("output") == ["left", "right", "first.weight", "first.bias", "second.weight"]
    fetched = look.fetch(["first", "second", "output"], BATCH)
    np.testing.assert_allclose(fetched["second"], BATCH["right"] @ look.parameter("second.weight").T, rtol=1e-6)
    np.testing.assert_allclose(fetched["output"], fetched["first"] + fetched["second"])
    with pytest.raises(InputError, match="Did you mean 'second'"):
        look.shape("secnd")
    with pytest.raises(InputError, match="must hold"):
        look.fetch("output", {"left": BATCH["left"]})


def test_a_parameter_left_uninitialised_is_named():
    network = TwoInputs()
    network.unused = nn.Dense(3)
    with pytest.raises(InputError, match=r"uninitialised.*unused\.weight"):
        inspect(network)


def test_summary(cli, tmp_path):
    result = cli("--summary", "--network", "cnn", "--frozen", r"^0\.")
    rows = [line.split() for line in result.out.splitlines()]
    assert ["0", "Conv2D", "(None,", "32,", "8,", "8)", "320", "frozen"] in rows
    assert "53,002 parameters: 52,682 trainable, 320 frozen" in result.out
    assert not list(tmp_path.iterdir())
