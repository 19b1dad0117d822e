"""Matching a file's arrays to a network's parameters, and saying what does not fit."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from data.labels import abridged, first_of_many
from networks.inspection import Call
from networks.structure import blocks, first_names, parameters
from trainer.base.errors import InputError
from trainer.base.internals import name_hint
from trainer.base.mx import Block, mx
from trainer.weights.gluon_names import Pairing, fits, pair_names
from trainer.weights.name_map import LEFT_OUT, NameMap, dotted
from trainer.weights.readers import Arrays, Weights
from trainer.weights.tensorflow.data_flow import DataFlow
from trainer.weights.tensorflow.layouts import from_tensorflow
from trainer.weights.tensorflow.naming import place_variables

log = logging.getLogger(__name__)

_KINDS = ("weight", "bias", "gamma", "beta", "running_mean", "running_var", "moving_mean", "moving_var")
_LARGEST = float(np.finfo(np.float32).max)


@dataclass
class Match:
    arrays: Arrays = field(default_factory=dict)
    """Those that fit, by the parameter's structural name."""
    misfits: Arrays = field(default_factory=dict)
    """Those that have a parameter's name, but another shape."""
    unused: list[str] = field(default_factory=list)
    """The file's names that no parameter has."""
    problems: dict[str, str] = field(default_factory=dict)
    """For each parameter that gets no array, the reason."""
    places: dict[str, str] = field(default_factory=dict)
    """For the variables of a TensorFlow checkpoint, the names under which `from_tensorflow` took them."""
    pairing: Pairing = field(default_factory=Pairing)

    def tell_of_guesses(self, path: Path) -> None:
        if renumbered := self.pairing.renumbered:
            log.info("%s counts its layers otherwise. In their order, it gives %s.", path, abridged(renumbered))
        if uneven := self.pairing.uneven:
            log.warning(
                "%s has %s. They are matched by their counters; if a layer came or went in between, give "
                "network.name_map.",
                *(path, first_of_many(uneven)),
            )


def match_names(network: Block, arrays: Mapping[str, np.ndarray], any_size: bool = False) -> Match:
    """The one check of what fits. `arrays` go by structural names. A size that Gluon has left open fits any."""
    named, names, match = parameters(network), first_names(network), Match()
    for name, array in arrays.items():
        if name not in names:
            match.unused.append(name)
        elif any_size or fits(array.shape, named[names[name]].shape):
            match.arrays[names[name]] = array
        else:
            match.misfits[names[name]] = array
    for name, parameter in named.items():
        if name in match.misfits:
            match.problems[name] = f"{name} is {match.misfits[name].shape} there, but {parameter.shape} here"
        elif name not in match.arrays:
            match.problems[name] = f"{name} is missing"
    return match


def checkpoint_arrays(network: Block, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """A checkpoint's weights, which must cover the network exactly."""
    match = match_names(network, arrays, any_size=getattr(network, "sized_by_fitting", False))  # as a forest is
    if problems := [*(f"{name} is not in the network" for name in match.unused), *match.problems.values()]:
        raise InputError(f"The checkpoint does not fit this network: {'; '.join(problems[:10])}.")
    return match.arrays


def match_weights(
    network: Block,
    weights: Weights,
    name_map: Mapping[str, str],
    calls: Sequence[Call],
    forward: Callable[[], object] = lambda: None,
) -> Match:
    """Match weights from anywhere. Only TensorFlow's need the network's `calls`, and a way to run it `forward`.

    Without that, the order of the layers is no evidence, and those of equal shape are a question.
    """
    renames, unplaced = NameMap(_by_layer(name_map, weights.arrays), weights.arrays, weights.path), []
    arrays = {name: array for name, array in weights.arrays.items() if not renames.leaves_out(name)}
    if weights.variables:
        places = place_variables(weights.path, arrays, network, renames, DataFlow(network, forward))
        unplaced = [name for name in arrays if name not in places]
        arrays = {place: arrays[name] for name, place in places.items()}
    else:
        places = {}
        if name_map or weights.from_tensorflow:
            arrays = {renames.renamed(name): array for name, array in arrays.items()}
    if weights.from_tensorflow:
        arrays = from_tensorflow(arrays, network, calls)
    pairing = Pairing()
    if not weights.variables:
        settled = {renames.renamed(name) for name in weights.arrays if renames.entry_for(name)}
        arrays, pairing = by_structural_name(arrays, network, settled & parameters(network).keys())
    if pairing.doubts:
        name, reason = next(iter(pairing.doubts.items()))
        raise InputError(
            f"{weights.path} does not show which layer {name} belongs to: {reason}. Say so with "
            f"--set 'network.name_map={{{name.rpartition('_')[0]}: LAYER}}', where LAYER is a name that --summary "
            f'shows, or "{LEFT_OUT}" to leave it out.'
        )
    match = match_names(network, arrays)
    check_finite(match.arrays, weights.path)
    return replace(match, unused=[*unplaced, *match.unused], places=places, pairing=pairing)


def check_finite(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """A float64 must stay finite as a float32."""
    for name, array in arrays.items():
        if array.dtype.kind not in "fiu" or not float(np.abs(array).max(initial=0)) <= _LARGEST:
            raise InputError(f"{name} in {path} holds values that are not finite numbers.")


def by_structural_name(
    arrays: Mapping[str, np.ndarray], network: Block, settled: Collection[str] = ()
) -> tuple[Arrays, Pairing]:
    """`arrays` under the network's names, whichever way the file spells them. The others keep theirs.

    `settled` are keys that the user has placed. The pairing says what went by Gluon's counters.
    """
    named, pairing = parameters(network), Pairing()
    spellings = [{key: _from_pytorch(key, arrays) for key in arrays}, {key: dotted(key) for key in arrays}]
    places = max(spellings, key=lambda spelling: len(named.keys() & set(spelling.values())))
    found = {name for name in places.values() if name in named and name not in settled}
    free = {parameter.name: name for name, parameter in named.items() if name not in settled}
    if isinstance(network, mx.gluon.SymbolBlock) and free.keys() <= arrays.keys():  # the graph's own file
        places |= free
    # A graph's structural names are generated ones too, so that there an equal name proves nothing.
    elif len(found) < len(free) and all(named[name].name.endswith(name) for name in found):
        theirs = {key: array.shape for key, array in arrays.items() if key not in settled}
        ours = {generated: named[name].shape for generated, name in free.items()}
        by_counters = pair_names(theirs, ours, {name_hint(block) for _, block in blocks(network)})
        if len(by_counters.names) + len(by_counters.doubts) >= len(found):
            pairing = by_counters
            places = {key: f"{key} (of no layer here)" if name in found else key for key, name in places.items()}
            places |= {key: free[generated] for key, generated in pairing.names.items()}
    return {places[key]: array for key, array in arrays.items() if not key.endswith("num_batches_tracked")}, pairing


def _by_layer(name_map: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """`name_map`, with an entry for a layer such as `dense3` spelled out for `dense3_weight` and `dense3_bias`."""
    spelled_out: dict[str, str] = {}
    for theirs, ours in name_map.items():
        own = {f"{theirs}_{kind}": kind.replace("moving", "running") for kind in _KINDS if f"{theirs}_{kind}" in names}
        spelled_out |= {name: ours if ours == LEFT_OUT else f"{ours}.{kind}" for name, kind in own.items()} or {
            theirs: ours
        }
    return spelled_out


def _from_pytorch(key: str, arrays: Mapping[str, np.ndarray]) -> str:
    scope, _, name = key.rpartition(".")
    if f"{scope}.running_mean" in arrays:
        return f"{scope}.{ {'weight': 'gamma', 'bias': 'beta'}.get(name, name) }"
    return key
