"""MXNet's backward pass, and the cases in which it would fail."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from trainer.base.callbacks import raising_kept_errors
from trainer.base.mx import NDArray, mx
from trainer.base.spying import replacing

if TYPE_CHECKING:
    from trainer.tasks.task import Loss


@contextmanager
def recording() -> Iterator[None]:
    """`autograd.record`, with a `stop_gradient` that is safe outside a graph.

    MXNet's crashes the process in the backward pass if its input is, say, twice a layer's output.
    """
    with (
        replacing(mx.nd, "BlockGrad", _stop_gradient),
        replacing(mx.nd, "stop_gradient", _stop_gradient),
        mx.autograd.record(),
    ):
        yield


def _stop_gradient(data: NDArray, **options: Any) -> NDArray:
    """Passes zeros back, as a graph does."""
    fixed = data.detach()
    return mx.nd.where(fixed.ones_like(), fixed, data, **options)


def differentiate(losses: Iterable[Loss]) -> None:
    """A loss that is constant, or depends only on frozen parameters, gives no gradients."""
    starts = [loss.gradient or (loss.values, None) for loss in losses]
    try:
        _run_backward(starts)
    except mx.MXNetError as error:
        if "not in a computational graph" not in str(error):
            raise
        _run_backward([start for start in starts if is_recorded(start[0])])


def _run_backward(starts: list[tuple[NDArray, NDArray | None]]) -> None:
    try:
        if starts:
            with raising_kept_errors():
                mx.autograd.backward([head for head, _ in starts], [gradient for _, gradient in starts])
    except mx.MXNetError as error:
        if "no inputs in computation graph that require gradients" not in str(error):
            raise


def is_recorded(array: NDArray) -> bool:
    try:
        mx.autograd.get_symbol(array)
    except mx.MXNetError:
        return False
    return True
