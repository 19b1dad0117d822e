"""Generated convolutional blocks, fused, against their eager code in float64.

python -m tests.networks.fusion.family 0 1000
"""

import random
import sys
from unittest import mock

import numpy as np

from networks.fusion import plan
from networks.fusion.piece import Piece
from networks.runner import Shortcuts
from networks.structure import parameters
from networks.tuning import tune
from tests.support import sequence
from trainer import mx
from trainer.base.arrays import host_view
from trainer.base.spying import noticing

nn = mx.gluon.nn


class Joined(nn.HybridBlock):
    def __init__(self, join, *branches):
        super().__init__()
        self.join, self.branches = join, sequence(*branches)

    def hybrid_forward(self, F, x):
        left, right = (branch(x) for branch in self.branches)
        return left + right if self.join == "add" else F.concat(left, right)


def same_size(draw, channels, depth=0):
    """A block that keeps the shape of its input."""
    dilation = draw.choice([1, 1, 2, 3])
    simple = [
        lambda: nn.Conv2D(channels, 3, padding=dilation, dilation=dilation, use_bias=draw.random() < 0.5),
        lambda: nn.Conv2D(channels, 3, padding=1, activation="relu"),
        lambda: nn.Conv2D(channels, (1, 5), padding=(0, 2)),
        lambda: nn.Conv2D(channels, 1),
        lambda: nn.Conv2D(channels, 3, padding=1, groups=2),
        lambda: nn.BatchNorm(momentum=0.7, scale=draw.random() < 0.8, use_global_stats=draw.random() < 0.3),
        lambda: nn.BatchNorm(epsilon=0.1),
        lambda: nn.Activation("relu"),
        lambda: nn.Activation("tanh"),
        lambda: nn.LeakyReLU(0.1),
        lambda: sequence(),
    ]

    def inner():
        return same_size(draw, channels, depth + 1)

    nested = [
        lambda: sequence(inner(), inner(), inner()),
        lambda: Joined("add", inner(), inner()),
        lambda: sequence(Joined("add", sequence(inner(), nn.BatchNorm()), inner()), nn.Activation("relu")),
        lambda: sequence(Joined("concat", inner(), inner()), nn.Conv2D(channels, 1)),
        lambda: sequence(*[nn.Conv2D(channels, 3, padding=1)] * 2),
    ]
    return draw.choice(nested if depth < 2 and draw.random() < 0.6 else simple)()


def generate(seed):
    draw = random.Random(seed)

    def pair(*choices):
        return draw.choice(choices), draw.choice(choices)

    channels = draw.choice([16, 16, 32, 48, 80])
    first = draw.choice([{"kernel_size": pair(1, 2, 3, 7), "strides": pair(1, 2, 3)}, {"kernel_size": 3}])
    padded = nn.MaxPool2D(pair(2, 3), pair(1, 2, 3), pair(0, 1))
    pooling = draw.choice([padded, nn.MaxPool2D(pair(2, 3), 2, ceil_mode=True)])
    network = sequence(
        nn.Conv2D(channels, padding=pair(0, 1, 2, 3), **first),
        *[pooling] * (draw.random() < 0.4),
        *(same_size(draw, channels) for _ in range(2)),
    )
    shape = draw.randint(2, 5), draw.choice([1, 3, 16, 20, 32]), draw.randint(13, 22), draw.randint(13, 22)
    numbers = np.random.default_rng(seed)
    x = numbers.normal(size=shape).astype("float32")
    network.initialize()
    network(mx.nd.array(x))
    for name, parameter in parameters(network).items():
        values = numbers.normal(size=parameter.shape) / np.sqrt(np.prod(parameter.shape[1:]))
        host_view(parameter.data())[...] = np.abs(values) + 0.5 if name.endswith(("var", "gamma")) else values
        if parameter.grad_req != "null":
            parameter.grad_req = draw.choice(["write"] * 5 + ["add" if name.endswith("weight") else "write", "null"])
    return network, x, draw.choice(["winograd", "winograd", "direct"])


def results_of(network, x, dtype):
    """Outputs in both modes, and the gradients and statistics after two backward passes."""
    x = mx.nd.array(x, dtype=dtype)
    x.attach_grad()
    for _ in range(2):
        with mx.autograd.record():
            y = network(x)
        y.backward(mx.nd.array(np.random.default_rng(0).normal(size=y.shape), dtype=dtype))
    named = {
        name: each.data() if each.grad_req == "null" else each.grad() for name, each in parameters(network).items()
    }
    return {name: array.asnumpy() for name, array in (named | {"y": y, "x": x.grad, "inference": network(x)}).items()}


def compare(seed):
    """Returns the largest error, as a share of the largest value."""
    (fused, x, convolutions), (eager, *_), pieces = generate(seed), generate(seed), []
    eager.cast("float64")
    tune(fused, shortcuts=Shortcuts(convolutions))
    with (
        mock.patch.object(plan, "_gains", return_value=True),
        noticing(Piece, "_backward", lambda *_: pieces.append(1)),
    ):
        ours = results_of(fused, x, "float32")
    assert pieces, "nothing was fused"
    theirs = results_of(eager, x, "float64")
    # A bias before a batch norm has no gradient but the rounding of a long sum.
    floor = {name: np.sqrt(theirs["y"].size) if name.endswith(("bias", "beta", "gamma")) else 1 for name in theirs}
    return np.max(
        [np.abs(ours[name] - true).max() / max(np.abs(true).max(), floor[name]) for name, true in theirs.items()]
    )


if __name__ == "__main__":
    errors = {seed: compare(seed) for seed in range(*map(int, sys.argv[1:]))}
    print(f"Median error {np.median([*errors.values()]):.1e}. Above 1e-4:")
    print({seed: f"{error:.1e}" for seed, error in errors.items() if not error < 1e-4})
