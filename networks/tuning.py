"""The tuned path: compiled graphs with static memory, and no operator that is known to be slow."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from networks import proof
from networks.graph import Node, nodes_of, rewritten
from networks.proof import UnprovenError
from networks.python_state import PythonState
from networks.runner import GraphRunner, Shortcuts
from networks.structure import arrays_in, blocks
from trainer.base import internals
from trainer.base.arithmetic import CURRENT, Arithmetic
from trainer.base.arrays import error_text
from trainer.base.mx import Block, mx

log = logging.getLogger(__name__)

_PROVEN_SHAPES = 4  # in training, and as many in inference


def tune(
    network: Block,
    forward: Callable[[bool], object] = lambda training: None,
    arithmetic: Arithmetic = CURRENT,
    on_eager: Callable[[], None] = lambda: None,
    *,
    shortcuts: Shortcuts = Shortcuts(),  # noqa: B008
    wrap_runner: Callable[[Block, Callable[..., Any]], Callable[..., Any]] = lambda block, runner: runner,
) -> None:
    """Hybridize what can be. `forward(training)` runs the network once; without it, blocks are traced on first use.

    A block whose graph cannot be trusted runs its Python code, and the blocks inside it each get their own chance.
    That may be decided in any later pass, and `on_eager` is called before the code runs.
    `wrap_runner(block, runner)` may put something in front of what runs a block's graph.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network.hybridize(static_alloc=True)  # static_shape would save stale batch-norm statistics
    eager_blocks = _EagerBlocks(on_eager)
    with eager_blocks.logged_together():
        for name, block in {id(block): (name, block) for name, block in blocks(network)}.values():
            runner = wrap_runner(block, GraphRunner(block, shortcuts))
            if isinstance(block, mx.gluon.SymbolBlock):  # it has no code from which its graph could differ
                internals.intercept_calls(block, runner)
            if not isinstance(block, mx.gluon.HybridBlock) or isinstance(block, mx.gluon.SymbolBlock):
                continue
            title = f"the block {name} ({type(block).__name__})" if name else "the network"
            internals.intercept_calls(block, _Guard(title, block, runner, arithmetic, eager_blocks))
            if _has_hooks(block):
                internals.set_hybridized(block, False)
                eager_blocks.add(title, "a graph would not call the hooks")
        for training in True, False:
            forward(training)


class _EagerBlocks:
    """Tells the log of every hybrid block that is not compiled, in one line for each reason."""

    def __init__(self, on_eager: Callable[[], None]) -> None:
        self.on_eager, self._depth, self._by_reason = on_eager, 0, dict[str, list[str]]()

    def add(self, title: str, reason: str) -> None:
        self._by_reason.setdefault(reason, []).append(title)

    @contextmanager
    def logged_together(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
        if not self._depth:
            for reason, (*others, last) in self._by_reason.items():
                subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
                log.info("T%s not hybridized: %s", subject[1:], reason)
            self._by_reason.clear()


class _EarlierError(Exception):
    """Work that was queued before a proof has failed, such as an update on a GPU. MXNet says so only once."""


class _Guard:
    """Stands before a block's graph, and runs it only for as long as it computes what the block's code would."""

    def __init__(
        self, title: str, block: Block, runner: Callable[..., Any], arithmetic: Arithmetic, eager_blocks: _EagerBlocks
    ) -> None:
        self._title, self._block, self._arithmetic, self._eager_blocks = title, block, arithmetic, eager_blocks
        self._runner = runner
        self._graph: Any = None
        self._is_checked = True

    def __call__(self, *inputs: Any) -> Any:
        try:
            if self._is_checked:
                self._check_or_excuse(inputs)
            return self._runner(*inputs)
        except _EarlierError as earlier:
            raise earlier.args[0] from None
        except Exception as error:  # whatever the user's code raises when it is handed symbols
            reason = error_text(error)
        return self._give_way(inputs, reason)

    def _check(self, inputs: tuple[Any, ...]) -> None:
        block = self._block
        if not internals.runs_graph(block, self._graph):  # `cast` and `hybridize` drop a graph too
            self._graph, self._state = None, PythonState(block)
            self._form, self._proven = internals.output_form(block), {True: set[object](), False: set[object]()}
            if _has_hooks(block):
                raise UnprovenError("a graph would not call the hooks")
            self._compile(proof.faithful_trace(block, inputs, self._state))
        elif name := self._state.change():
            raise UnprovenError(f"{name} has changed since the graph was traced")
        elif self._form != internals.output_form(block):
            raise UnprovenError("it is called both with and without a state")
        if self._state.has_user_code:  # the libraries' own blocks are known to trace well
            self._prove(inputs)

    def _prove(self, inputs: tuple[Any, ...]) -> None:
        training = mx.autograd.is_training()
        proven = self._proven[training]
        if len(proven) == _PROVEN_SHAPES or (shapes := tuple(array.shape for array in arrays_in(inputs))) in proven:
            return
        try:
            mx.nd.waitall()
        except mx.MXNetError as error:
            raise _EarlierError(error) from None
        proven.add(shapes)
        if training:
            proof.check_gradients_reach_alike(self._block)
        if not proof.draws_in_mxnet(self._graph, training):
            proof.check_outputs(self._block, inputs, PythonState(self._block))

    def _check_or_excuse(self, inputs: tuple[Any, ...]) -> None:
        try:
            self._check(inputs)
        except UnprovenError as doubt:
            if self._arithmetic.is_corrected:
                raise
            if self._graph is None:
                self._compile(_unproven_trace(self._block, inputs))
            self._is_checked = False
            self._arithmetic.note(f"{self._title} stays compiled, although {doubt}")

    def _compile(self, graph: Any) -> None:
        self._graph = rewritten(_with_computed_outputs(graph), _mean_for_global_pooling)
        internals.set_graph(self._block, self._graph)

    def _give_way(self, inputs: tuple[Any, ...], reason: str) -> Any:
        self._eager_blocks.on_eager()
        internals.forget_graph(self._block)
        internals.set_hybridized(self._block, False)
        with self._eager_blocks.logged_together():
            try:
                outputs = internals.call_code(self._block, inputs)
            except Exception:  # the inputs are at fault, and not the graph
                internals.set_hybridized(self._block, True)
                raise
            self._eager_blocks.add(self._title, reason)
        return outputs


def _has_hooks(block: Block) -> bool:
    return any(internals.has_hooks(inner) for _, inner in blocks(block))


def _unproven_trace(block: Block, inputs: tuple[Any, ...]) -> Any:
    """The tracing of arithmetic 1, which asks only for the same operators in training and in inference."""
    operators = []
    for training in True, False:
        with mx.autograd.pause(train_mode=training):
            graph = internals.trace(block, inputs)
        operators.append([(node["op"], node.get("attrs")) for node in nodes_of(graph) if node["op"] != "null"])
    if operators[0] != operators[1]:
        raise UnprovenError(proof.MODES_DIFFER)
    return graph


def _with_computed_outputs(graph: Any) -> Any:
    """MXNet's backward pass fails on a graph that returns an input as it is."""
    if all(output.get_children() is not None for output in graph):
        return graph
    return mx.sym.Group([mx.sym.identity(output) if output.get_children() is None else output for output in graph])


def _mean_for_global_pooling(node: Node, inputs: list[Node]) -> None:
    """oneDNN has only a reference kernel for this pooling's gradient, which drags batch norm's down with it."""
    attributes = node.get("attrs", {})
    is_global_average = attributes.get("global_pool") in ("True", "1") and attributes.get("pool_type") == "avg"
    if node["op"] == "Pooling" and is_global_average and attributes.get("layout", "NC").startswith("NC"):
        node.update(op="mean", attrs={"axis": "(0, 1)", "exclude": "True", "keepdims": "True"})
