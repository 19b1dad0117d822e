"""The user's own metric, as FILE.py:NAME: a function of (labels, outputs), or one of `mx.metric`'s kind."""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.user_code import UserFunction, load_function, split_reference, takes_no_arguments
from trainer.metrics.classification import softmax
from trainer.metrics.directions import Direction

EvalMetric = mx.metric.EvalMetric

_OF_PROBABILITIES = (mx.metric.CrossEntropy, mx.metric.NegativeLogLikelihood, mx.metric.Perplexity)
_OF_LOGITS = (mx.metric.Accuracy, mx.metric.TopKAccuracy, mx.metric.F1, mx.metric.MCC, mx.metric.PCC)
_OF_AMOUNTS = (mx.metric.MAE, mx.metric.MSE, mx.metric.RMSE, mx.metric.PearsonCorrelation)
# On other labels, these give a number without complaint.
_LABEL_KINDS = dict.fromkeys(_OF_PROBABILITIES + _OF_LOGITS, "classes") | dict.fromkeys(_OF_AMOUNTS, "amounts")
_ALWAYS_REPORTED = {(mx.metric.Accuracy, "accuracy"), (mx.metric.MAE, "mae"), (mx.metric.MSE, "mse")}
_WANTS_ARRAYS = re.compile(r"\blist\b|must have NDArray type")


def load_metric(reference: str) -> UserFunction:
    return load_function(reference, also=(EvalMetric,))


@dataclass(frozen=True)
class UsersMetric:
    """A `Measure`. An `EvalMetric` is made anew each time, and gets the whole split as one batch."""

    code: UserFunction
    kind: str

    def __call__(self, labels: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
        measure = self._of_eval_metrics if self._is_eval_metric else self._of_function
        pairs = replace(self.code, function=measure)(labels, outputs)
        if len(values := {str(name): self._number(value) for name, value in pairs}) < len(pairs):
            raise InputError(f"The metric {self.code.reference} gives two values one name. Give each its own.")
        return values

    @property
    def direction(self) -> Direction | None:
        """What its attribute `direction` says, if it has one."""
        stated = getattr(self.code.function, "direction", None)
        if stated not in (None, *get_args(Direction)):
            raise InputError(f'The direction of {self.code.reference} must be "min" or "max", not {stated!r}.')
        return stated

    @property
    def _is_eval_metric(self) -> bool:
        given = self.code.function
        return isinstance(given, EvalMetric | type) or takes_no_arguments(given)

    def _of_function(self, labels: np.ndarray, outputs: np.ndarray) -> list[tuple[str, Any]]:
        result = self.code.function(labels.copy(), outputs.copy())
        return list(result.items()) if isinstance(result, Mapping) else [(self._name, result)]

    def _of_eval_metrics(self, labels: np.ndarray, outputs: np.ndarray) -> list[tuple[str, Any]]:
        given, pairs = self.code.function, []
        for metric in self._parts(given if isinstance(given, EvalMetric) else given()):
            if (needed := _LABEL_KINDS.get(type(metric), self.kind)) != self.kind:
                raise InputError(
                    f"{type(metric).__name__}, in {self.code.reference}, scores {needed}, "
                    f"and this run's labels are {self.kind}. Write a function of (labels, outputs)."
                )
            if (type(metric), metric.name) not in _ALWAYS_REPORTED:
                scores = softmax(outputs) if isinstance(metric, _OF_PROBABILITIES) else outputs
                pairs += _updated(metric, labels, scores).get_name_value()
        return pairs

    def _parts(self, metric: Any) -> Iterator[Any]:
        if isinstance(metric, list | tuple) or type(metric) is mx.metric.CompositeEvalMetric:
            for part in getattr(metric, "metrics", metric):
                yield from self._parts(part)
        elif isinstance(metric, mx.metric.Loss):
            raise InputError(
                f"mx.metric.Loss, in {self.code.reference}, would average the network's outputs. "
                "Leave it out: the loss is always reported."
            )
        elif isinstance(metric, EvalMetric):
            yield metric
        else:
            raise InputError(
                f"The metric {self.code.reference} gives {metric!r:.60}. It must take (labels, outputs), "
                "or take nothing and give an mx.metric.EvalMetric."
            )

    @property
    def _name(self) -> str:
        return split_reference(self.code.reference)[1]

    def _number(self, value: Any) -> float:
        array = value.asnumpy() if isinstance(value, mx.nd.NDArray) else value
        if isinstance(array, int | float | np.ndarray | np.generic):
            array = np.asarray(array)
            if array.size == 1 and array.dtype.kind in "biuf":
                return float(array.item())
        found = f"an array of shape {array.shape}" if np.ndim(getattr(array, "shape", 0)) else f"{value!r:.60}"
        raise InputError(f"The metric {self.code.reference} must give a number, or a dict of numbers, not {found}.")


def _updated(metric: Any, labels: np.ndarray, outputs: np.ndarray) -> Any:
    """A copy that has seen just these. Scripts differ in their labels' type, and a metric may need either."""
    try:
        return _updated_with(metric, labels, outputs, np.float32)
    except Exception:  # the user's own code may raise anything
        if labels.dtype.kind == "f":
            raise
    return _updated_with(metric, labels, outputs, np.int32)


def _updated_with(metric: Any, labels: np.ndarray, outputs: np.ndarray, label_type: type) -> Any:
    """MXNet's contract is lists of arrays, but many scripts pass the arrays themselves."""

    def update(in_lists: bool) -> Any:
        fresh = copy.deepcopy(metric)
        fresh.reset()
        with mx.cpu():
            arrays = mx.nd.array(labels, dtype=label_type), mx.nd.array(outputs, dtype=np.float32)
            fresh.update(*([array] if in_lists else array for array in arrays))
        return fresh

    try:
        return update(in_lists=True)
    except (AttributeError, TypeError, AssertionError) as error:
        if not _WANTS_ARRAYS.search(str(error)):
            raise
    return update(in_lists=False)
