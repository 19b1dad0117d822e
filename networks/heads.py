"""Telling a classifier's head from its backbone."""

from networks.models.symbols import head_parameters
from networks.structure import blocks, own_names, parameters
from trainer.base.errors import InputError
from trainer.base.mx import Block, mx


def head_names(network: Block, num_outputs: int, heads: int = 1) -> list[str]:
    """The structural names in the last layer that has `num_outputs` units. All the rest is the backbone.

    With auxiliary heads, those in the last `heads` such layers.
    """
    layers = []
    for scope, block in reversed(list(blocks(network))):
        if isinstance(block, mx.gluon.SymbolBlock) and (in_graph := head_parameters(block)):
            layers.append([name for name, parameter in parameters(network).items() if parameter.name in in_graph])
        if isinstance(block, mx.gluon.nn.Dense | mx.gluon.nn.Conv2D) and block.weight.shape[0] == num_outputs:
            layers.append(list(own_names(block, scope).values()))
        if len(layers) == heads:
            break
    if layers:
        return [name for names in layers for name in names]
    raise InputError(
        f"The network has no Dense or Conv2D layer of {num_outputs} units to count as its head. "
        "Use --init-from to load its weights, and --trainable to choose what is trained."
    )
