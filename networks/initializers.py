"""TensorFlow's initialisers and two of MXNet's, drawn with NumPy so that they are the same on every device."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from trainer.base.errors import unknown_name
from trainer.base.settings import build, setting

Shape = tuple[int, ...]
Fans = tuple[int, int]
Initializer = Callable[[np.random.Generator, Shape, Fans], np.ndarray]

_TRUNCATED_STDDEV = 0.87962566103423978  # of a standard normal that is cut at ±2


def _truncated(random: np.random.Generator, shape: Shape) -> np.ndarray:
    values = random.standard_normal(shape, np.float32)
    while count := np.count_nonzero(outside := np.abs(values) > 2):
        values[outside] = random.standard_normal(count, np.float32)
    return values


@dataclass(frozen=True)
class VarianceScaling:
    scale: float = setting(1.0, above=0)
    mode: Literal["fan_in", "fan_out", "fan_avg"] = "fan_in"
    distribution: Literal["truncated_normal", "untruncated_normal", "uniform"] = "truncated_normal"

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        fan = {"fan_in": fans[0], "fan_out": fans[1], "fan_avg": sum(fans) / 2}[self.mode]
        stddev = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            return (2 * random.random(shape, np.float32) - 1) * (math.sqrt(3) * stddev)
        if self.distribution == "truncated_normal":
            return _truncated(random, shape) * (stddev / _TRUNCATED_STDDEV)
        return random.standard_normal(shape, np.float32) * stddev


@dataclass(frozen=True)
class Xavier:
    """MXNet's. Its fans come from the shape alone, so a depthwise kernel's differ from TensorFlow's."""

    rnd_type: Literal["uniform", "gaussian"] = "uniform"
    factor_type: Literal["avg", "in", "out"] = "avg"
    magnitude: float = setting(3.0, above=0)

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        if len(shape) > 1:
            fans = math.prod(shape[1:]), shape[0] * math.prod(shape[2:])
        scale = math.sqrt(self.magnitude / {"in": fans[0], "out": fans[1], "avg": sum(fans) / 2}[self.factor_type])
        if self.rnd_type == "uniform":
            return (2 * random.random(shape, np.float32) - 1) * scale
        return random.standard_normal(shape, np.float32) * scale


@dataclass(frozen=True)
class MSRAPrelu:
    factor_type: Literal["avg", "in", "out"] = "avg"
    slope: float = 0.25

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        return Xavier("gaussian", self.factor_type, 2 / (1 + self.slope**2))(random, shape, fans)


@dataclass(frozen=True)
class RandomUniform:
    minval: float
    maxval: float

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        return self.minval + (self.maxval - self.minval) * random.random(shape, np.float32)


@dataclass(frozen=True)
class RandomNormal:
    mean: float = 0.0
    stddev: float = setting(1.0, above=0)

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        return self.mean + self.stddev * random.standard_normal(shape, np.float32)


@dataclass(frozen=True)
class TruncatedNormal(RandomNormal):
    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        return self.mean + self.stddev * _truncated(random, shape)


@dataclass(frozen=True)
class Orthogonal:
    gain: float = 1.0

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r))  # makes the draw uniform over orthogonal matrices
        return self.gain * (q if rows >= columns else q.T).reshape(shape)


@dataclass(frozen=True)
class Constant:
    value: float = 0.0

    def __call__(self, random: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
        return np.full(shape, self.value, np.float32)


def _scaling(scale: float, mode: str, distribution: str) -> tuple[type, dict[str, Any]]:
    return VarianceScaling, {"scale": scale, "mode": mode, "distribution": distribution}


INITIALIZERS: dict[str, tuple[type, dict[str, Any]]] = {
    "glorot_uniform": _scaling(1, "fan_avg", "uniform"),
    "glorot_normal": _scaling(1, "fan_avg", "truncated_normal"),
    "xavier": _scaling(1, "fan_avg", "uniform"),
    "he_uniform": _scaling(2, "fan_in", "uniform"),
    "he_normal": _scaling(2, "fan_in", "truncated_normal"),
    "lecun_uniform": _scaling(1, "fan_in", "uniform"),
    "lecun_normal": _scaling(1, "fan_in", "truncated_normal"),
    "variance_scaling": (VarianceScaling, {}),
    "random_uniform": (RandomUniform, {}),
    "random_normal": (RandomNormal, {}),
    "truncated_normal": (TruncatedNormal, {}),
    "orthogonal": (Orthogonal, {}),
    "constant": (Constant, {}),
    "zeros": (Constant, {"value": 0.0}),
    "ones": (Constant, {"value": 1.0}),
    "mxnet.xavier": (Xavier, {}),
    "mxnet.msra_prelu": (MSRAPrelu, {}),
}


def build_initializer(name: str, arguments: Mapping[str, Any]) -> Initializer:
    if name not in INITIALIZERS:
        raise unknown_name("initializer", name, INITIALIZERS)
    kind, preset = INITIALIZERS[name]
    return build(kind, preset | dict(arguments), f"network.initializer_args ({name})")
