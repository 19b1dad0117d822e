"""Learning-rate schedules, with their sources' argument names. A step is the number of finished updates."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

from trainer.base.errors import InputError
from trainer.base.settings import setting


def _rising(steps: tuple[int, ...]) -> tuple[int, ...]:
    if not steps or any(later <= earlier for earlier, later in pairwise(steps)):
        raise ValueError(f"needs one or more steps in rising order, not {list(steps)}.")
    return steps


class Schedule(ABC):
    @abstractmethod
    def rate(self, lr: float, step: int) -> float: ...

    def warmed_up(self, lr: float, step: int, warmup_steps: int) -> float:
        """The rate under a linear warm-up."""
        return self.rate(lr, step) * min(1, (step + 1) / max(warmup_steps, 1))

    def first_listed_rate(self) -> float | None:
        """For a schedule that lists its rates, the first; another `lr` scales them all."""
        return None

    def observe(self, improved: bool, step: int) -> bool:
        """Take note of a validation, and say whether it cut the rate."""
        return False

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@dataclass
class Constant(Schedule):
    """A fixed rate"""

    def rate(self, lr: float, step: int) -> float:
        return lr


@dataclass
class Step(Schedule):
    """Multiply by gamma at each boundary, or after each of --lr-decay-epochs"""

    boundaries: tuple[int, ...] = setting(least=0, check=_rising)
    gamma: float = setting(0.1, above=0)

    def rate(self, lr: float, step: int) -> float:
        return lr * self.gamma ** bisect_right(self.boundaries, step)


@dataclass
class _Decay(Schedule):
    decay_steps: int = setting(least=1)
    decay_rate: float = setting(above=0)
    staircase: bool = False

    def periods(self, step: int) -> float:
        return step // self.decay_steps if self.staircase else step / self.decay_steps


@dataclass
class ExponentialDecay(_Decay):
    """tf.train.exponential_decay"""

    def rate(self, lr: float, step: int) -> float:
        return lr * self.decay_rate ** self.periods(step)


@dataclass
class InverseTimeDecay(_Decay):
    """tf.train.inverse_time_decay"""

    def rate(self, lr: float, step: int) -> float:
        return lr / (1 + self.decay_rate * self.periods(step))


@dataclass
class NaturalExpDecay(_Decay):
    """tf.train.natural_exp_decay"""

    def rate(self, lr: float, step: int) -> float:
        return lr * math.exp(-self.decay_rate * self.periods(step))


@dataclass
class PolynomialDecay(Schedule):
    """tf.train.polynomial_decay"""

    decay_steps: int = setting(least=1)
    end_learning_rate: float = setting(0.0001, least=0)
    power: float = setting(1.0, least=0)
    cycle: bool = False

    def rate(self, lr: float, step: int) -> float:
        length = self.decay_steps * (max(1, math.ceil(step / self.decay_steps)) if self.cycle else 1)
        return (lr - self.end_learning_rate) * (1 - min(step, length) / length) ** self.power + self.end_learning_rate


@dataclass
class CosineDecay(Schedule):
    """tf.train.cosine_decay"""

    decay_steps: int = setting(least=1)
    alpha: float = setting(0.0, least=0, most=1)

    def rate(self, lr: float, step: int) -> float:
        cosine = (1 + math.cos(math.pi * min(step / self.decay_steps, 1))) / 2
        return lr * ((1 - self.alpha) * cosine + self.alpha)


@dataclass
class CosineDecayRestarts(Schedule):
    """tf.train.cosine_decay_restarts"""

    first_decay_steps: int = setting(least=1)
    t_mul: float = setting(2.0, least=1)
    m_mul: float = setting(1.0, above=0)
    alpha: float = setting(0.0, least=0, most=1)

    def rate(self, lr: float, step: int) -> float:
        length, position = float(self.first_decay_steps), float(step)
        restarts, position = divmod(position, length) if self.t_mul == 1 else (0.0, position)
        while position >= length:  # a logarithm would round some restarts onto the wrong step
            restarts, position, length = restarts + 1, position - length, length * self.t_mul
        cosine = self.m_mul**restarts * (1 + math.cos(math.pi * position / length)) / 2
        return lr * ((1 - self.alpha) * cosine + self.alpha)


@dataclass
class PiecewiseConstant(Schedule):
    """tf.train.piecewise_constant: a boundary still has the old rate"""

    boundaries: tuple[int, ...] = setting(least=0, check=_rising)
    values: tuple[float, ...] = setting(least=0)

    def __post_init__(self) -> None:
        if len(self.values) != len(self.boundaries) + 1 or not self.values[0]:
            raise InputError("piecewise_constant needs one more value than boundaries, the first of them above 0.")

    def first_listed_rate(self) -> float:
        return self.values[0]

    def rate(self, lr: float, step: int) -> float:
        return lr / self.values[0] * self.values[bisect_left(self.boundaries, step)]


@dataclass
class Noam(Schedule):
    """OpenNMT-tf's noam_decay_v2, with --lr as its scale"""

    model_dim: int = setting(least=1)
    warmup_steps: int = setting(least=1)

    def rate(self, lr: float, step: int) -> float:
        return lr * self.model_dim**-0.5 * min((step + 1) ** -0.5, (step + 1) * self.warmup_steps**-1.5)


def _sockeye_warmup(lr: float, step: int, warmup: int) -> float:
    # Sockeye numbers the current update from 1, and adds 1 again.
    return lr * min(1, (step + 2) / (warmup + 1))


@dataclass
class _SockeyeDecay(Schedule):
    updates_per_checkpoint: int = setting(least=1)
    half_life: float = setting(10.0, above=0)
    warmup: int = setting(0, least=0)

    def half_lives(self, step: int) -> float:
        return (step + 1) / (self.half_life * self.updates_per_checkpoint)


@dataclass
class SockeyeInvSqrtT(_SockeyeDecay):
    """Sockeye's 1/sqrt(t), halved after half_life checkpoints"""

    def rate(self, lr: float, step: int) -> float:
        return min(lr / math.sqrt(1 + 3 * self.half_lives(step)), _sockeye_warmup(lr, step, self.warmup))


@dataclass
class SockeyeInvT(_SockeyeDecay):
    """Sockeye's 1/t, halved after half_life checkpoints"""

    def rate(self, lr: float, step: int) -> float:
        return min(lr / (1 + self.half_lives(step)), _sockeye_warmup(lr, step, self.warmup))


@dataclass
class SockeyeFixedStep(Schedule):
    """Sockeye's list of [rate, updates] stages"""

    schedule: tuple[tuple[float, int], ...]

    def __post_init__(self) -> None:
        if not self.schedule or any(rate <= 0 or updates < 1 for rate, updates in self.schedule):
            raise InputError("sockeye.fixed-step needs one or more [rate, updates] stages, with both above 0.")

    def first_listed_rate(self) -> float:
        return self.schedule[0][0]

    def rate(self, lr: float, step: int) -> float:
        ends = list(accumulate(updates for _, updates in self.schedule[:-1]))
        return lr / self.first_listed_rate() * self.schedule[bisect_right(ends, step)][0]


@dataclass
class PlateauReduce(Schedule):
    """Sockeye's: cut the rate after several validations without gain"""

    reduce_factor: float = setting(0.7, above=0, most=1)
    reduce_num_not_improved: int = setting(8, least=1)
    warmup: int = setting(0, least=0)
    misses: int = field(default=0, init=False)
    cuts: int = field(default=0, init=False)

    def rate(self, lr: float, step: int) -> float:
        return _sockeye_warmup(lr, step, self.warmup) * self.reduce_factor**self.cuts

    def observe(self, improved: bool, step: int) -> bool:
        self.misses = 0 if improved else self.misses + 1
        cut = self.misses >= self.reduce_num_not_improved and step >= self.warmup and self.reduce_factor < 1
        if cut:
            self.misses, self.cuts = 0, self.cuts + 1
        return cut

    def state_dict(self) -> dict[str, Any]:
        return {"misses": self.misses, "cuts": self.cuts}


@dataclass
class CaffeStep(Schedule):
    """Caffe's step policy"""

    gamma: float = setting(above=0)
    stepsize: int = setting(least=1)

    def rate(self, lr: float, step: int) -> float:
        return lr * self.gamma ** (step // self.stepsize)


@dataclass
class CaffeMultistep(Schedule):
    """Caffe's multistep policy: a boundary already has the new rate"""

    gamma: float = setting(above=0)
    stepvalue: tuple[int, ...] = setting(least=0, check=_rising)

    def rate(self, lr: float, step: int) -> float:
        return lr * self.gamma ** bisect_right(self.stepvalue, step)


@dataclass
class CaffeExp(Schedule):
    """Caffe's exp policy"""

    gamma: float = setting(above=0)

    def rate(self, lr: float, step: int) -> float:
        return lr * self.gamma**step


@dataclass
class CaffeInv(Schedule):
    """Caffe's inv policy"""

    gamma: float = setting(least=0)
    power: float = setting(least=0)

    def rate(self, lr: float, step: int) -> float:
        return lr * (1 + self.gamma * step) ** -self.power


@dataclass
class CaffePoly(Schedule):
    """Caffe's poly policy"""

    power: float = setting(least=0)
    max_iter: int = setting(least=1)

    def rate(self, lr: float, step: int) -> float:
        return lr * max(1 - step / self.max_iter, 0) ** self.power


@dataclass
class CaffeSigmoid(Schedule):
    """Caffe's sigmoid policy: it rises for a positive gamma"""

    gamma: float
    stepsize: int = setting(least=0)

    def rate(self, lr: float, step: int) -> float:
        return lr / (1 + math.exp(min(-self.gamma * (step - self.stepsize), 700)))


@dataclass
class _GluonCV(Schedule):
    """GluonCV's LRSequential of a linear warm-up and an LRScheduler, which spans the rest of the run."""

    decay_steps: int = setting(least=1)
    warmup_lr: float = setting(0.0, least=0)

    @abstractmethod
    def factor(self, update: int, done: float) -> float:
        """`done` goes from 0 at the end of the warm-up to 1 at the end of the run."""

    def rate(self, lr: float, step: int) -> float:
        return self.warmed_up(lr, step, 0)

    def warmed_up(self, lr: float, step: int, warmup_steps: int) -> float:
        # MXNet numbers the updates from 1 and GluonCV from 0, so each has the next one's rate, and the last two agree.
        last = max(self.decay_steps, warmup_steps) - 1
        update = min(step + 1, last)
        if update < warmup_steps:
            return self.warmup_lr + (lr - self.warmup_lr) * (update / (warmup_steps - 1) if update else 1)
        return lr * self.factor(update, (update - warmup_steps) / max(last - warmup_steps, 1))


@dataclass
class GluonCVStep(_GluonCV):
    """GluonCV's step mode: gamma applies from the update before each boundary, or before each period's end"""

    boundaries: tuple[int, ...] = setting((), least=0)
    period: int = setting(0, least=0)
    gamma: float = setting(0.1, above=0)

    def factor(self, update: int, done: float) -> float:
        cuts = update // self.period if self.period else sum(boundary <= update for boundary in self.boundaries)
        return self.gamma**cuts


@dataclass
class GluonCVPoly(_GluonCV):
    """GluonCV's poly mode"""

    power: float = setting(2.0, least=0)

    def factor(self, update: int, done: float) -> float:
        return (1 - done) ** self.power


@dataclass
class GluonCVLinear(_GluonCV):
    """GluonCV's linear mode"""

    def factor(self, update: int, done: float) -> float:
        return 1 - done


@dataclass
class GluonCVCosine(_GluonCV):
    """GluonCV's cosine mode"""

    def factor(self, update: int, done: float) -> float:
        return (1 + math.cos(math.pi * done)) / 2


@dataclass
class GluonCVConstant(_GluonCV):
    """GluonCV's constant mode"""

    def factor(self, update: int, done: float) -> float:
        return 1.0


SCHEDULES: dict[str, type[Schedule]] = {
    "constant": Constant,
    "step": Step,
    "cosine": CosineDecay,
    "cosine_decay": CosineDecay,
    "cosine_decay_restarts": CosineDecayRestarts,
    "exponential_decay": ExponentialDecay,
    "inverse_time_decay": InverseTimeDecay,
    "natural_exp_decay": NaturalExpDecay,
    "polynomial_decay": PolynomialDecay,
    "piecewise_constant": PiecewiseConstant,
    "noam": Noam,
    "sockeye.fixed-rate-inv-sqrt-t": SockeyeInvSqrtT,
    "sockeye.fixed-rate-inv-t": SockeyeInvT,
    "sockeye.fixed-step": SockeyeFixedStep,
    "sockeye.plateau-reduce": PlateauReduce,
    "caffe.step": CaffeStep,
    "caffe.multistep": CaffeMultistep,
    "caffe.exp": CaffeExp,
    "caffe.inv": CaffeInv,
    "caffe.poly": CaffePoly,
    "caffe.sigmoid": CaffeSigmoid,
    "gluoncv.step": GluonCVStep,
    "gluoncv.poly": GluonCVPoly,
    "gluoncv.linear": GluonCVLinear,
    "gluoncv.cosine": GluonCVCosine,
    "gluoncv.constant": GluonCVConstant,
}
STEP_SCHEDULES = ("step", "gluoncv.step")
"""Those that take --lr-decay-epochs."""


@dataclass(frozen=True)
class Rate:
    """A base rate under a schedule and a linear warm-up."""

    base: float
    schedule: Schedule
    warmup_steps: int = 0

    def __call__(self, step: int) -> float:
        return self.schedule.warmed_up(self.base, step, self.warmup_steps)
