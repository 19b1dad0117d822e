"""How closely the recipe gluoncv_cifar10 follows a plain Gluon loop, for the same first weights and batches.

python -m experiments.gluoncv_parity DATA [float64]
"""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from data.images import open_images
from data.images.framing import Framing
from networks.models.zoo import gluoncv
from networks.structure import parameters
from trainer import Callback, Trainer, load_config, mx
from trainer.base.internals import replace_value
from trainer.base.mx import Block

Weights = dict[str, np.ndarray]


def weights_of(network: Block) -> Weights:
    return {name: parameter.data().asnumpy() for name, parameter in parameters(network).items()}


def plain_loop(trainer: Trainer, network: Block, first: Weights, options: Mapping[str, Any]) -> Iterator[Weights]:
    """The weights after each step of MXNet's own `nag`, on the trainer's batches."""
    for name, parameter in parameters(network).items():
        replace_value(parameter, mx.nd.array(first[name], dtype=first[name].dtype), [mx.cpu()])
    optimizer = mx.gluon.Trainer(network.collect_params(), "nag", dict(options))
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    for epoch in range(trainer.config.run.epochs or 0):
        for batch in trainer.loaders["train"].epoch(epoch):
            with mx.autograd.record():
                losses = loss(network(mx.nd.array(batch["inputs"])), mx.nd.array(batch["labels"]))
            losses.backward()
            optimizer.step(len(losses))
            yield weights_of(network)


class Difference(NamedTuple):
    weights: float
    """The largest, over all trained weights."""
    statistics: float
    """Over the batch norms' moving statistics, as a share of each one's largest value, which may be far above 1."""


def difference(ours: Weights, theirs: Weights) -> Difference:
    gaps = {name: float(np.abs(ours[name] - theirs[name]).max()) for name in ours}
    return Difference(
        max(gap for name, gap in gaps.items() if "running" not in name),
        max(gap / float(np.abs(theirs[name]).max()) for name, gap in gaps.items() if "running" in name),
    )


def largest_differences(trainer: Trainer, network: Block, options: Mapping[str, Any]) -> list[Difference]:
    """After each step. `network` is a second one for the plain loop."""
    expected, differences = iter(list(plain_loop(trainer, network, weights_of(trainer.network), options))), []

    class Compare(Callback):
        def on_step(self, trainer: Trainer, step: int) -> None:
            differences.append(difference(weights_of(trainer.network), next(expected)))

    trainer.callbacks.append(Compare())
    trainer.train()
    return differences


class InDoubles(mx.gluon.HybridBlock):
    """ResNet-20 in float64, where rounding is too small to move a ReLU's input across zero."""

    def __init__(self) -> None:
        super().__init__()
        self.body = resnet()
        self.body.cast("float64")

    def hybrid_forward(self, F: Any, inputs: Any) -> Any:
        return self.body(inputs.astype("float64"))


def resnet() -> Block:
    return gluoncv("model_zoo").get_model("cifar_resnet20_v1", classes=10)


def show(title: str, values: list[Difference]) -> None:
    print(f"{title}: " + ", ".join(f"step {step} {values[step - 1].weights:.1e}" for step in (1, 2, 5, 10, 25, 50)))


def main(source: str, precision: str = "float32") -> None:
    """Ten epochs of five batches, with a drop in the rate after six."""
    in_doubles = precision == "float64"
    # MXNet rounds these numbers to float32, so the run in float64 takes the nearest that it leaves as they are.
    lr, gamma, momentum, decay = (0.125, 0.125, 0.875, 2**-13) if in_doubles else (0.1, 0.1, 0.9, 1e-4)
    build, batch_size = (InDoubles, 8) if in_doubles else (resnet, 32)

    def options() -> dict[str, Any]:
        steps = {"nepochs": 10, "iters_per_epoch": 5, "step_epoch": [6], "step_factor": gamma}
        return {"wd": decay, "momentum": momentum, "lr_scheduler": gluoncv("utils").LRScheduler("step", lr, **steps)}

    whole = open_images(source, val_fraction=0).splits["train"]
    rows = np.linspace(0, len(whole) - 1, 5 * batch_size).astype(int)
    data = whole.read(rows, Framing((3, 32, 32))).transpose(0, 2, 3, 1), whole.labels[rows]
    schedule = {"name": "gluoncv.step", "decay_epochs": [6], "args": {"gamma": gamma}}
    settings = {"lr": lr, "momentum": momentum, "weight_decay": decay, "batch_size": batch_size, "schedule": schedule}
    with tempfile.TemporaryDirectory() as folder:
        run = {"experiment_dir": folder, "epochs": 10, "quiet": True, "threads": 1, "tuned": not in_doubles}
        trainer = Trainer(load_config("gluoncv_cifar10", settings, run), network=build(), data=data)
        if not in_doubles:
            first = weights_of(trainer.network)
            nudged = {name: np.nextafter(values, 2 * values) for name, values in first.items()}
            loops = (list(plain_loop(trainer, build(), start, options())) for start in (first, nudged))
            show("The plain loop against itself, from weights one float32 step apart", list(map(difference, *loops)))
        show("The recipe against the plain loop", largest_differences(trainer, build(), options()))


if __name__ == "__main__":
    main(*sys.argv[1:])
