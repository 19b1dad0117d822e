"""What a user can say about the update."""

from dataclasses import dataclass
from typing import Any, Literal

from trainer.base.arithmetic import LATEST
from trainer.base.settings import Duration, duration, regex, setting


@dataclass(frozen=True)
class OptimizerSettings:
    """Optimizer"""

    name: str = setting("adam", "one of --list optimizers", flag="optimizer", metavar="NAME")
    lr: float | None = setting(
        None, "the learning rate (default: by the data, or else the optimizer's)", flag="lr", least=0, may_change=True
    )
    momentum: float | None = setting(
        None, "the momentum, for optimizers that have one", flag="momentum", least=0, below=1
    )
    args: dict[str, Any] = setting(dict, "the optimizer's other arguments, by TensorFlow's names")
    weight_decay: float = setting(0.0, "L2 decay, added to the gradient", flag="weight-decay", least=0)
    decoupled_decay: float = setting(0.0, "AdamW's decay, applied to the weights", flag="decoupled-decay", least=0)
    decoupled_scale: Literal["constant", "schedule", "rate"] = setting(
        "constant",
        "multiply --decoupled-decay by 1 (TensorFlow), the schedule's factor, or the learning rate (PyTorch)",
    )
    decay_all: bool = setting(False, "also apply weight decay to biases and to normalisation layers")
    decay_after_clip: bool = setting(False, "add the L2 decay after clipping, as Caffe does; nag always does")
    clip_value: tuple[float, ...] = setting(
        (), "clip each element of the gradients to ±X, or to MIN,MAX", flag="clip-value", metavar="X"
    )
    clip_norm: float | None = setting(
        None, "clip the norm of each parameter's gradient to this", flag="clip-norm", above=0
    )
    clip_global_norm: float | None = setting(
        None, "clip the norm of all gradients together to this", flag="clip-global-norm", above=0
    )
    clip_when: Literal["after", "before"] = setting(
        "after", "clip after or before --accum-steps combines the batches' gradients", flag="clip-when"
    )
    period: int = setting(1, "collect the gradients of this many steps, and apply them together", least=1)
    freeze_zero_weights: float | None = setting(
        None, "zero the gradient of weights whose absolute value is at most this", least=0
    )
    prune_below: float | None = setting(
        None, "zero the gradient of weights whose absolute value is below this", least=0
    )
    prune_pattern: str | None = setting(
        None, "a regex for the parameters to which prune_below applies (default: all)", check=regex
    )


@dataclass(frozen=True)
class ScheduleSettings:
    """Learning-rate schedule"""

    name: str = setting("constant", "one of --list schedules", flag="lr-schedule", metavar="NAME")
    args: dict[str, Any] = setting(dict, "the schedule's arguments; give durations in steps or as '5 epochs'")
    decay_epochs: tuple[float, ...] = setting(
        (),
        "the epochs after which --lr-schedule step lowers the learning rate",
        flag="lr-decay-epochs",
        metavar="A,B",
        above=0,
    )
    warmup_steps: Duration = setting(
        0,
        "raise the learning rate linearly for this many steps, or for a time such as '5 epochs'",
        flag="warmup-steps",
        metavar="N",
        least=0,
        check=duration,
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

    target: float = setting(
        0.0,
        "gradually set this share of each weight tensor to zero, smallest weights first",
        flag="sparsity",
        least=0,
        below=1,
    )
    initial: float = setting(0.0, "the share that is pruned when pruning starts", least=0, below=1)
    begin: Duration = setting(
        0, "the step at which pruning starts, or a time such as '1 epoch'", least=0, check=duration
    )
    end: Duration | None = setting(
        None,
        "the step at which the target is reached (default: half-way from begin to the run's end)",
        least=0,
        check=duration,
    )
    every: Duration = setting(10, "steps between one round of pruning and the next", least=1, check=duration)
    exponent: float = setting(3.0, "the exponent of the curve from initial to target; 1 is a straight line", above=0)
    pattern: str | None = setting(
        None, "a regex for the parameters to prune (default: all matrices and kernels)", check=regex
    )


@dataclass(frozen=True)
class UpdateSettings:
    """Update"""

    accum_steps: int = setting(
        1, "combine the gradients of this many batches in each step", flag="accum-steps", least=1
    )
    accum_mode: Literal["mean", "sum"] = setting(
        "mean", "average or add the gradients of the batches of --accum-steps", flag="accum-mode"
    )
    trainable: str | None = setting(
        None, "train only the parameters whose names match", flag="trainable", metavar="REGEX", check=regex
    )
    frozen: str | None = setting(
        None, "do not train the parameters whose names match", flag="frozen", metavar="REGEX", check=regex
    )
    ema: float | None = setting(
        None, "score and save a moving average of the weights", flag="ema", metavar="DECAY", above=0, below=1
    )
    ema_warmup: bool = setting(False, "use a lower decay for --ema at first, as TensorFlow's num_updates does")
    average_checkpoints: int = setting(
        1,
        "score and save the mean of the weights now and at the last N - 1 validations",
        flag="average-checkpoints",
        least=1,
        most=100,
    )
    embedding_gradient: Literal["dense", "indexed_slices"] = setting(
        "dense", "add up the gradients of a repeated embedding row before clipping, or after it as TensorFlow does"
    )
    groups: tuple[GroupSettings, ...] = setting((), "parameters with an optimizer or schedule of their own")
    copies: tuple[CopySettings, ...] = setting(
        (), "parts of the network that are regularly copied from other parts, such as target networks"
    )
    max_skipped_streak: int = setting(
        10, "stop after skipping this many steps in a row because of NaN or infinity", least=1, may_change=True
    )
    arithmetic: int = setting(
        LATEST,
        "the version of the trainer's calculations; runs that were started with 1 keep it",
        least=1,
        most=LATEST,
        earlier=1,
    )
