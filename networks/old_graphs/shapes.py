"""The shapes that flow through a graph, and freeing one that has its batch size written into it."""

import io
import math
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from networks.graph import Node, heads_of, nodes_of, rewritten
from networks.old_graphs.inputs import numbers_in
from trainer.base.arrays import error_text
from trainer.base.mx import mx

Shape = tuple[int, ...]


class ShapeError(Exception):
    """A graph cannot run on inputs of some shape. The message says where it fails."""


def node_shapes(symbol: Any, known: Mapping[str, Shape]) -> dict[int, Shape]:
    """The shape of each node's first result, by the node's number."""
    internals, names = symbol.get_internals(), set(symbol.list_inputs())
    try:
        with redirect_stdout(io.StringIO()):  # MXNet prints, as well as raising
            found = internals.infer_shape_partial(**{name: known[name] for name in known.keys() & names})[1]
    except mx.MXNetError as error:
        raise ShapeError(error_text(error)) from error
    shapes = {link[0]: tuple(shape) for link, shape in zip(heads_of(internals), found, strict=True) if not link[1]}
    for number, node in enumerate(nodes_of(symbol)):  # in a graph, MXNet would write past the end of the array
        if node["op"] == "Reshape" and not node["inputs"][0][1]:
            before, after = shapes[node["inputs"][0][0]], shapes[number]
            if before and math.prod(before) != math.prod(after):
                raise ShapeError(f"{node['name']} reshapes {before} to {after}")
    return shapes


def with_free_batch(symbol: Any, name: str, row: Shape, known: Mapping[str, Shape]) -> tuple[Any, Shape]:
    """The graph for any number of rows of this shape, and the shape of a row of its first output."""
    try:
        return symbol, _output_row(symbol, name, row, known)
    except ShapeError as error:
        nodes = nodes_of(symbol)
        if not (written := [size for size in map(_written_rows, nodes) if size]):
            raise
        try:
            freed = _freed(symbol, batch := math.gcd(*written), node_shapes(symbol, {**known, name: (batch, *row)}))
            return freed, _output_row(freed, name, row, known)
        except ShapeError:
            raise error from None


def _output_row(symbol: Any, name: str, row: Shape, known: Mapping[str, Shape]) -> Shape:
    for rows in 2, 3:
        shape = node_shapes(symbol, {**known, name: (rows, *row)})[heads_of(symbol)[0][0]]
        if shape and shape[0] != rows:
            raise ShapeError(f"for {rows} inputs it gives {shape}")
    return shape[1:]


def _freed(symbol: Any, batch: int, shapes: Mapping[int, Shape]) -> Any:
    """In a reshape, 0 stands for the input's own size, and -1 for whatever is left."""
    numbers = iter(range(len(nodes_of(symbol))))

    def edit(node: Node, inputs: list[Node]) -> None:
        number = next(numbers)
        if rows := _written_rows(node):
            rest = numbers_in(node["attrs"]["shape"])[1:]
            keeps_rows = shapes[node["inputs"][0][0]][:1] == (rows,) == (batch,)
            node["attrs"]["shape"] = str((0, *rest) if keeps_rows else (-1, *shapes[number][1:]))

    return rewritten(symbol, edit)


def _written_rows(node: Node) -> int:
    sizes = numbers_in(node.get("attrs", {}).get("shape", "")) if node["op"] == "Reshape" else []
    return max(sizes[0], 0) if sizes else 0
