"""A block's parts by structural name: the names in `model.params`."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainer.base.arrays import Block, Parameter


def blocks(network: Block, name: str = "") -> Iterator[tuple[str, Block]]:
    """The network, named "", and every block inside it."""
    yield name, network
    for child_name, child in network._children.items():
        yield from blocks(child, join(name, child_name))


def join(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def parameters(network: Block) -> dict[str, Parameter]:
    """Every parameter once. One that is shared goes by its first name."""
    first: dict[int, tuple[str, Parameter]] = {}
    for name, parameter in all_names(network).items():
        first.setdefault(id(parameter), (name, parameter))
    return dict(first.values())


def all_names(network: Block) -> dict[str, Parameter]:
    return network._collect_params_with_prefix()


def own_names(block: Block, scope: str) -> dict[str, str]:
    """The structural names of the parameters that `block` holds itself, by attribute. An RNN's differ from it."""
    names = {id(parameter): name for name, parameter in block._collect_params_with_prefix(scope).items()}
    return {attribute: names[id(parameter)] for attribute, parameter in block._reg_params.items()}


@contextmanager
def eager(network: Block) -> Iterator[None]:
    """Run layer by layer for a while, without losing the compiled graphs."""
    compiled = [block for _, block in blocks(network) if getattr(block, "_active", False)]
    for block in compiled:
        block._active = False
    try:
        yield
    finally:
        for block in compiled:
            block._active = True
