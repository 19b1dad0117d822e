"""The metrics that --metric adds to a task's own: loading them, trying them out, and scoring a split."""

import logging
import math
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trainer.base.errors import InputError, unknown_name
from trainer.base.run_folder import CODE
from trainer.base.user_code import is_reference, split_reference
from trainer.config import Config
from trainer.metrics.directions import Direction, sounds_like_error
from trainer.metrics.sums import Sums
from trainer.metrics.users import UsersMetric, load_metric
from trainer.metrics.whole_split import CLASS_MEASURES, Measure, SplitLabels
from trainer.tasks.task import Task

log = logging.getLogger(__name__)

_IN_RECORDS = ("step", "epoch", "batches", "split", "lr", "gradient_norm", "sparsity", "examples_per_second", "step_ms")


@dataclass
class _Chosen:
    given: str
    measure: Measure
    direction: Direction | None
    names: list[str] = field(default_factory=list)


class ChosenMetrics:
    """Each is tried on the real labels with made-up outputs, so that a broken one fails before any training."""

    def __init__(self, task: Task, config: Config, splits: Iterable[str], own_names: Callable[[], list[str]]) -> None:
        """`own_names` gives those of the metrics that the task reports anyway."""
        self._task, self._chosen, self._warned = task, list[_Chosen](), set[str]()
        self.directions: dict[str, Direction] = {}
        """Those that are stated, or that the trial has shown."""
        self._evidence: dict[str, str] = {}
        implied = [config.run.best_metric] if config.run.best_metric in CLASS_MEASURES else []
        wanted = list(dict.fromkeys([*config.run.metrics, *filter(None, implied)]))
        taken = own_names() if wanted else []
        if not (wanted := [given for given in wanted if given not in taken]):
            return
        scored = [split for split in ("val", "test") if split in splits]
        labels = [self._labels(split, wanted[0], config, taken) for split in scored or ["train"]]
        self._chosen = [self._load(given, labels[0], taken) for given in wanted]
        for chosen in self._chosen:
            self._try_out(chosen, labels, taken={*taken, *_IN_RECORDS, *self.names})
        if not scored:
            log.warning("--metric scores validation and test data, and this run has neither. Raise --val-fraction.")
        task.keeps_outputs, task.metric_directions = True, {**task.metric_directions, **self.directions}

    @property
    def names(self) -> list[str]:
        return [name for chosen in self._chosen for name in chosen.names]

    def direction_of(self, name: str) -> Direction | None:
        """For the metric that picks the best checkpoint. None if it is not one of these, or its name must decide."""
        if name in self._evidence:
            log.info("%s --best-mode says otherwise.", self._evidence[name])
        if name in self.names and name not in self.directions and not sounds_like_error(name):
            raise InputError(
                f"The metric {name} does not say which end of it is best, and a trial on right and wrong answers "
                "does not show it. Give --best-mode min or max."
            )
        return self.directions.get(name)

    def score(self, split: str, sums: Sums, needed: str | None, is_training: bool) -> dict[str, float]:
        """While `is_training`, only a failure of the `needed` metric stops the run."""
        values = dict.fromkeys(self.names, math.nan)
        if not self._chosen or not np.isfinite(outputs := self._task.outputs(sums)).all():
            return values  # a network that has diverged is not the metric's fault
        labels = self._task.labels(split)
        assert labels is not None
        for chosen in self._chosen:
            try:
                found = chosen.measure(labels.values, outputs)
            except InputError as error:
                if not is_training:
                    raise
                if needed in chosen.names:
                    raise InputError(
                        f"{error}\nThis metric picks the best checkpoint, so the run is saved and stops. "
                        f"Correct its copy in the run's {CODE}/ folder, and --resume."
                    ) from error
                self._warn_once(f"Training goes on, without this metric where it fails: {error}")
                continue
            for name in chosen.names:
                values[name] = found.get(name, math.nan)
                if math.isnan(values[name]):
                    self._warn_once(f"The metric {name} is not a number on the {split} split.")
        return values

    def _labels(self, split: str, given: str, config: Config, taken: list[str]) -> SplitLabels:
        if (labels := self._task.labels(split)) is None:
            cure = f"It reports {', '.join(taken)}." if config.data.kind else "Use the task's measure and metrics."
            raise InputError(
                f"The metric {given} needs one label and one row of outputs for each sample, as classification, "
                f"multi-label and regression have. The task {config.task_name} has none. {cure}"
            )
        return labels

    def _load(self, given: str, labels: SplitLabels, taken: list[str]) -> _Chosen:
        if not is_reference(given):
            if given not in CLASS_MEASURES:
                raise unknown_name("--metric", given, dict.fromkeys([*CLASS_MEASURES, *taken, "FILE.py:NAME"]))
            if labels.kind != "classes":
                raise InputError(
                    f"The metric {given} scores classes, and this run's labels are {labels.kind}. "
                    "Leave it out, or give --task classification."
                )
            return _Chosen(given, CLASS_MEASURES[given], "max")
        file, name = split_reference(given)
        if (key := f"run.metrics/metric-{file.stem}-{name}") in self._task.loaded_user_code:
            raise InputError(f"Two metrics are called {Path(given).name}. Leave one out, or rename it.")
        code = self._task.loaded_user_code[key] = load_metric(given)
        metric = UsersMetric(code, labels.kind)
        return _Chosen(given, metric, metric.direction)

    def _try_out(self, chosen: _Chosen, splits: list[SplitLabels], taken: Collection[str]) -> None:
        """Learn its names, and whether it rises or falls as the answers get better."""
        results = list(_trial(chosen.measure, splits[0]))
        for labels in splits[1:]:
            next(_trial(chosen.measure, labels))
        chosen.names = list(results[0])
        for name in chosen.names:
            if name in taken:
                raise InputError(
                    f"The metric {chosen.given} is called '{name}', which the run reports already. Rename it."
                )
            values = [result[name] for result in results if not math.isnan(result.get(name, math.nan))]
            if chosen.direction:
                self.directions[name] = chosen.direction
            elif values and not math.isclose(better := values[0], worse := values[-1], rel_tol=1e-4, abs_tol=1e-6):
                self.directions[name] = "max" if better > worse else "min"
                self._evidence[name] = (
                    f"The {'highest' if better > worse else 'lowest'} {name} counts as the best, "
                    f"as it went from {worse:.4g} to {better:.4g} when made-up answers got better."
                )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def _trial(measure: Measure, labels: SplitLabels) -> Iterator[Mapping[str, float]]:
    """Its results, from the best answers to the worst. A sound metric may fail on some, such as with no mistake."""
    failure, has_worked = None, False
    for outputs in labels.made_up_outputs():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # they would be about answers that nobody gave
                result = measure(labels.values, outputs)
        except InputError as error:
            failure = failure or error
        else:
            has_worked = True
            yield result
    if not has_worked:
        raise InputError(
            f"{failure}\nIt was tried on labels of shape {labels.values.shape} and made-up "
            f"{'values' if labels.kind == 'amounts' else 'logits'} of shape {outputs.shape}."
        ) from failure
