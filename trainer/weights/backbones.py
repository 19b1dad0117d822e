"""--pretrained for a network that is built on a classifier: the classifier's weights, or those of a whole network."""

import logging
from collections.abc import Collection, Mapping

from data.labels import abridged, first_of_many
from trainer.base.errors import InputError
from trainer.base.mx import Block
from trainer.config import Config
from trainer.weights.matching import Match, match_weights
from trainer.weights.published import OWN_WEIGHTS, short_name, weights_file
from trainer.weights.readers import Arrays, read_weights

log = logging.getLogger(__name__)

_CLASSIFIER_HEADS = ("fc.", "output.")
_OTHER_NETWORK = "Give the --network and network.args that it was trained with, or load what fits with --init-from."


def whole_or_backbone_weights(
    network: Block, config: Config, classifier: str | None, backbone: Collection[str], scopes: Mapping[str, str]
) -> Arrays:
    """`backbone` names the parameters that come from `classifier`, whose `scopes` may have other names here."""
    name, source = config.network.name or "", config.network.pretrained
    if source == OWN_WEIGHTS and not classifier:
        raise InputError(f"The network {name} has no published backbone. Leave out --pretrained, or give it a file.")
    weights = read_weights(weights_file(classifier or name, source))
    whole = match_weights(network, weights, {} if config.network.init_from else config.network.name_map, [])
    if whole.arrays.keys() - backbone:
        whole.tell_of_guesses(weights.path)
        return _whole(whole, backbone, config, str(weights.path))
    if config.mode.tests:
        raise InputError(f"{weights.path} holds no whole {name} to test. Give --pretrained the network's own .params.")

    present = {
        old: new for old, new in scopes.items() if any(f"{key}.".startswith(f"{old}.") for key in weights.arrays)
    }
    match = match_weights(network, weights, present, []) if present else whole
    problems = [problem for parameter, problem in match.problems.items() if parameter in backbone]
    # A deeper ResNet's file has every name of a shallower one.
    problems += [f"{key} is not in the network" for key in match.unused if not key.startswith(_CLASSIFIER_HEADS)]
    if problems:
        wanted = f"a {classifier}, or of a whole {name}" if classifier else f"a whole {name}"
        raise InputError(
            f"{weights.path} does not fit {name}: {first_of_many(problems)}. "
            f"Give the weights of {wanted}, or load what fits with --init-from."
        )
    match.tell_of_guesses(weights.path)
    log.info("Loaded the backbone from %s", short_name(weights.path))
    return match.arrays


def _whole(match: Match, backbone: Collection[str], config: Config, path: str) -> Arrays:
    """Only the layers that score the classes may have another shape, and only for training."""
    is_other_network = len(match.problems) > len(match.misfits) or len(match.misfits) > len(match.arrays)
    is_other_network |= any(name in backbone for name in match.misfits)
    if is_other_network or (match.misfits and config.mode.tests):
        cure = _OTHER_NETWORK if is_other_network else "Name all of its classes, in its order, with --classes FILE."
        raise InputError(
            f"{path} does not fit {config.network.name}: {first_of_many(list(match.problems.values()))}. {cure}"
        )
    if match.unused:
        log.warning("Not used from %s: %s", path, abridged(match.unused))
    log.info("Loaded %s%s", path, f", but for the new {abridged(list(match.misfits))}" if match.misfits else ", whole")
    return match.arrays
