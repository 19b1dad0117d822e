"""The networks and losses that any task may offer. No MXNet is imported here, so that a typo is answered at once."""

import os
import re
from typing import NamedTuple

from networks.zoo_names import ZOO
from trainer.base.errors import InputError, unknown_name
from trainer.base.user_code import is_reference


class Architecture(NamedTuple):
    builder: str
    """As "module:name", either a dataclass of the `network.args` that is then called with the number of outputs, or a
    function of the network's name, the number of outputs and the `network.args`."""
    description: str


MLP = Architecture("networks.models.small:MLP", "fully connected layers")
CNN = Architecture("networks.models.small:CNN", "two convolutions, then fully connected layers")

IMAGE_CLASSIFIERS = {"mlp": MLP, "cnn": CNN} | {
    name: Architecture("networks.models.zoo:classifier", f"GluonCV, designed for {sides.designed} pixels")
    for name, sides in ZOO.items()
}

CLASS_LOSSES, VALUE_LOSSES = ("cross_entropy", "hinge", "squared_hinge"), ("mse", "mae", "huber")
LOSSES = CLASS_LOSSES + VALUE_LOSSES


def is_symbol_file(name: str) -> bool:
    return name.endswith(".json")


def graph_named_by(name: str) -> str | None:
    """The graph that goes with a checkpoint's prefix, as `load_checkpoint` takes it, or with its `.params` file."""
    graph = re.sub(r"(-\d+)?\.params$", "", name) + "-symbol.json"
    return graph if os.path.isfile(graph) else None  # noqa: PTH113 (pathlib raises on a long text)


def check_loss_name(name: str, label_smoothing: float) -> None:
    if name not in LOSSES and not is_reference(name):
        raise unknown_name("loss", name, [*LOSSES, "FILE.py:FUNC"])
    if label_smoothing and name != "cross_entropy":
        raise InputError(f"--label-smoothing applies to cross_entropy, not to {name}.")
