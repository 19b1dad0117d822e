"""Caffe's solver.prototxt, read as settings and written from them."""

import logging
import re
from typing import Any

from trainer.base.errors import InputError, unknown_name
from trainer.base.settings import plain
from trainer.config.schema import Config
from trainer.optim import schedules
from trainer.optim.assembly import Timeline, build_rate, build_rule

log = logging.getLogger(__name__)

# Solver type: our rule, and for each of its arguments the solver's field with Caffe's default.
# The order is that of the numbers which the older field `solver_type` may hold.
_RULES: dict[str, tuple[str, dict[str, tuple[str, float]]]] = {
    "SGD": ("caffe.sgd", {"momentum": ("momentum", 0.0)}),
    "Nesterov": ("caffe.nesterov", {"momentum": ("momentum", 0.0)}),
    "AdaGrad": ("caffe.adagrad", {"delta": ("delta", 1e-8)}),
    "RMSProp": ("caffe.rmsprop", {"rms_decay": ("rms_decay", 0.99), "delta": ("delta", 1e-8)}),
    "AdaDelta": ("adadelta", {"rho": ("momentum", 0.0), "epsilon": ("delta", 1e-8)}),
    "Adam": ("adam", {"beta1": ("momentum", 0.0), "beta2": ("momentum2", 0.999), "epsilon": ("delta", 1e-8)}),
}
_POLICIES = {
    "fixed": (),
    "step": ("gamma", "stepsize"),
    "multistep": ("gamma", "stepvalue"),
    "exp": ("gamma",),
    "inv": ("gamma", "power"),
    "poly": ("power",),
    "sigmoid": ("gamma", "stepsize"),
}
_SAME_MEANING = {
    "base_lr": "optimizer.lr",
    "weight_decay": "optimizer.weight_decay",
    "iter_size": "update.accum_steps",
    "max_iter": "run.train_steps",
    "test_interval": "run.steps_per_val",
    "snapshot": "run.save_every_steps",
    "display": "output.steps_per_log",
    "random_seed": "seed",
}
_UNWRITABLE = [
    *(f"optimizer.{name}" for name in ("decoupled_decay", "clip_value", "clip_norm", "clip_when", "period")),
    *(f"optimizer.{name}" for name in ("freeze_zero_weights", "prune_below")),
    *(f"update.{name}" for name in ("accum_mode", "trainable", "frozen", "ema", "groups", "copies")),
    "schedule.warmup_steps",
    "sparsity.target",
    "run.early_stop",
]
_TOKEN = re.compile(r"""#[^\n]*|"[^"\n]*"|'[^'\n]*'|[{}\[\]:]|[^\s#{}\[\]:,;]+""")


def read_solver(text: str) -> dict[str, Any]:
    fields = _parse(text)
    kind = str(fields.pop("type", None) or fields.pop("solver_type", "SGD"))
    kind = {str(number): name for number, name in enumerate(_RULES)}.get(kind, kind)
    if not (rule := {name.lower(): rule for name, rule in _RULES.items()}.get(kind.lower())):
        raise unknown_name("solver type", kind, _RULES)
    if (policy := fields.pop("lr_policy", "fixed")) not in _POLICIES:
        raise unknown_name("lr_policy", policy, _POLICIES)
    if fields.pop("regularization_type", "L2") != "L2":
        raise InputError("regularization_type has no counterpart here other than L2.")
    if missing := [name for name in ("base_lr", *_POLICIES[policy]) if name not in fields]:
        raise InputError(f"a solver with lr_policy '{policy}' needs {' and '.join(missing)}.")

    settings = {key: fields.pop(name) for name, key in _SAME_MEANING.items() if name in fields}
    for key, off in ("output.steps_per_log", 0), ("seed", -1):
        if settings.get(key) == off:
            del settings[key]
    arguments = {argument: fields.pop(name, default) for argument, (name, default) in rule[1].items()}
    settings |= {
        "optimizer.name": rule[0],
        "optimizer.momentum": arguments.pop("momentum", None),
        "optimizer.args": arguments,
        "optimizer.decay_all": True,
        "optimizer.decay_after_clip": True,
        "schedule.name": "constant" if policy == "fixed" else f"caffe.{policy}",
        "schedule.args": {name: fields.pop(name) for name in _POLICIES[policy]},
    }
    if not isinstance(limit := fields.pop("clip_gradients", -1), int | float):
        raise InputError(f"clip_gradients must be a number, not {limit!r}.")
    if limit >= 0:  # Caffe clips the sum over iter_size batches; we clip their mean.
        batches = Config().replace(settings).update.accum_steps
        settings["optimizer.clip_global_norm"] = limit / batches
    if fields:
        log.warning("These solver fields have no counterpart here, and no effect: %s", ", ".join(fields))
    return settings


def write_solver(config: Config, timeline: Timeline) -> str:
    """The solver closest to `config`. What it cannot say is named in a warning, and in comments."""
    optimizer, default = config.optimizer, Config()
    lost = [f"{key} = {plain(config[key])}" for key in _UNWRITABLE if config[key] != default[key]]
    rate = build_rate(optimizer, config.schedule, timeline)
    fields: dict[str, Any] = {name: config[key] for name, key in _SAME_MEANING.items()}
    fields |= {"base_lr": rate.base, "max_iter": timeline.total_steps, "test_interval": timeline.steps_per_val}

    arguments = plain(build_rule(optimizer))
    name = optimizer.name.replace("adamw", "adam")
    if name in ("sgd", "momentum", "nesterov"):
        name = "caffe.nesterov" if arguments.get("use_nesterov") else "caffe.sgd"
        if arguments.setdefault("momentum", 0.0) and config.schedule.name != "constant":
            lost.append("TensorFlow's momentum: Caffe's differs once the rate changes")
    elif name == "nag":
        name = "caffe.nesterov"
        if optimizer.weight_decay:
            lost.append("MXNet's nag: Caffe's history holds the decay of the old weights, and not of the new ones")
    elif name in ("adagrad", "rmsprop"):
        lost.append(f"TensorFlow's {name} {arguments}: Caffe's starts from other slots and adds delta after the root")
        name, arguments = f"caffe.{name}", {"rms_decay": arguments.get("decay")}
    fields["type"], mapping = next((kind, mapping) for kind, (rule, mapping) in _RULES.items() if rule == name)
    fields |= {field: arguments.get(argument, unset) for argument, (field, unset) in mapping.items()}

    if policy := _policy(config.schedule.name, rate.schedule, timeline):
        fields |= policy
    else:
        fields["lr_policy"] = "fixed"
        lost.append(f"the schedule {config.schedule.name} {plain(rate.schedule)}")
    if optimizer.clip_global_norm:
        fields["clip_gradients"] = optimizer.clip_global_norm * config.update.accum_steps
        if optimizer.weight_decay and not (optimizer.decay_after_clip or optimizer.name == "nag"):
            lost.append("weight decay before clipping: Caffe adds it after")
    if optimizer.weight_decay and not optimizer.decay_all:
        lost.append("sparing biases and norm parameters from decay: set their decay_mult to 0 in the net")

    if lost:
        log.warning("A Caffe solver has no counterpart for: %s", "; ".join(lost))
    log.warning(
        "The solver names no network: add `net:`, and `test_iter:` if it is to be tested, before Caffe runs it."
    )
    lines = ['# Caffe also needs a line such as net: "train_val.prototxt"']
    lines += [f"# No counterpart in a solver: {text}" for text in lost]
    for field, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            lines.append(f'{field}: "{value}"' if isinstance(value, str) else f"{field}: {value}")
    return "\n".join(lines) + "\n"


def _policy(name: str, schedule: schedules.Schedule, timeline: Timeline) -> dict[str, Any] | None:
    match schedule:
        case schedules.Constant():
            return {"lr_policy": "fixed"}
        case schedules.Step(boundaries, gamma):
            return {"lr_policy": "multistep", "gamma": gamma, "stepvalue": list(boundaries)}
        case schedules.ExponentialDecay(steps, gamma, staircase=True):
            return {"lr_policy": "step", "gamma": gamma, "stepsize": steps}
        case schedules.ExponentialDecay(steps, gamma):
            return {"lr_policy": "exp", "gamma": gamma ** (1 / steps)}
    arguments = plain(schedule)
    if name.startswith("caffe.") and arguments.pop("max_iter", timeline.total_steps) == timeline.total_steps:
        return {"lr_policy": name.removeprefix("caffe."), **arguments}
    return None


def _parse(text: str) -> dict[str, Any]:
    """The top-level fields of protobuf text. A nested message counts as one field without a value."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    tokens = (match for match in _TOKEN.finditer(text) if not match[0].startswith("#"))
    fields: dict[str, Any] = {}
    for name in tokens:
        line = text.count("\n", 0, name.start()) + 1
        try:
            token = next(tokens)[0]
            if not name[0].isidentifier() or token not in (":", "{"):
                raise StopIteration
            token = next(tokens)[0] if token == ":" else token
            values, depth = [token], int(token in ("{", "["))
            while depth:
                values.append(next(tokens)[0])
                depth += (values[-1] in ("{", "[")) - (values[-1] in ("}", "]"))
        except StopIteration:
            raise InputError(f"line {line}: expected 'name: value' at '{name[0]}'.") from None
        if name[0] == "stepvalue":
            fields.setdefault("stepvalue", []).extend(_scalar(value) for value in values if value not in ("[", "]"))
        elif name[0] in fields and token != "{" and not name[0].startswith(("test_", "weights")):
            raise InputError(f"line {line}: '{name[0]}' is set twice.")
        else:
            fields[name[0]] = None if token == "{" else _scalar(token)
    return fields


def _scalar(token: str) -> int | float | str:
    try:
        number = float(token.removesuffix("f"))
    except ValueError:
        return token.strip("\"'")
    return int(number) if number.is_integer() else number
