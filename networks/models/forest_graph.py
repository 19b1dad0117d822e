"""A fitted forest as a graph of operators, for export."""

from typing import Any

import numpy as np

from networks.models.forest import Forest
from trainer.base.mx import mx


def forest_graph(forest: Forest, inputs: Any, width: int) -> Any:
    """The symbol of what `forest` gives for `inputs`, a symbol of (rows, width).

    All rows go down all trees together, a level at a time. A row that has reached its leaf stays there.
    """
    F = mx.sym
    arrays = {parameter: parameter.list_data()[0].asnumpy() for parameter in forest.params.values()}
    roots, features, thresholds, children, leaves = (
        F.var(parameter.name, shape=arrays[parameter].shape, dtype=arrays[parameter].dtype)
        for parameter in (forest.roots, forest.features, forest.thresholds, forest.children, forest.leaves)
    )
    cells, children = inputs.reshape((-1,)), children.reshape((-1,))
    row_starts = F.contrib.arange_like(inputs, axis=0).astype("int32").reshape((-1, 1)) * width
    nodes = F.broadcast_add(F.zeros_like(row_starts), roots.reshape((1, -1)))
    for _ in range(_depth(arrays[forest.roots], arrays[forest.children])):
        # `take` clips a leaf's negative number to 0, and `where` drops the result.
        values = cells.take(F.broadcast_add(row_starts, features.take(nodes)))
        goes_right = (values > thresholds.take(nodes)).astype("int32")
        nodes = F.where(nodes >= 0, children.take(nodes + nodes + goes_right), nodes)

    places, trees = -1 - nodes, len(arrays[forest.roots])
    if arrays[forest.leaves].shape[1] == forest.num_outputs:
        # In float32, rounding would show in the logit of a probability near 1.
        return (leaves.take(places).astype("float64").sum(axis=1) / trees).astype("float32")
    most_classes = int(arrays[forest.leaves][:, 2].max())
    return _sum_of_sparse_leaves(leaves, places, most_classes, forest.num_outputs) / trees


def _depth(roots: np.ndarray, children: np.ndarray) -> int:
    depth, nodes = 0, roots
    while len(forks := nodes[nodes >= 0]):
        depth, nodes = depth + 1, children[forks].ravel()
    return depth


def _sum_of_sparse_leaves(leaves: Any, firsts: Any, most_classes: int, num_outputs: int) -> Any:
    """Each leaf is read as if it had `most_classes` rows, and those beyond its own count for nothing.

    They are added one after another: the one-hot classes of them all could take megabytes for each input row.
    """
    classes, shares, counts = (leaves.slice_axis(1, column, column + 1).reshape((-1,)) for column in range(3))
    counts = counts.take(firsts)
    total: Any = 0
    for step in range(most_classes):
        entries = firsts + step
        weights = (shares.take(entries) * (counts > step)).expand_dims(1)
        total = total + mx.sym.batch_dot(weights, classes.take(entries).one_hot(num_outputs))
    return total.reshape((0, -1))
