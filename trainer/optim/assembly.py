"""From settings to an `Optimizer`."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from trainer.base.arithmetic import Arithmetic
from trainer.base.errors import InputError, unknown_name
from trainer.base.patterns import select
from trainer.base.settings import build, field_types, in_steps, plain
from trainer.optim.accumulation import Total
from trainer.optim.executors.interface import Executor
from trainer.optim.group import Group, RuleState
from trainer.optim.optimizer import Optimizer
from trainer.optim.post_update import CheckpointAverage, MovingAverage, PostUpdate, ScopeCopy, Sparsity
from trainer.optim.rules import RULES, Rule
from trainer.optim.schedules import SCHEDULES, STEP_SCHEDULES, Noam, Rate
from trainer.optim.settings import (
    CopySettings,
    GroupSettings,
    OptimizerSettings,
    ScheduleSettings,
    SparsitySettings,
    UpdateSettings,
)
from trainer.optim.stages import ClipByGlobalNorm, ClipByNorm, ClipByValue, L2Decay, MaskSmallWeights, Stage

log = logging.getLogger(__name__)

MAIN_GROUP = "main"
_Section = TypeVar("_Section", OptimizerSettings, ScheduleSettings)


@dataclass(frozen=True)
class Timeline:
    steps_per_epoch: int
    total_steps: int
    steps_per_val: int

    def steps(self, duration: Any) -> Any:
        return in_steps(duration, self.steps_per_epoch)


@dataclass(frozen=True)
class Variable:
    """What the optimizer needs to know of a parameter."""

    shape: tuple[int, ...]
    trainable: bool = True
    lr_mult: float = 1.0
    wd_mult: float = 1.0
    is_bias_or_norm: bool = False


def build_optimizer(
    optimizer: OptimizerSettings,
    schedule: ScheduleSettings,
    update: UpdateSettings,
    sparsity: SparsitySettings,
    variables: Mapping[str, Variable],
    timeline: Timeline,
    executor: Executor,
) -> Optimizer:
    trainable = {name: variable for name, variable in variables.items() if variable.trainable}
    if not trainable:
        raise InputError("There is nothing to train: every parameter is frozen.")
    main_rule = RuleState(build_rule(optimizer))
    groups = []
    for group, names in _assign(update.groups, list(trainable)):
        own = _override(optimizer, group.optimizer)
        rule_state = main_rule if group.share_optimizer else RuleState(build_rule(own))
        rate = build_rate(own, _override(schedule, group.schedule), timeline)
        if (listed := rate.schedule.first_listed_rate()) not in (None, rate.base):
            log.warning("The rate %g scales the schedule's own rates, which start at %g.", rate.base, listed)
        groups.append(_group(group, own, update, rule_state, rate, {name: trainable[name] for name in names}))

    post_updates: dict[str, PostUpdate] = {}
    if sparsity.target:
        post_updates["sparsity"] = _sparsity(sparsity, trainable, timeline, executor)
    for number, copy in enumerate(update.copies):
        sources = copy_sources(copy, {name: variable.shape for name, variable in variables.items()})
        post_updates[f"copy{number}"] = ScopeCopy(sources, max(timeline.steps(copy.every), 1), copy.blend)
    if update.ema:
        post_updates["average"] = MovingAverage(list(trainable), update.ema, update.ema_warmup, executor)
    elif update.average_checkpoints > 1:
        post_updates["average"] = CheckpointAverage(list(trainable), update.average_checkpoints, timeline.steps_per_val)
    return Optimizer(groups, post_updates, executor)


def check_settings(optimizer: OptimizerSettings, schedule: ScheduleSettings, update: UpdateSettings) -> None:
    """Raise now the errors that do not depend on the network or the data."""
    if update.ema and update.average_checkpoints > 1:
        raise InputError("--ema and --average-checkpoints both choose the weights to score: give one of them.")
    names = [MAIN_GROUP, *(group.name or group.pattern for group in update.groups)]
    if len(set(names)) < len(names):
        raise InputError(f"Each group needs a name of its own, other than '{MAIN_GROUP}'; they are: {names[1:]}.")
    for group in (GroupSettings(""), *update.groups):
        own, own_schedule = _override(optimizer, group.optimizer), _override(schedule, group.schedule)
        _clipping(own)
        if build_rule(own) != build_rule(optimizer) and group.share_optimizer:
            raise InputError(f"The group '{group.pattern}' shares the run's optimizer, so it cannot change the rule.")
        if _mentions_epochs(own_schedule):  # their order among steps depends on the data
            _schedule_class(own_schedule)
        else:
            build_rate(own, own_schedule, Timeline(1, 1, 1))


def rules_by_group(optimizer: OptimizerSettings, update: UpdateSettings) -> dict[str, Rule]:
    own = {group.name or group.pattern: build_rule(_override(optimizer, group.optimizer)) for group in update.groups}
    return {MAIN_GROUP: build_rule(optimizer)} | own


def rates_by_group(
    optimizer: OptimizerSettings, schedule: ScheduleSettings, update: UpdateSettings, timeline: Timeline
) -> dict[str, Rate]:
    return {
        group.name or group.pattern: build_rate(
            _override(optimizer, group.optimizer), _override(schedule, group.schedule), timeline
        )
        for group in (GroupSettings("", MAIN_GROUP), *update.groups)
    }


def build_rule(settings: OptimizerSettings) -> Rule:
    name, arguments = settings.name, dict(settings.args)
    if name not in RULES:
        raise unknown_name("optimizer", name, RULES)
    if name == "adamw" and not settings.decoupled_decay:
        raise InputError("adamw needs --decoupled-decay. (--weight-decay is L2, which goes through Adam's scaling.)")
    if settings.momentum is not None:
        if name == "sgd":  # Gluon's scripts say `--optimizer sgd --momentum 0.9`
            name = "momentum" if settings.momentum else name
        elif "momentum" not in field_types(RULES[name]):
            users = ["sgd", *(other for other, rule in RULES.items() if "momentum" in field_types(rule))]
            raise InputError(f"The optimizer {name} has no --momentum. These have: {', '.join(users)}.")
        if name != "sgd" and arguments.setdefault("momentum", settings.momentum) != settings.momentum:
            raise InputError("--momentum and optimizer.args.momentum disagree: give one of them.")
    return build(RULES[name], arguments, f"optimizer.args ({name})")


def build_rate(optimizer: OptimizerSettings, settings: ScheduleSettings, timeline: Timeline) -> Rate:
    kind = _schedule_class(settings)
    implied: dict[str, Any] = {"max_iter": timeline.total_steps, "updates_per_checkpoint": timeline.steps_per_val}
    if "decay_rate" not in field_types(kind):  # a decay to an end value spans the run
        implied["decay_steps"] = timeline.total_steps
    if settings.decay_epochs:
        implied["boundaries"] = [round(epochs * timeline.steps_per_epoch) for epochs in settings.decay_epochs]
    arguments = {name: value for name, value in implied.items() if name in field_types(kind)}
    schedule = build(kind, arguments | timeline.steps(settings.args), f"schedule.args ({settings.name})")
    default = schedule.first_listed_rate() or (1.0 if kind is Noam else RULES[optimizer.name].default_lr)
    return Rate(default if optimizer.lr is None else optimizer.lr, schedule, timeline.steps(settings.warmup_steps))


def copy_sources(copy: CopySettings, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    """For each parameter in the target scope, its twin in the source scope."""
    source, target = copy.source.rstrip("."), copy.target.rstrip(".")
    targets = select(rf"^{re.escape(target)}(\.|$)", shapes, "a copy's target")
    sources = {name: source + name.removeprefix(target) for name in targets}
    for name, twin in sources.items():
        if shapes.get(twin) != shapes[name] or twin == name:
            raise InputError(f"Cannot copy to {name} {shapes[name]}: there is no other parameter {twin} of that shape.")
    return sources


def _schedule_class(settings: ScheduleSettings) -> Any:
    if settings.name not in SCHEDULES:
        raise unknown_name("schedule", settings.name, SCHEDULES)
    if settings.name not in STEP_SCHEDULES and settings.decay_epochs:
        raise InputError(f"--lr-decay-epochs belongs to the step schedule, not to {settings.name}.")
    if settings.name == "step" and bool(settings.decay_epochs) == ("boundaries" in settings.args):
        raise InputError("The step schedule needs either --lr-decay-epochs or schedule.args.boundaries.")
    if settings.name == "gluoncv.step" and not (
        settings.decay_epochs or settings.args.keys() & {"boundaries", "period"}
    ):
        raise InputError("gluoncv.step needs --lr-decay-epochs, schedule.args.boundaries or schedule.args.period.")
    return SCHEDULES[settings.name]


def _mentions_epochs(settings: ScheduleSettings) -> bool:
    return bool(settings.decay_epochs) or in_steps(settings.args, 1) != settings.args


def _override(settings: _Section, changes: Mapping[str, Any]) -> _Section:
    values = plain(settings)
    if changes.get("name", settings.name) != settings.name:  # another rule's arguments would not fit
        values = {key: value for key, value in values.items() if key not in ("args", "momentum", "decay_epochs")}
    elif isinstance(changes.get("args"), Mapping):
        changes = {**changes, "args": values["args"] | changes["args"]}
    section = "optimizer" if isinstance(settings, OptimizerSettings) else "schedule"
    return build(type(settings), values | changes, f"update.groups.{section}")


def _assign(groups: Sequence[GroupSettings], names: list[str]) -> list[tuple[GroupSettings, list[str]]]:
    """Each variable joins the first group that matches it (for each loss), else the main one."""
    assigned: list[tuple[GroupSettings, list[str]]] = []
    for group in groups:
        rivals = [
            members for other, members in assigned if None in (group.loss, other.loss) or group.loss == other.loss
        ]
        free = [name for name in names if not any(name in members for members in rivals)]
        assigned.append((group, select(group.pattern, free, "a group (after earlier groups took theirs)")))
    if rest := [name for name in names if not any(name in members for _, members in assigned)]:
        assigned.insert(0, (GroupSettings("", MAIN_GROUP, share_optimizer=True), rest))
    return assigned


def _group(
    group: GroupSettings,
    settings: OptimizerSettings,
    update: UpdateSettings,
    rule_state: RuleState,
    rate: Rate,
    variables: Mapping[str, Variable],
) -> Group:
    def decay(coefficient: float) -> dict[str, float]:
        decayed = [name for name, variable in variables.items() if settings.decay_all or not variable.is_bias_or_norm]
        return {name: amount for name in decayed if (amount := coefficient * variables[name].wd_mult)}

    by_rule = rule_state.rule.adds_decay
    l2: list[Stage] = [L2Decay(decay(settings.weight_decay))] if settings.weight_decay and not by_rule else []
    early_l2, late_l2 = ([], l2) if settings.decay_after_clip else (l2, [])
    clipping = [*early_l2, *_clipping(settings)]
    before, after = (clipping, []) if settings.clip_when == "before" else ([], clipping)
    return Group(
        name=group.name or group.pattern,
        lr_scales={name: variable.lr_mult for name, variable in variables.items()},
        loss=group.loss,
        before=before,
        total=Total(mean=update.accum_mode == "mean") if update.accum_steps * settings.period > 1 else None,
        period=settings.period,
        after=[*after, *late_l2, *_masks(settings, list(variables))],
        rule_state=rule_state,
        rate=rate,
        l2=decay(settings.weight_decay) if by_rule else {},
        decoupled_decay=decay(settings.decoupled_decay),
        decoupled_scale=settings.decoupled_scale,
        arithmetic=Arithmetic(update.arithmetic),
    )


def _clipping(settings: OptimizerSettings) -> list[Stage]:
    stages: list[Stage] = []
    if limits := settings.clip_value:
        low, high = (-limits[0], limits[0]) if len(limits) == 1 else limits[:2]
        if len(limits) > 2 or low >= high:
            raise InputError(f"--clip-value must be above 0, or MIN,MAX with MIN below MAX, not {list(limits)}.")
        stages.append(ClipByValue(low, high))
    if settings.clip_norm:
        stages.append(ClipByNorm(settings.clip_norm))
    if settings.clip_global_norm:
        stages.append(ClipByGlobalNorm(settings.clip_global_norm))
    return stages


def _masks(settings: OptimizerSettings, names: list[str]) -> list[Stage]:
    stages: list[Stage] = []
    if settings.freeze_zero_weights is not None:
        stages.append(MaskSmallWeights(settings.freeze_zero_weights, inclusive=True, names=set(names)))
    if settings.prune_below is not None:
        pruned = select(settings.prune_pattern or "", names, "optimizer.prune_pattern")
        stages.append(MaskSmallWeights(settings.prune_below, inclusive=False, names=set(pruned)))
    return stages


def _sparsity(
    settings: SparsitySettings, variables: Mapping[str, Variable], timeline: Timeline, executor: Executor
) -> Sparsity:
    matrices = [name for name, variable in variables.items() if len(variable.shape) > 1]
    names = select(settings.pattern, variables, "sparsity.pattern") if settings.pattern else matrices
    begin = timeline.steps(settings.begin)
    end = (begin + timeline.total_steps) // 2 if settings.end is None else timeline.steps(settings.end)
    if not begin <= end <= timeline.total_steps or settings.initial > settings.target:
        raise InputError(
            f"Sparsity must rise from initial ({settings.initial}) to target ({settings.target}), with "
            f"begin ({begin}) <= end ({end}) <= the run's length ({timeline.total_steps} steps)."
        )
    every = max(timeline.steps(settings.every), 1)
    return Sparsity(names, settings.initial, settings.target, begin, end, every, settings.exponent, executor)
