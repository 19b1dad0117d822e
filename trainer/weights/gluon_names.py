"""Pairing the names that Gluon and Module generate, such as `resnetv10_stage1_conv0_weight`.

Their counters number the layers of a kind in the order of their making. Where the count starts depends on what else
the process had made, so `dense1` in a file need not be the `dense1` of this network.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Shape = tuple[int, ...]

_ALWAYS_COUNTED = {"conv", "dense", "batchnorm", "convolution", "fullyconnected"}
_MODULES_WORDS = {
    "convolution": "conv",
    "fullyconnected": "dense",
    "fc": "dense",
    "bn": "batchnorm",
    "moving": "running",
}


class _Name(NamedTuple):
    whole: str
    words: list[str]
    """Those that have not been paired yet."""
    shape: Shape

    @property
    def scope(self) -> str:
        """The name up to and including the next word."""
        return self.whole.rsplit("_", len(self.words) - 1)[0]


_Scopes = dict[int, list[_Name]]
"""Those of one kind, by counter, in the order in which they were stored."""


@dataclass
class Pairing:
    names: dict[str, str] = field(default_factory=dict)
    """For names in the file, the network's."""
    renumbered: list[str] = field(default_factory=list)
    """The layers that were paired although their counters differ."""
    uneven: list[str] = field(default_factory=list)
    """The kinds of layer of which the file has more or fewer, and that went by their counters."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For names in the file that might belong to several layers, the reason."""

    def add(self, other: "Pairing") -> None:
        self.names |= other.names
        self.renumbered += other.renumbered
        self.uneven += other.uneven
        self.doubts |= other.doubts


def pair_names(theirs: Mapping[str, Shape], ours: Mapping[str, Shape], counted: Collection[str]) -> Pairing:
    """Both are in their stored order. `counted` are the words to which Gluon adds a counter in this network."""
    kinds = _ALWAYS_COUNTED | {_kind_and_counter(word.rpartition("_")[2])[0] for word in counted}

    def merit(pairing: Pairing) -> tuple[int, int]:
        return _fitting(pairing, theirs, ours) + len(pairing.doubts), len(pairing.names) - len(pairing.doubts)

    # Either side may have a prefix that the other lacks, or spells otherwise.
    readings = itertools.product(_without_prefixes(theirs), _without_prefixes(ours))
    best = max((_Pairer(kinds, theirs, ours).pair(*reading) for reading in readings), key=merit)
    best.add(_replaced_layer(best, theirs, ours))
    return best


def fits(shape: Shape, declared: Shape | None) -> bool:
    """A size that Gluon has left open fits any."""
    if not declared:
        return True
    return len(shape) == len(declared) and all(size in (0, -1, own) for own, size in zip(shape, declared, strict=True))


@dataclass(frozen=True)
class _Pairer:
    counted: set[str]
    their_shapes: Mapping[str, Shape]
    our_shapes: Mapping[str, Shape]

    def pair(self, theirs: list[_Name], ours: list[_Name]) -> Pairing:
        """Word by word, from the front."""
        ends = ([name.whole for name in names if not name.words] for names in (theirs, ours))
        pairing, our_kinds = Pairing(dict(zip(*ends, strict=False))), _by_kind(ours)
        their_kinds = _by_kind(theirs)
        for word, scopes in their_kinds.items():
            synonym = _MODULES_WORDS.get(word, "")
            kind = synonym if word not in our_kinds and synonym and synonym not in their_kinds else word
            if kind in our_kinds:
                pairing.add(self._pair_kind(kind, scopes, our_kinds[kind]))
        return pairing

    def _pair_kind(self, kind: str, theirs: _Scopes, ours: _Scopes) -> Pairing:
        same_counters = {counter: counter for counter in theirs if counter in ours}
        if kind not in self.counted or theirs.keys() == ours.keys():
            return self._follow(same_counters, theirs, ours)
        if len(theirs) == len(ours):
            # The two orders differ where a layer was replaced, and in files that Python 2 wrote.
            orders = dict(zip(sorted(theirs), sorted(ours), strict=True)), dict(zip(theirs, ours, strict=True))
            by_counter, as_stored = (self._follow(order, theirs, ours) for order in orders)
            lead = self._fitting(by_counter) - self._fitting(as_stored)
            if lead or orders[0] == orders[1]:
                return by_counter if lead >= 0 else as_stored
            return self._doubted(theirs, ours, f"its {_listed(theirs)} are not stored in the order of their counters")
        counts = f"{_listed(theirs)} where the network has {_listed(ours)}"
        is_unscoped = all("_" not in names[0].scope for names in ours.values())
        shift = min(ours) if is_unscoped and min(theirs) == 0 else 0  # what this process had made before
        if min(theirs) + shift != min(ours) or (shift and ours.keys() <= theirs.keys()):
            return self._doubted(theirs, ours, f"it has {counts}")
        pairing = self._follow({own: own + shift for own in theirs if own + shift in ours}, theirs, ours)
        pairing.uneven.append(counts)
        return pairing

    def _follow(self, counters: Mapping[int, int], theirs: _Scopes, ours: _Scopes) -> Pairing:
        pairing = Pairing()
        for their, our in counters.items():
            pairing.add(self.pair(_advanced(theirs[their]), _advanced(ours[our])))
            if their != our and len(ours) > 1:
                pairing.renumbered.append(f"{theirs[their][0].scope} as {ours[our][0].scope}")
        return pairing

    def _doubted(self, theirs: _Scopes, ours: _Scopes, reason: str) -> Pairing:
        """An array that would fit none of these layers raises no question."""
        places = [name for names in ours.values() for name in names]
        names = [name for names in theirs.values() for name in names]
        fitting = (name for name in names if any(fits(name.shape, place.shape) for place in places))
        return Pairing(doubts={name.whole: reason for name in fitting})

    def _fitting(self, pairing: Pairing) -> int:
        return _fitting(pairing, self.their_shapes, self.our_shapes)


def _fitting(pairing: Pairing, theirs: Mapping[str, Shape], ours: Mapping[str, Shape]) -> int:
    return sum(fits(theirs[their], ours[our]) for their, our in pairing.names.items())


def _replaced_layer(pairing: Pairing, theirs: Collection[str], ours: Collection[str]) -> Pairing:
    """A head that was put in outside the network's `name_scope` lacks the prefix that all the other layers have."""
    left = set(theirs) - pairing.names.keys(), set(ours) - set(pairing.names.values())
    layers = [{name.rpartition("_")[0] for name in names} for names in left]
    if not pairing.names or pairing.doubts or list(map(len, layers)) != [1, 1]:
        return Pairing()
    (their,), (our,) = layers
    if not all(re.search(r"(^|_)dense\d+$", layer) for layer in (their, our)):
        return Pairing()
    names = {name: our + name.removeprefix(their) for name in left[0]}
    return Pairing({name: place for name, place in names.items() if place in left[1]}, [f"{their} as {our}"])


def _without_prefixes(shapes: Mapping[str, Shape]) -> list[list[_Name]]:
    """The names as they are, then without their first word if they share it, and so on."""
    columns = zip(*(name.split("_")[:-1] for name in shapes), strict=False)
    shared = list(itertools.takewhile(lambda words: len(set(words)) == 1, columns))
    return [
        [_Name(name, name.split("_")[start:], shape) for name, shape in shapes.items()]
        for start in range(len(shared) + 1)
    ]


def _by_kind(names: list[_Name]) -> dict[str, _Scopes]:
    kinds: dict[str, _Scopes] = defaultdict(dict)
    for name in names:
        if name.words:
            kind, counter = _kind_and_counter(name.words[0])
            kinds[kind].setdefault(counter, []).append(name)
    return kinds


def _kind_and_counter(word: str) -> tuple[str, int]:
    """A word with no counter gets -1. In `conv01`, the zero belongs to the kind."""
    match = re.search(r"(0|[1-9][0-9]*)$", word)
    return (word[: match.start()], int(match[0])) if match else (word, -1)


def _advanced(names: list[_Name]) -> list[_Name]:
    return [name._replace(words=name.words[1:]) for name in names]


def _listed(scopes: _Scopes) -> str:
    names = [names[0].scope for names in scopes.values()]
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
