"""GluonCV's classifiers, each built with a head for any number of classes, and without a download."""

import functools
import importlib
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from networks.structure import blocks
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.base.imports import importing_without
from trainer.base.mx import Block, mx

nn = mx.gluon.nn

AUXILIARY_HEADS = ("aux1.", "aux2.", "out_aux.")
"""The scopes of those that GoogLeNet and NASNet may have been trained with."""


@functools.cache
def gluoncv(module: str) -> Any:
    # GluonCV refuses to import beside PyTorch 2. OpenCV needs libGL, and no network needs OpenCV.
    with importing_without("torch", "cv2"):
        return importlib.import_module(f"gluoncv.{module}")


def model_zoo() -> Any:
    return gluoncv("model_zoo")


def classifier(name: str, num_outputs: int, arguments: Mapping[str, Any]) -> Block:
    if arguments.get("pretrained"):
        raise InputError("network.args.pretrained would download unchecked weights: use --pretrained.")
    given: dict[str, Any] = {"num_classes" if name.startswith("hrnet") else "classes": num_outputs}
    mended: dict[str, Any] = {"pretrained": False}  # two of the ResNeXts have no default for it
    if name.startswith("nasnet"):
        mended["use_aux"] = False
    if name.endswith("_gn"):
        mended["norm_layer"] = GroupNorm
    try:
        network = model_zoo().get_model(name.removesuffix("_gn"), **given, **mended | dict(arguments))
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"network.args {arguments} do not suit {name}: {error}") from error
    if name.startswith("resnet") and "_0." in name:  # pruning has given the head the shape of ImageNet's
        network.fc = nn.Dense(num_outputs, in_units=network.fc.weight.shape[1], prefix=network.fc.prefix)
    for _, block in blocks(network) if name.startswith("nasnet") else ():
        if "Cell" in type(block).__name__:
            block.hybrid_forward = functools.partial(_with_safe_concat, block.hybrid_forward)
    return network


def arguments_for_size(name: str, arguments: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """`arguments`, with what the network must know about inputs of this shape. Raises if it cannot take them."""
    if len(shape) != 3 or "input_size" in arguments:
        return dict(arguments)
    sides, (_, height, width) = ZOO[name], shape
    if not sides.allow((height, width)):
        fault = "are too small for" if min(height, width) < sides.least else "do not suit"
        raise InputError(
            f"Images of {height}x{width} {fault} {name}: each side must be {sides}. "
            f"Give such an --image-size; it was designed for {sides.designed}."
        )
    # ResNeSt's DropBlock draws masks of a size that is fixed when it is built.
    return {"input_size": (height, width), **arguments} if name.startswith("resnest") else dict(arguments)


def _with_safe_concat(forward: Callable[..., Any], F: Any, *inputs: Any) -> Any:
    """oneDNN cannot split a gradient within a block of channels. A slice of the whole gives it the plain layout."""

    def concat(*parts: Any, dim: int) -> Any:
        return F.concat(*parts, dim=dim).slice_axis(axis=dim, begin=0, end=None)

    others = {name: getattr(F, name) for name in ("Activation", "pad", "slice")}
    return forward(SimpleNamespace(concat=concat, **others), *inputs)


class GroupNorm(nn.HybridBlock):  # type: ignore[name-defined]
    """With the parameters and results of GluonCV's, which reads the batch size in Python and so has no graph."""

    def __init__(self, in_channels: int, ngroups: int = 32, epsilon: float = 1e-5, gamma_initializer: str = "ones"):
        super().__init__()
        self.groups, self.epsilon = ngroups, epsilon
        self.gamma = self.params.get("gamma", shape=(in_channels,), init=gamma_initializer)
        self.beta = self.params.get("beta", shape=(in_channels,), init="zeros")

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        groups = x.reshape((0, self.groups, -1))
        centred = F.broadcast_sub(groups, groups.mean(axis=2, keepdims=True))
        deviation = F.sqrt(centred.square().mean(axis=2, keepdims=True) + self.epsilon)
        normalised = F.reshape_like(F.broadcast_div(centred, deviation), x)
        return F.broadcast_add(F.broadcast_mul(normalised, gamma.reshape((1, -1, 1, 1))), beta.reshape((1, -1, 1, 1)))
