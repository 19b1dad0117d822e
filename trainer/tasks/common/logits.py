"""A classifier's outputs: a logit for each class or, for two classes, one logit for the second."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from networks.graph import nodes_of
from networks.structure import blocks, eager, main_output
from trainer.base.arrays import to_device
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray, mx
from trainer.tasks.standard import checked_output
from trainer.tasks.task import Exportable

_RESHAPES = ("Reshape", "Flatten", "squeeze", "expand_dims", "Cast", "_copy")


def checked_class_outputs(outputs: NDArray, rows: int, classes: Sequence[str]) -> NDArray:
    if len(classes) == 2 and getattr(outputs, "shape", None) in ((rows,), (rows, 1)):
        return outputs
    return checked_output(outputs, "samples, classes", (rows, len(classes)))


def is_one_logit(outputs: NDArray) -> bool:
    return outputs.shape[1:] in ((), (1,))


def class_logits(outputs: NDArray) -> NDArray:
    """A logit for each class. One logit z becomes (0, z), whose softmax is (1 - sigmoid(z), sigmoid(z))."""
    return _after_zeros(mx.nd, outputs) if is_one_logit(outputs) else outputs


def exporting_class_logits(exportable: Exportable) -> Exportable:
    """Every classifier's export has a logit for each class, so that one program serves them all."""
    with eager(exportable.block), mx.autograd.pause():
        outputs = exportable.block(*(to_device(array, mx.cpu()) for array in exportable.inputs.values()))
    return replace(exportable, block=_TwoLogits(exportable.block)) if is_one_logit(outputs) else exportable


def without_final_sigmoid(network: Block, classes: Sequence[str]) -> Block:
    """`network`, unless its one output is a probability. Read as a logit, that would always favour the second class."""
    if len(classes) == 2 and isinstance(network, mx.gluon.Block):
        kinds = (mx.gluon.nn.Dense, mx.gluon.nn.Conv2D)
        widths = [block.weight.shape[0] for _, block in blocks(network) if isinstance(block, kinds)]
        if widths[-1:] == [1] and ends_in_sigmoid(network):
            raise InputError(
                f"The network ends in a sigmoid, but its one output must be the logit of the class '{classes[1]}'. "
                "Remove the sigmoid, and any from_sigmoid=True from the loss."
            )
    return network


class _TwoLogits(mx.gluon.Block):
    """It is a plain block because the network may be one, and an export traces either kind."""

    def __init__(self, network: Block) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        return _after_zeros(mx.sym if isinstance(inputs[0], mx.sym.Symbol) else mx.nd, self.network(*inputs))


def _after_zeros(F: Any, logit: Any) -> Any:
    column = logit.reshape((-1, 1))
    return F.concat(F.zeros_like(column), column, dim=1)


def ends_in_sigmoid(network: Block) -> bool:
    try:
        nodes = nodes_of(main_output(network(mx.sym.var("inputs"))))
    except Exception:  # the user's code needs real arrays, so only its last block can tell
        return repr(list(blocks(network))[-1][1]) == "Activation(sigmoid)"
    node = nodes[-1]
    while node["op"] in _RESHAPES:
        node = nodes[node["inputs"][0][0]]
    return node.get("attrs", {}).get("act_type", node["op"]) in ("sigmoid", "hard_sigmoid")
