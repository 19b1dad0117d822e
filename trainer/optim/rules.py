"""Update rules, with TensorFlow's argument names, defaults and slot names."""

import math
from abc import ABC
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from trainer.base.settings import setting
from trainer.optim import formulas

Slots = dict[str, np.ndarray]


class Rule(ABC):  # noqa: B024 (its defaults are plain gradient descent)
    formula: ClassVar[Any] = staticmethod(formulas.descent)
    default_lr: ClassVar[float] = 0.01
    lazy: ClassVar[bool] = True
    """Whether rows missing from a sparse gradient keep their weights and slots."""

    def initial_slots(self) -> dict[str, float]:
        """The first value of each slot, in the order in which `formula` takes them."""
        return {}

    def constants(self, count: int) -> tuple[float, ...]:
        """The constants that `formula` takes. `count` is 1 at the first update."""
        return ()

    @property
    def adds_decay(self) -> bool:
        """Whether `formula` adds the L2 decay, in place of a stage. The coefficient then follows its constants."""
        return self.formula in formulas.ON_WEIGHTS


@dataclass(frozen=True)
class GradientDescent(Rule):
    """Plain gradient descent"""


@dataclass(frozen=True)
class Momentum(Rule):
    """Momentum, with the rate outside the buffer"""

    formula = staticmethod(formulas.momentum)
    momentum: float = setting(0.9, least=0, below=1)
    use_nesterov: bool = False

    def initial_slots(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def constants(self, count: int) -> tuple[float, ...]:
        return self.momentum, self.use_nesterov


@dataclass(frozen=True)
class Nesterov(Momentum):
    """Nesterov's momentum"""

    use_nesterov: bool = True


@dataclass(frozen=True)
class Adam(Rule):
    """Adam, with epsilon added after the root and before bias correction"""

    formula = staticmethod(formulas.adam)
    default_lr = 0.001
    lazy = False
    beta1: float = setting(0.9, least=0, below=1)
    beta2: float = setting(0.999, least=0, below=1)
    epsilon: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"m": 0.0, "v": 0.0}

    def powers(self, count: int) -> tuple[float, float]:
        return self.beta1**count, self.beta2**count

    def constants(self, count: int) -> tuple[float, ...]:
        beta1_power, beta2_power = self.powers(count)
        return 1 - self.beta1, 1 - self.beta2, self.epsilon, math.sqrt(1 - beta2_power) / (1 - beta1_power)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam that insists on --decoupled-decay"""


@dataclass(frozen=True)
class Adagrad(Rule):
    """Adagrad"""

    formula = staticmethod(formulas.adagrad)
    initial_accumulator_value: float = setting(0.1, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value}

    def constants(self, count: int) -> tuple[float, ...]:
        return (0,)


@dataclass(frozen=True)
class Adadelta(Rule):
    """Adadelta, scaled by the rate"""

    formula = staticmethod(formulas.adadelta)
    default_lr = 0.001
    rho: float = setting(0.95, least=0, below=1)
    epsilon: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"accum": 0.0, "accum_update": 0.0}

    def constants(self, count: int) -> tuple[float, ...]:
        return 1 - self.rho, self.epsilon


@dataclass(frozen=True)
class RMSProp(Rule):
    """RMSProp, whose mean square starts at 1"""

    formula = staticmethod(formulas.rmsprop)
    default_lr = 0.001
    decay: float = setting(0.9, least=0, below=1)
    momentum: float = setting(0.0, least=0, below=1)
    epsilon: float = setting(1e-10, above=0)
    centered: bool = False

    def initial_slots(self) -> dict[str, float]:
        return {"rms": 1.0, "momentum": 0.0} | ({"mg": 0.0} if self.centered else {})

    def constants(self, count: int) -> tuple[float, ...]:
        return 1 - self.decay, self.momentum, self.epsilon, self.centered


@dataclass(frozen=True)
class CaffeSGD(Rule):
    """Caffe's momentum, with the rate inside the buffer"""

    formula = staticmethod(formulas.caffe_momentum)
    lazy = False
    momentum: float = setting(0.0, least=0, below=1)

    def initial_slots(self) -> dict[str, float]:
        return {"history": 0.0}

    def constants(self, count: int) -> tuple[float, ...]:
        return self.momentum, False


@dataclass(frozen=True)
class CaffeNesterov(CaffeSGD):
    """Caffe's Nesterov momentum"""

    def constants(self, count: int) -> tuple[float, ...]:
        return self.momentum, True


@dataclass(frozen=True)
class CaffeAdagrad(Rule):
    """Caffe's Adagrad: it starts at 0, and adds delta after the root"""

    formula: ClassVar[Any] = staticmethod(formulas.adagrad)
    delta: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"history": 0.0}

    def constants(self, count: int) -> tuple[float, ...]:
        return (self.delta,)


@dataclass(frozen=True)
class CaffeRMSProp(CaffeAdagrad):
    """Caffe's RMSProp: it starts at 0, and adds delta after the root"""

    formula = staticmethod(formulas.caffe_rmsprop)
    lazy = False
    rms_decay: float = setting(0.99, least=0, below=1)

    def constants(self, count: int) -> tuple[float, ...]:
        return 1 - self.rms_decay, self.delta


@dataclass(frozen=True)
class NAG(Rule):
    """MXNet's Nesterov momentum, with the rate inside the buffer"""

    formula = staticmethod(formulas.nag)
    lazy = False
    momentum: float = setting(0.0, least=0, below=1)

    def initial_slots(self) -> dict[str, float]:
        return {"history": 0.0}

    def constants(self, count: int) -> tuple[float, ...]:
        kept = float(np.float32(self.momentum))  # MXNet rounds it before it adds 1
        return kept, kept + 1


RULES: dict[str, type[Rule]] = {
    "sgd": GradientDescent,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adam": Adam,
    "adamw": AdamW,
    "adagrad": Adagrad,
    "adadelta": Adadelta,
    "rmsprop": RMSProp,
    "nag": NAG,
    "caffe.sgd": CaffeSGD,
    "caffe.nesterov": CaffeNesterov,
    "caffe.adagrad": CaffeAdagrad,
    "caffe.rmsprop": CaffeRMSProp,
}
