"""Extremely randomised trees: grown by scikit-learn, kept and run as plain arrays."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from trainer.base.arrays import host_view, to_device
from trainer.base.internals import awaits_shape, replace_value
from trainer.base.mx import Block, NDArray, mx
from trainer.base.settings import setting

_MOST_DENSE_CLASSES = 16
_MOST_EXACT_CLASSES = 100
_GROUPINGS, _GROUPS = 3, 32


@dataclass(frozen=True)
class ExtraTrees:
    trees: int = setting(100, least=1)
    max_depth: int | None = setting(None, least=1)
    min_samples_leaf: int = setting(1, least=1)
    max_features: float | None = setting(None, "share tried at a fork (default: scikit-learn's)", above=0, most=1)

    def __call__(self, num_outputs: int) -> Block:
        return Forest(num_outputs)

    def fit(
        self, inputs: Any, targets: np.ndarray, num_outputs: int, weights: np.ndarray | None, seed: int, threads: int
    ) -> dict[str, np.ndarray]:
        """The parameters of a `Forest`. `targets` are class numbers, or (rows, outputs) values."""
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        options: dict[str, Any] = {"max_depth": self.max_depth, "min_samples_leaf": self.min_samples_leaf}
        options |= {"max_features": self.max_features} if self.max_features else {}
        by_row = by_column = inputs.astype(np.float32, copy=False)
        if sparse.issparse(inputs):
            by_row, by_column = by_row.tocsr(), by_column.tocsc().sorted_indices()

        def grow(seed: int) -> dict[str, np.ndarray]:
            """Each tree leaves scikit-learn's form at once, as that takes many times the memory of ours."""
            if targets.ndim > 1:
                model = ExtraTreeRegressor(random_state=seed, **options)
                tree = model.fit(by_column, targets, weights, check_input=False).tree_
                return _arrays(tree, *_dense_leaves(tree.value[tree.children_left < 0, :, 0]))
            model = ExtraTreeClassifier(random_state=seed, **options)
            tree = model.fit(by_column, _grouped(targets, num_outputs, seed), weights, check_input=False).tree_
            shares = _class_shares(tree.apply(by_row), targets, weights, num_outputs)
            is_dense = num_outputs <= _MOST_DENSE_CLASSES
            return _arrays(tree, *(_dense_leaves(shares.toarray()) if is_dense else _sparse_leaves(shares)))

        seeds = np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=self.trees)  # as its forests draw them
        with ThreadPoolExecutor(threads) as pool:
            return _joined(list(pool.map(grow, seeds.tolist())))


class Forest(mx.gluon.Block):
    """Gives the mean of its trees' leaves: class probabilities, or values.

    A node n >= 0 is a fork: a row goes on to children[n, 0] if its input features[n] <= thresholds[n], and else to
    children[n, 1]. A node n < 0 is the leaf leaves[~n], which has a column for each output.

    With many classes, of which a leaf holds few, `leaves` instead has a row for each class in a leaf: the class, its
    share, and how many such rows the leaf has. The first of them is leaves[~n].
    """

    sized_by_fitting = True
    is_as_on_gpu = False
    """The trees are walked on the host, so from a device they are copied for each batch."""

    def __init__(self, num_outputs: int) -> None:
        super().__init__()
        self.num_outputs = num_outputs

        def array(name: str, dtype: str, *shape: int) -> Any:
            fixed = {"init": "zeros", "grad_req": "null", "differentiable": False, "allow_deferred_init": True}
            return self.params.get(name, shape=(0, *shape), dtype=dtype, **fixed)

        self.roots = array("roots", "int32")
        self.features = array("features", "int32")
        self.thresholds = array("thresholds", "float32")
        self.children = array("children", "int32", 2)
        self.leaves = array("leaves", "float32", num_outputs if num_outputs <= _MOST_DENSE_CLASSES else 0)

    def forward(self, inputs: NDArray) -> NDArray:
        if awaits_shape(self.roots):
            self._plant_stump()
        may_view = self.roots.list_ctx()[0].device_type == "cpu" and not self.is_as_on_gpu
        roots, features, thresholds, children, leaves = (
            host_view(parameter.list_data()[0]) if may_view else parameter.list_data()[0].asnumpy()
            for parameter in (self.roots, self.features, self.thresholds, self.children, self.leaves)
        )
        rows = inputs.asnumpy()
        nodes = np.repeat(roots, len(rows))  # tree by tree, which keeps a tree's nodes in the cache
        walking = np.flatnonzero(nodes >= 0)
        while len(walking):
            forks = nodes[walking]
            goes_right = rows[walking % len(rows), features[forks]] > thresholds[forks]
            nodes[walking] = reached = children[forks, goes_right.view(np.int8)]
            walking = walking[reached >= 0]
        by_tree = ~nodes.reshape(len(roots), -1)
        if leaves.shape[1] == self.num_outputs:
            total = sum(leaves[reached].astype(np.float64) for reached in by_tree)
        else:
            total = _sum_of_sparse_leaves(leaves, by_tree, self.num_outputs)
        return to_device(np.divide(total, len(roots)).astype(np.float32), inputs.context)

    def _plant_stump(self) -> None:
        """Until it is fitted or loaded, the forest is one leaf of zeros."""
        for parameter in self.params.values():
            shape = (1, self.num_outputs) if parameter is self.leaves else (1, *parameter.shape[1:])
            replace_value(parameter, mx.nd.zeros(shape, dtype=parameter.dtype), [mx.cpu()])
        self.roots.set_data(to_device(np.array([~0], np.int32), mx.cpu()))


def _sum_of_sparse_leaves(leaves: np.ndarray, by_tree: np.ndarray, num_outputs: int) -> np.ndarray:
    total = np.zeros((by_tree.shape[1], num_outputs))
    for firsts in by_tree:
        counts = leaves[firsts, 2].astype(np.int64)
        entries = leaves[np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())]
        total[np.repeat(np.arange(len(total)), counts), entries[:, 0].astype(np.int64)] += entries[:, 1]
    return total


def _grouped(labels: np.ndarray, classes: int, seed: int) -> np.ndarray:
    """What a tree learns to tell apart: the classes or, if they are many, a few random groupings of them.

    scikit-learn keeps a number for every class at every node. Gini's impurity is the chance that two rows differ in
    class, and the chance that they differ in a random group is a fixed share of that, so it favours the same forks.
    """
    if classes <= _MOST_EXACT_CLASSES:
        return labels
    return np.random.default_rng(seed).integers(_GROUPS, size=(classes, _GROUPINGS))[labels]


def _class_shares(nodes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, classes: int) -> sparse.csr_matrix:
    """A row for each leaf, in the order of the nodes. `nodes` are those that the training rows reach."""
    weights = np.ones(len(labels)) if weights is None else weights
    reached, leaves = np.unique(nodes, return_inverse=True)
    shares = sparse.csr_matrix((weights, (leaves, labels)), (len(reached), classes))
    shares.eliminate_zeros()
    shares.data /= np.repeat(np.bincount(leaves, weights), np.diff(shares.indptr))
    return shares


def _dense_leaves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `leaves`, and the place of each leaf among them. Most leaves are pure, and so share a row."""
    rows = np.ascontiguousarray(values, np.float32)
    _, firsts, places = np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), True, True)
    return rows[firsts], places


def _sparse_leaves(shares: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    counts = np.diff(shares.indptr)
    rows = np.stack([shares.indices, shares.data, np.repeat(counts, counts)], axis=1)
    return rows.astype(np.float32), shares.indptr[:-1]


def _arrays(tree: Any, leaves: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
    is_fork = tree.children_left >= 0
    numbers = np.cumsum(is_fork, dtype=np.int32) - 1
    numbers[~is_fork] = ~places
    # Rounded down, a float32 threshold parts float32 inputs exactly as the float64 one does.
    exact = tree.threshold[is_fork]
    nearest = exact.astype(np.float32)
    return {
        "roots": numbers[:1].copy(),
        "features": tree.feature[is_fork].astype(np.int32),
        "thresholds": np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        "children": numbers[np.stack([tree.children_left[is_fork], tree.children_right[is_fork]], axis=1)],
        "leaves": leaves,
    }


def _joined(trees: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    forks = leaves = 0
    for tree in trees:
        for nodes in tree["roots"], tree["children"]:
            nodes += np.where(nodes >= 0, forks, -leaves).astype(np.int32)
        forks, leaves = forks + len(tree["features"]), leaves + len(tree["leaves"])
    joined = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    # MXNet has no empty arrays, and trees that are single leaves have no forks.
    return {
        name: array if len(array) else np.zeros((1, *array.shape[1:]), array.dtype) for name, array in joined.items()
    }
