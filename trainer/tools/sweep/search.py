"""The questions for Optuna. Each study is built anew from the trials' files, so Optuna keeps no state to lose."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from trainer.base.imports import import_extra
from trainer.tools.sweep.folder import Sweep, Trial
from trainer.tools.sweep.space import Choices, Range, Settings, Space

optuna = import_extra("optuna", "sweep")
optuna.logging.set_verbosity(optuna.logging.WARNING)
_State = optuna.trial.TrialState

RANDOM_TRIALS = 6  # before TPE has enough to go by
FINISHED_BEFORE_PRUNING = 4
PERCENT_BEFORE_PRUNING = 30
TRIALS_FOR_IMPORTANCE = 8
_ATTEMPTS = 10


def suggest(sweep: Sweep, trials: Sequence[Trial], number: int) -> Settings | None:
    """Settings that no trial has had, or None if there are none. They follow from the seed and the trials so far."""
    random = np.random.default_rng([sweep.fixed.get("seed", 0), number])
    tried, past = [trial.settings for trial in trials], [_for_sampler(sweep, trial) for trial in trials]
    for _ in range(_ATTEMPTS):
        seed = int(random.integers(2**32))
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, constant_liar=True)
        params = _study(past, sampler=sampler).ask(_distributions(sweep.space)).params
        if (settings := _settings(sweep.space, params)) not in tried:
            return settings
    # TPE keeps coming back to what was good, and training that again would give the same bits.
    values = [list(each.values or _drawn(each, random)) for each in sweep.space.values()]
    shuffled = ([each[index] for index in random.permutation(len(each))] for each in values)
    candidates = (dict(zip(sweep.space, each, strict=True)) for each in itertools.product(*shuffled))
    return next((settings for settings in candidates if settings not in tried), None)


def is_hopeless(sweep: Sweep, trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether its best so far is worse than the median of the finished trials' best, as far into their length."""
    if not trial.curve or (now := trial.curve[-1].percent) >= 100:
        return False

    def so_far(each: Trial) -> dict[int, float]:
        costs = [sweep.cost(score.value) for score in each.curve if score.percent <= now]
        return {now: min(costs)} if costs else {}

    finished = [costs for each in trials if each.status == "finished" and (costs := so_far(each))]
    pruner = optuna.pruners.MedianPruner(FINISHED_BEFORE_PRUNING, PERCENT_BEFORE_PRUNING)
    study = _study(optuna.trial.create_trial(value=costs[now], intermediate_values=costs) for costs in finished)
    return pruner.prune(study, optuna.trial.create_trial(state=_State.RUNNING, intermediate_values=so_far(trial)))


def importances(space: Space, ranked: Sequence[Trial]) -> dict[str, float]:
    """How much each setting sets the best quarter of the trials apart. Ranks let pruned and diverged ones count."""
    if len(ranked) < TRIALS_FOR_IMPORTANCE or len(space) < 2:
        return {}
    study = _study(_frozen(space, trial, value=rank) for rank, trial in enumerate(ranked))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in shares.items() if math.isfinite(share)}


def _study(trials: Iterable[Any], **options: Any) -> Any:
    study = optuna.create_study(direction="minimize", **options)
    study.add_trials(trials)
    return study


def _for_sampler(sweep: Sweep, trial: Trial) -> Any:
    if not trial.has_ended:
        return _frozen(sweep.space, trial, state=_State.RUNNING)  # TPE steers other workers away from it
    if trial.value is None:
        return _frozen(sweep.space, trial, state=_State.PRUNED)  # TPE would ignore a failure, but ranks this last
    if trial.status == "pruned":
        reached = {trial.curve[-1].percent: sweep.cost(trial.value)}
        return _frozen(sweep.space, trial, state=_State.PRUNED, intermediate_values=reached)
    return _frozen(sweep.space, trial, value=sweep.cost(trial.value))


def _frozen(space: Space, trial: Trial, **outcome: Any) -> Any:
    params = {
        name: values.values.index(trial.settings[name]) if isinstance(values, Choices) else trial.settings[name]
        for name, values in space.items()
    }
    return optuna.trial.create_trial(params=params, distributions=_distributions(space), **outcome)


def _settings(space: Space, params: dict[str, Any]) -> Settings:
    return {
        name: values.values[params[name]] if isinstance(values, Choices) else values.rounded(params[name])
        for name, values in space.items()
    }


def _drawn(span: Any, random: np.random.Generator) -> list[float]:
    return [span.rounded(value) for value in random.uniform(span.low, span.high, _ATTEMPTS).tolist()]


def _distributions(space: Space) -> dict[str, Any]:
    return {name: _distribution(values) for name, values in space.items()}


def _distribution(values: Choices | Range) -> Any:
    if isinstance(values, Choices):  # by their places, since a choice may be a list or a mapping
        return optuna.distributions.CategoricalDistribution(range(len(values.values)))
    if values.is_whole:
        return optuna.distributions.IntDistribution(values.low, values.high, values.log, values.step or 1)
    return optuna.distributions.FloatDistribution(values.low, values.high, values.log, values.step)
