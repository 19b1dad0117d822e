import math
import statistics

import pytest

from trainer.tools.sweep.folder import Score, Sweep, Trial
from trainer.tools.sweep.results import Results
from trainer.tools.sweep.search import importances, is_hopeless, suggest
from trainer.tools.sweep.space import Choices, Range

SPACE = {"lr": Range(1e-6, 1.0, log=True), "idle": Range(0.0, 1.0)}


def search(sweep, value_of):
    trials = []
    while len(trials) < sweep.trial_count and (settings := suggest(sweep, trials, len(trials))):
        trials.append(Trial(len(trials), settings, "finished", value_of(settings)))
    return trials


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_it_closes_in_on_the_best_and_finds_what_mattered(direction, sign):
    sweep = Sweep(SPACE, {}, 24, "score", direction, {})
    trials = search(sweep, lambda settings: sign * abs(math.log10(settings["lr"]) + 2))
    misses = [abs(trial.value) for trial in trials]
    assert statistics.median(misses[-10:]) < 1.5 / 2  # the median of random draws is 1.5
    shares = importances(SPACE, Results(sweep, trials).ranked)
    assert shares["lr"] > shares["idle"]


def test_no_settings_are_tried_twice():
    sweep = Sweep({"hidden": Choices([[8], [8, 8], [4]]), "layers": Range(1, 4)}, {}, 20, "loss", "min", {})
    trials = search(sweep, lambda settings: settings["layers"])
    assert len(trials) == len({repr(trial.settings) for trial in trials}) == 12


@pytest.mark.parametrize(
    ("percent", "value", "peers", "expected"),
    [(50, 0.4, 4, True), (50, 0.6, 4, False), (25, 0.0, 4, False), (100, 0.0, 4, False), (50, 0.0, 3, False)],
)
def test_a_trial_is_held_to_the_others_at_the_same_share_of_their_length(percent, value, peers, expected):
    curve = [Score(2, 20, 0.3), Score(4, 40, 0.5), Score(10, 100, 0.9)]
    finished = [Trial(number, {}, "finished", 0.9, curve) for number in range(peers)]
    trial = Trial(9, {}, curve=[Score(1000, percent, value)])
    assert is_hopeless(Sweep(SPACE, {}, 10, "accuracy", "max", {}), trial, finished) == expected
