"""What a user can say about the update."""

from dataclasses import dataclass
from typing import Any, Literal

from trainer.base.arithmetic import LATEST
from trainer.base.settings import Duration, duration, regex, setting


@dataclass(frozen=True)
class OptimizerSettings:
    """Optimizer"""

    name: str = setting("adam", "update rule; --list optimizers names them", flag="optimizer", metavar="NAME")
    lr: float | None = setting(None, "learning rate (default: the rule's)", flag="lr", least=0, may_change=True)
    momentum: float | None = setting(None, "momentum, for rules that have it", flag="momentum", least=0, below=1)
    args: dict[str, Any] = setting(dict, "the rule's other arguments, by TensorFlow's names")
    weight_decay: float = setting(0.0, "L2 decay, added to the gradient", flag="weight-decay", least=0)
    decoupled_decay: float = setting(0.0, "AdamW's decay, applied to the weights", flag="decoupled-decay", least=0)
    decoupled_scale: Literal["constant", "schedule", "rate"] = setting(
        "constant", "multiply the decoupled decay by 1 (TensorFlow), the schedule's factor, or the rate (PyTorch)"
    )
    decay_all: bool = setting(False, "decay biases and norm parameters too")
    decay_after_clip: bool = setting(False, "add the L2 decay after clipping, as Caffe does; nag always does")
    clip_value: tuple[float, ...] = setting((), "clip elements to ±X, or to MIN,MAX", flag="clip-value", metavar="X")
    clip_norm: float | None = setting(None, "clip each gradient's norm", flag="clip-norm", above=0)
    clip_global_norm: float | None = setting(None, "clip the norm of all gradients", flag="clip-global-norm", above=0)
    clip_when: Literal["after", "before"] = setting("after", "clip after or before accumulation", flag="clip-when")
    period: int = setting(1, "collect the gradients of this many updates before applying them", least=1)
    freeze_zero_weights: float | None = setting(None, "no gradient where |weight| <= this", least=0)
    prune_below: float | None = setting(None, "no gradient where |weight| < this", least=0)
    prune_pattern: str | None = setting(None, "parameters for prune_below (default: all)", check=regex)


@dataclass(frozen=True)
class ScheduleSettings:
    """Learning-rate schedule"""

    name: str = setting("constant", "--list schedules names them", flag="lr-schedule", metavar="NAME")
    args: dict[str, Any] = setting(dict, "the schedule's arguments; durations in steps or as '5 epochs'")
    decay_epochs: tuple[float, ...] = setting(
        (), "epochs after which the step schedule cuts the rate", flag="lr-decay-epochs", metavar="A,B", above=0
    )
    warmup_steps: Duration = setting(
        0, "linear warm-up, in steps or as '5 epochs'", flag="warmup-steps", metavar="N", least=0, check=duration
    )


@dataclass(frozen=True)
class GroupSettings:
    pattern: str = setting(help="the parameters of this group", check=regex)
    name: str | None = setting(None, "its name in logs (default: the pattern)")
    loss: str | None = setting(None, "train on this loss alone")
    optimizer: dict[str, Any] = setting(dict, "optimizer settings that differ from the run's")
    schedule: dict[str, Any] = setting(dict, "schedule settings that differ from the run's")
    share_optimizer: bool = setting(False, "use the run's rule itself, with its slots and Adam's step count")


@dataclass(frozen=True)
class CopySettings:
    source: str = setting(help="the scope to copy from")
    target: str = setting(help="the scope to copy to; it is not trained")
    every: Duration = setting(1, "steps between copies", least=1, check=duration)
    blend: float = setting(1.0, "the source's share in the result", above=0, most=1)


@dataclass(frozen=True)
class SparsitySettings:
    """Sparsity"""

    target: float = setting(0.0, "prune this share of each weight tensor", flag="sparsity", least=0, below=1)
    initial: float = setting(0.0, "the share pruned at first", least=0, below=1)
    begin: Duration = setting(0, "when pruning starts", least=0, check=duration)
    end: Duration | None = setting(None, "when the target is reached (default: half-way)", least=0, check=duration)
    every: Duration = setting(10, "steps between new masks", least=1, check=duration)
    exponent: float = setting(3.0, "the power of the ramp", above=0)
    pattern: str | None = setting(None, "parameters to prune (default: all matrices and kernels)", check=regex)


@dataclass(frozen=True)
class UpdateSettings:
    """Update"""

    accum_steps: int = setting(1, "batches in one update", flag="accum-steps", least=1)
    accum_mode: Literal["mean", "sum"] = setting("mean", "how their gradients combine", flag="accum-mode")
    trainable: str | None = setting(None, "train only these parameters", flag="trainable", metavar="REGEX", check=regex)
    frozen: str | None = setting(None, "do not train these parameters", flag="frozen", metavar="REGEX", check=regex)
    ema: float | None = setting(
        None, "score and save a moving average of the weights", flag="ema", metavar="DECAY", above=0, below=1
    )
    ema_warmup: bool = setting(False, "use a lower decay at first, as TensorFlow's num_updates does")
    average_checkpoints: int = setting(
        1,
        "score and save the mean of the weights now and at the last N - 1 validations",
        flag="average-checkpoints",
        least=1,
        most=100,
    )
    embedding_gradient: Literal["dense", "indexed_slices"] = setting(
        "dense", "sum repeated embedding rows before clipping, or after it as TensorFlow does"
    )
    groups: tuple[GroupSettings, ...] = setting((), "parameters with an optimizer or schedule of their own")
    copies: tuple[CopySettings, ...] = setting((), "scopes that follow other scopes, such as target networks")
    max_skipped_streak: int = setting(10, "fail after this many non-finite steps in a row", least=1, may_change=True)
    arithmetic: int = setting(
        LATEST, "version of the arithmetic; runs from before version 2 keep 1", least=1, most=LATEST, earlier=1
    )
