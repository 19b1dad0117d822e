"""Update rules, with TensorFlow's argument names, defaults and slot names."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trainer.base.settings import setting

Slots = dict[str, np.ndarray]


class Rule(ABC):
    default_lr: ClassVar[float] = 0.01
    lazy: ClassVar[bool] = True
    """Whether rows missing from a sparse gradient keep their weights and slots."""

    def initial_slots(self) -> dict[str, float]:
        return {}

    @abstractmethod
    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        """Update `slots` in place and return what to subtract from the weights. `count` is 1 at first."""


def _blend(average: np.ndarray, value: np.ndarray, decay: float) -> None:
    step = value - average
    step *= 1 - decay
    average += step


@dataclass(frozen=True)
class GradientDescent(Rule):
    """Plain gradient descent"""

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        return lr * gradient


@dataclass(frozen=True)
class Momentum(Rule):
    """Momentum, with the rate outside the buffer"""

    momentum: float = setting(0.9, least=0, below=1)
    use_nesterov: bool = False

    def initial_slots(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        velocity = slots["momentum"]
        velocity *= self.momentum
        velocity += gradient
        return lr * (gradient + self.momentum * velocity if self.use_nesterov else velocity)


@dataclass(frozen=True)
class Nesterov(Momentum):
    """Nesterov's momentum"""

    use_nesterov: bool = True


@dataclass(frozen=True)
class Adam(Rule):
    """Adam, with epsilon added after the root and before bias correction"""

    default_lr = 0.001
    lazy = False
    beta1: float = setting(0.9, least=0, below=1)
    beta2: float = setting(0.999, least=0, below=1)
    epsilon: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"m": 0.0, "v": 0.0}

    def powers(self, count: int) -> tuple[float, float]:
        return self.beta1**count, self.beta2**count

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        beta1_power, beta2_power = self.powers(count)
        _blend(slots["m"], gradient, self.beta1)
        _blend(slots["v"], np.square(gradient), self.beta2)
        change = np.sqrt(slots["v"])
        change += self.epsilon
        np.divide(slots["m"], change, out=change)
        change *= lr * math.sqrt(1 - beta2_power) / (1 - beta1_power)
        return change


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam that insists on --decoupled-decay"""


@dataclass(frozen=True)
class Adagrad(Rule):
    """Adagrad"""

    initial_accumulator_value: float = setting(0.1, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator_value}

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        slots["accumulator"] += np.square(gradient)
        return lr * gradient / np.sqrt(slots["accumulator"])


@dataclass(frozen=True)
class Adadelta(Rule):
    """Adadelta, scaled by the rate"""

    default_lr = 0.001
    rho: float = setting(0.95, least=0, below=1)
    epsilon: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"accum": 0.0, "accum_update": 0.0}

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        _blend(slots["accum"], np.square(gradient), self.rho)
        update = np.sqrt(slots["accum_update"] + self.epsilon) / np.sqrt(slots["accum"] + self.epsilon) * gradient
        _blend(slots["accum_update"], np.square(update), self.rho)
        return lr * update


@dataclass(frozen=True)
class RMSProp(Rule):
    """RMSProp, whose mean square starts at 1"""

    default_lr = 0.001
    decay: float = setting(0.9, least=0, below=1)
    momentum: float = setting(0.0, least=0, below=1)
    epsilon: float = setting(1e-10, above=0)
    centered: bool = False

    def initial_slots(self) -> dict[str, float]:
        return {"rms": 1.0, "momentum": 0.0} | ({"mg": 0.0} if self.centered else {})

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        _blend(variance := slots["rms"], np.square(gradient), self.decay)
        if self.centered:
            _blend(slots["mg"], gradient, self.decay)
            variance = np.maximum(variance - np.square(slots["mg"]), 0)  # rounding can take it below zero
        slots["momentum"] *= self.momentum
        slots["momentum"] += lr * gradient / np.sqrt(variance + self.epsilon)
        return slots["momentum"]


@dataclass(frozen=True)
class CaffeSGD(Rule):
    """Caffe's momentum, with the rate inside the buffer"""

    lazy = False
    momentum: float = setting(0.0, least=0, below=1)

    def initial_slots(self) -> dict[str, float]:
        return {"history": 0.0}

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        slots["history"] *= self.momentum
        slots["history"] += lr * gradient
        return slots["history"]


@dataclass(frozen=True)
class CaffeNesterov(CaffeSGD):
    """Caffe's Nesterov momentum"""

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        return self.momentum * super().change(gradient, slots, lr, count) + lr * gradient


@dataclass(frozen=True)
class CaffeAdagrad(Rule):
    """Caffe's Adagrad: it starts at 0, and adds delta after the root"""

    delta: float = setting(1e-8, above=0)

    def initial_slots(self) -> dict[str, float]:
        return {"history": 0.0}

    def change(self, gradient: np.ndarray, slots: Slots, lr: float, count: int) -> np.ndarray:
        self._record(slots["history"], np.square(gradient))
        return lr * gradient / (np.sqrt(slots["history"]) + self.delta)

    def _record(self, history: np.ndarray, square: np.ndarray) -> None:
        history += square


@dataclass(frozen=True)
class CaffeRMSProp(CaffeAdagrad):
    """Caffe's RMSProp: it starts at 0, and adds delta after the root"""

    lazy = False
    rms_decay: float = setting(0.99, least=0, below=1)

    def _record(self, history: np.ndarray, square: np.ndarray) -> None:
        _blend(history, square, self.rms_decay)


RULES: dict[str, type[Rule]] = {
    "sgd": GradientDescent,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adam": Adam,
    "adamw": AdamW,
    "adagrad": Adagrad,
    "adadelta": Adadelta,
    "rmsprop": RMSProp,
    "caffe.sgd": CaffeSGD,
    "caffe.nesterov": CaffeNesterov,
    "caffe.adagrad": CaffeAdagrad,
    "caffe.rmsprop": CaffeRMSProp,
}
