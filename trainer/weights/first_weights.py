"""The two ways to start from other weights. --init-from takes whatever fits; --pretrained needs all but the head."""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from data.labels import abridged, first_of_many
from networks.catalog import is_symbol_file
from networks.heads import head_names
from networks.inspection import Call, Inspector
from networks.models.zoo import AUXILIARY_HEADS
from networks.structure import parameters
from networks.zoo_names import ZOO
from trainer.base.errors import InputError
from trainer.base.mx import Block, mx
from trainer.config import Config
from trainer.weights.matching import match_weights
from trainer.weights.published import OWN_WEIGHTS, short_name
from trainer.weights.readers import Arrays, Weights, read_weights

log = logging.getLogger(__name__)

_NEW_HEAD_SCALE = 0.1  # the large errors of a random head would damage the backbone's features


def init_from_weights(network: Block, config: Config, calls: Sequence[Call], forward: Callable[[], object]) -> Arrays:
    """The arrays that fit. The log names, on both sides, what does not."""
    if not config.network.init_from:
        return {}
    weights, names = _chosen(read_weights(Path(config.network.init_from)), config), list(parameters(network))
    match = match_weights(network, weights, config.network.name_map, calls, forward)
    if not match.arrays:
        raise InputError(
            f"--init-from: nothing in {weights.path} fits the network. It holds {abridged(list(weights.arrays))}; "
            f"the network has {abridged(names)}. network.name_map maps one to the other."
        )
    match.tell_of_guesses(weights.path)
    log.info("Restored %d of %d parameters from %s", len(match.arrays), len(names), weights.path)
    misfits = [match.problems[name] for name in match.misfits]
    for title, items in ("Not restored", match.problems), ("Shapes differ", misfits), ("Not used", match.unused):
        if items:
            log.warning("%s: %s", title, ", ".join(items))
    return match.arrays


def pretrained_weights(
    network: Block, config: Config, path: Path, num_outputs: int, input_shape: tuple[int, ...]
) -> Arrays:
    """Every parameter's first value. The head is kept for a test, or in a graph whose number of classes stays."""
    name, named, head = config.network.name or "", parameters(network), head_names(network, num_outputs)
    weights = read_weights(path)
    inputs = mx.nd.zeros((2, *input_shape), next(iter(named.values())).list_ctx()[0])
    forward = functools.partial(network, inputs)
    calls = Inspector(network, {"inputs": inputs}, forward).calls if weights.from_tensorflow else []
    match = match_weights(network, weights, {} if config.network.init_from else config.network.name_map, calls, forward)

    problems = [problem for parameter, problem in match.problems.items() if parameter not in head]
    if config.mode.tests and all(len(array) == num_outputs for array in match.misfits.values()):
        problems = list(match.problems.values())  # the class list is not to blame
    # A deeper ResNet's file has every name of a shallower one. One of GluonCV's own files has extra arrays.
    if name in ZOO and config.network.pretrained not in (OWN_WEIGHTS, name):
        problems += [f"{key} is not in the network" for key in match.unused if not key.startswith(AUXILIARY_HEADS)]
    if problems:
        raise InputError(
            f"{weights.path} does not fit {name}: {first_of_many(problems)}. "
            "Give the --network and --image-size that it was trained with, or load what fits with --init-from."
        )
    match.tell_of_guesses(weights.path)
    if match.unused:
        log.warning("Not used from %s: %s", weights.path, abridged(match.unused))
    if config.mode.tests and match.problems:
        found = next(map(len, match.misfits.values()), 0)
        raise InputError(
            f"{weights.path} scores {found} classes, and the class list has {num_outputs}. "
            "Name all of the network's classes, in its order, with --classes FILE."
        )
    if not match.problems and (config.mode.tests or is_symbol_file(name)):
        log.info("Loaded %s, with its head", short_name(weights.path))
        return match.arrays
    log.info("Loaded %s, with a new head of size %d", short_name(weights.path), num_outputs)
    return match.arrays | {key: named[key].list_data()[0].asnumpy() * _NEW_HEAD_SCALE for key in head}


def _chosen(weights: Weights, config: Config) -> Weights:
    """A TensorFlow checkpoint may hold more than weights. Say what becomes of the rest."""
    if not (variables := weights.variables):
        return weights
    if config.mode.tests and variables.averages:
        if config.update.ema:
            log.info("Scoring the moving averages in %s", weights.path)
            return weights._replace(arrays=weights.arrays | variables.averages)
        log.info("Scoring the raw weights in %s. With --ema, its moving averages are scored.", weights.path)
    elif not config.mode.tests and (variables.slots or variables.global_step):
        log.warning(
            "--init-from takes only the weights: the optimizer and the schedule restart. --continue-from keeps them."
        )
    return weights
