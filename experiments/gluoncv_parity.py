"""How closely the recipe gluoncv_cifar10 follows a plain Gluon loop, for the same first weights and batches.

python -m experiments.gluoncv_parity DATA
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
BATCH_SIZE = 8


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


def resnet() -> Block:
    return gluoncv("model_zoo").get_model("cifar_resnet20_v1", classes=10)


def show(title: str, values: list[Difference]) -> None:
    print(f"{title}: " + ", ".join(f"step {step} {values[step - 1].weights:.1e}" for step in (1, 2, 5, 10, 25, 50)))


def main(source: str) -> None:
    """Ten epochs of five batches, with a drop in the rate after six."""

    def options() -> dict[str, Any]:
        scheduler = gluoncv("utils").LRScheduler("step", 0.1, nepochs=10, iters_per_epoch=5, step_epoch=[6])
        return {"wd": 1e-4, "momentum": 0.9, "lr_scheduler": scheduler}

    whole = open_images(source, val_fraction=0).splits["train"]
    rows = np.linspace(0, len(whole) - 1, 5 * BATCH_SIZE).astype(int)
    data = whole.read(rows, Framing((3, 32, 32))).transpose(0, 2, 3, 1), whole.labels[rows]
    settings = {"batch_size": BATCH_SIZE, "epochs": 10, "schedule": {"name": "gluoncv.step", "decay_epochs": [6]}}
    for tuned in False, True:
        with tempfile.TemporaryDirectory() as folder:
            run = {"experiment_dir": folder, "quiet": True, "threads": 1, "tuned": tuned}
            trainer = Trainer(load_config("gluoncv_cifar10", settings, run), network=resnet(), data=data)
            if tuned:
                first = weights_of(trainer.network)
                nudged = {name: np.nextafter(values, 2 * values) for name, values in first.items()}
                loops = (list(plain_loop(trainer, resnet(), start, options())) for start in (first, nudged))
                show("The plain loop against itself, from weights one bit apart", list(map(difference, *loops)))
            show("--tuned" if tuned else "--no-tuned", largest_differences(trainer, resnet(), options()))


if __name__ == "__main__":
    main(*sys.argv[1:])
