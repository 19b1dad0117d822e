"""Operators whose gradient a GPU adds up in no fixed order, whatever MXNet is told."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from networks.graph import nodes_of
from networks.structure import blocks
from trainer.base import internals
from trainer.base.mx import Block, mx

log = logging.getLogger(__name__)

_ATOMIC = frozenset(
    {"BilinearSampler", "SpatialTransformer", "ROIPooling", "gather_nd", "_contrib_ROIAlign", "_contrib_PSROIPooling"}
    | {"_contrib_BilinearResize2D", "_contrib_AdaptiveAvgPooling2D", "_contrib_DeformablePSROIPooling"}
    | {"_contrib_DeformableConvolution", "_contrib_ModulatedDeformableConvolution"}
)


@contextmanager
def warning_of_unrepeatable(network: Block) -> Iterator[None]:
    """Name those that run inside this block, or stand in one of the network's saved graphs."""
    used: set[str] = set()
    with internals.noticing_operators(used.add):
        yield
    for _, block in blocks(network):
        if isinstance(block, mx.gluon.SymbolBlock):
            used.update(node["op"] for node in nodes_of(internals.graph_of(block)))
    if names := sorted(name.removeprefix("_contrib_") for name in used & _ATOMIC):
        log.warning(
            "On a GPU, the gradient of %s is added up in no fixed order. "
            "A repeated or resumed run may differ by rounding.",
            " and ".join(names),
        )
