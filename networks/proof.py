"""The checks that a graph must pass before it takes the place of a block's Python code."""

import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from networks.graph import Node, heads_of, nodes_of
from networks.python_state import PythonState
from networks.structure import arrays_in, eager, parameters
from trainer.base import internals
from trainer.base.mx import Block, mx
from trainer.base.spying import noticing

RANDOM_OPERATOR = re.compile(r"random|sample_|shuffle")
DRAWS = "Python code draws random numbers"
MODES_DIFFER = "Python code differs between training and inference"

_TOLERANCE = 1e-3  # of the largest output


class UnprovenError(Exception):
    """A graph may not compute what its block does. The message says why."""


def faithful_trace(block: Block, inputs: tuple[Any, ...], state: PythonState) -> Any:
    """The one graph that the block's code gives, in training and in inference. `state` is left as it was."""
    if state.holds_iterator:
        raise UnprovenError("Python code holds an iterator, whose position cannot be watched")
    for parameter in parameters(block).values():
        parameter.var()  # the first call may read a constant initialiser's array
    graphs = []
    for mode in mx.autograd.record, mx.autograd.pause:
        with mode(), _without_side_effects(state), _symbols_only():
            graphs.append(internals.trace(block, inputs))
    if _structure(graphs[0]) != _structure(graphs[1]):
        raise UnprovenError(MODES_DIFFER)
    if draws_in_mxnet(graphs[1], training=False) and state.has_user_code:
        raise UnprovenError(
            "operators draw random numbers in inference too, so a graph cannot be compared with the code"
        )
    return graphs[1]


def check_gradients_reach_alike(block: Block) -> None:
    """Where the loss leaves an output unused, eager code gives its parameters no gradient, and a graph gives zeros.

    Decay and momentum would then move them.
    """
    graph = internals.graph_of(block)
    fixed = {name for name, parameter in block.collect_params().items() if parameter.grad_req == "null"}
    if len({frozenset(output.list_inputs()) - fixed for output in graph}) > 1:
        raise UnprovenError("the outputs depend on different parameters or inputs")


def check_outputs(block: Block, inputs: tuple[Any, ...], state: PythonState) -> None:
    """Run the code and the graph on `inputs`, in the present mode. The graph must draw no random numbers in it."""
    training = mx.autograd.is_training()
    with mx.autograd.pause(train_mode=training), _keeping_statistics(block):
        actual = internals.call_graph(block, inputs)
        with eager(block), _without_side_effects(state):
            expected = internals.call_code(block, inputs)
    ours, theirs = ([array.asnumpy() for array in arrays_in(result)] for result in (actual, expected))
    if len(ours) != len(theirs) or not all(map(agree, ours, theirs)):
        raise UnprovenError("the graph's output differs from the Python code's")


def draws_in_mxnet(graph: Any, training: bool) -> bool:
    return any(_draws(node, training) for node in _with_subgraphs(nodes_of(graph)))


@contextmanager
def python_draws(state: PythonState) -> Iterator[list[object]]:
    """Gives a list that is not empty afterwards if the code inside has drawn random numbers."""
    draws: list[object] = []
    try:
        with noticing(random, "_urandom", draws.append):  # seeds a new generator of NumPy's, and serves `secrets`
            yield draws
    finally:
        draws += [state] if state.has_drawn() else []


@contextmanager
def _without_side_effects(state: PythonState) -> Iterator[None]:
    with state.restored():
        with python_draws(state) as draws:
            yield
        if draws:
            raise UnprovenError(DRAWS)
        if name := state.change():
            raise UnprovenError(f"Python code changes {name}")


@contextmanager
def _symbols_only() -> Iterator[None]:
    """What a trace does with real arrays, or with autograd's scopes, leaves no mark in the graph."""
    doubts: list[UnprovenError] = []

    def refuse(reason: str) -> None:
        doubts.append(UnprovenError(reason))
        raise doubts[0]

    def on_operator(name: str) -> None:
        refuse(DRAWS if RANDOM_OPERATOR.search(name) else "Python code computes with arrays outside the graph")

    with (
        internals.noticing_operators(on_operator),
        internals.noticing_reads(lambda: refuse("Python code reads the values of an array")),
        internals.noticing_autograd_scopes(lambda: refuse("Python code opens a scope of autograd")),
        noticing(mx.autograd.Function, "__call__", lambda *_: refuse("Python code calls an autograd.Function")),
    ):
        yield
    if doubts:  # the code has caught it
        raise doubts[0]


@contextmanager
def _keeping_statistics(block: Block) -> Iterator[None]:
    """On a GPU, a batch norm's forward pass moves them."""
    named, context = block.collect_params(), mx.current_context()
    names = internals.graph_of(block).list_auxiliary_states() if context.device_type != "cpu" else []
    before = {name: named[name].data(context).copy() for name in names}
    try:
        yield
    finally:
        for name, values in before.items():
            values.copyto(named[name].data(context))


def _structure(graph: Any) -> object:
    """All but the operators' names, which count up from trace to trace."""
    nodes = nodes_of(graph)
    wiring = [(node["op"], node.get("attrs"), [link[:2] for link in node["inputs"]]) for node in _with_subgraphs(nodes)]
    return wiring, [node["name"] for node in nodes if node["op"] == "null"], [link[:2] for link in heads_of(graph)]


def _with_subgraphs(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for subgraph in node.get("subgraphs", ()):
            yield from _with_subgraphs(subgraph["nodes"])


def _draws(node: Node, training: bool) -> bool:
    attributes = node.get("attrs", {})
    if node["op"] in ("Dropout", "RNN"):
        rate = float(attributes.get("p", 0.5 if node["op"] == "Dropout" else 0))
        return rate > 0 and (training or attributes.get("mode") == "always")
    return bool(RANDOM_OPERATOR.search(node["op"])) or (training and attributes.get("act_type") == "rrelu")


def agree(actual: np.ndarray, expected: np.ndarray) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.allclose(actual, expected, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)
