"""A block's parts by structural name: the names in `model.params`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trainer.base.internals import children, is_hybridized, own_parameters, set_hybridized, structural_names
from trainer.base.mx import Block, Parameter, mx

ARRAY = (mx.nd.NDArray, mx.sym.Symbol)


def blocks(network: Block, name: str = "") -> Iterator[tuple[str, Block]]:
    """The network, named "", and every block inside it."""
    yield name, network
    for child_name, child in children(network).items():
        yield from blocks(child, join(name, child_name))


def join(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def parameters(network: Block) -> dict[str, Parameter]:
    """Every parameter once. One that is shared goes by its first name."""
    first: dict[int, tuple[str, Parameter]] = {}
    for name, parameter in structural_names(network).items():
        first.setdefault(id(parameter), (name, parameter))
    return dict(first.values())


def first_names(network: Block) -> dict[str, str]:
    """For every name of every parameter, the name by which `parameters` knows it."""
    first = {id(parameter): name for name, parameter in parameters(network).items()}
    return {name: first[id(parameter)] for name, parameter in structural_names(network).items()}


def own_names(block: Block, scope: str) -> dict[str, str]:
    """The structural names of the parameters that `block` holds itself, by attribute. An RNN's differ from it."""
    names = {id(parameter): name for name, parameter in structural_names(block, scope).items()}
    return {attribute: names[id(parameter)] for attribute, parameter in own_parameters(block).items()}


def arrays_in(value: Any, kind: Any = ARRAY) -> list[Any]:
    """Those among a block's arguments or results, however they are nested."""
    if isinstance(value, list | tuple):
        return [array for item in value for array in arrays_in(item, kind)]
    return [value] if isinstance(value, kind) else []


def main_output(outputs: Any) -> Any:
    """The first of a network's outputs, or its only one."""
    return outputs[0] if isinstance(outputs, list | tuple) and outputs else outputs


@contextmanager
def eager(network: Block) -> Iterator[None]:
    """Run layer by layer for a while, without losing the compiled graphs."""
    compiled = [block for _, block in blocks(network) if is_hybridized(block)]
    for block in compiled:
        set_hybridized(block, False)
    try:
        yield
    finally:
        for block in compiled:
            set_hybridized(block, True)
