"""What there is to say about one flag or setting."""

import json
import typing
from dataclasses import dataclass
from typing import Any

from trainer.base.settings import plain
from trainer.commands.flags import LISTS
from trainer.config.schema import Config, Setting

_DEFAULTS = Config()


@dataclass(frozen=True)
class Entry:
    usage: str
    """As it is typed: `--epochs N`, or `--set KEY=X` for a setting with no flag."""
    meaning: str
    key: str = ""
    default: str = ""
    valid: str = ""
    """Its range, or those of its choices that `usage` does not show."""
    may_change: bool = False
    """Whether a resume takes another value."""


GENERAL_FLAGS = (
    Entry("--config FILE", "read settings from YAML, a Caffe solver.prototxt, or one of --list recipes; repeatable"),
    Entry("--set KEY=VALUE", "give any setting by its key; repeatable"),
    Entry("--list WHAT", f"print the {', '.join(LISTS)}"),
    Entry("--help [TOPIC]", "explain a topic, one flag or key, or all"),
    Entry("--version", "print the version"),
)
USE_GPU = Entry("--use-gpu", "the same as --devices gpu")


def entry_of(setting: Setting) -> Entry:
    spec, value = setting.spec, _placeholder(setting)
    if not spec.flag:
        usage = f"--set {setting.key}={value}"
    elif setting.kind is bool:
        usage = f"--[no-]{spec.flag}" if _DEFAULTS[setting.key] else f"--{spec.flag}"
    else:
        usage = f"--{spec.flag} [{value}]" if spec.bare else f"--{spec.flag} {value}"
    choices = _choices(setting.kind)
    is_told = all(choice in f"{value} {spec.help}" for choice in choices)
    bounds = {"at least": spec.least, "above": spec.above, "at most": spec.most, "below": spec.below}
    valid = [*(() if is_told else choices), *(f"{words} {end}" for words, end in bounds.items() if end is not None)]
    return Entry(usage, spec.help, setting.key, _default(setting), ", ".join(valid), spec.may_change)


def _default(setting: Setting) -> str:
    """Nothing for a setting that is simply unset or off, or whose help says what its default is."""
    if "(default: " in setting.spec.help:
        return ""
    default = plain(_DEFAULTS[setting.key])
    if default is None or default is False or default in ([], {}, ""):
        return ""
    return default if isinstance(default, str) else json.dumps(default)


def _placeholder(setting: Setting) -> str:
    if setting.spec.metavar:
        return setting.spec.metavar
    kinds = _parts(setting.kind)
    if dict in kinds:
        return "{...}"
    if tuple in kinds:
        return "[...]"
    if choices := _choices(setting.kind):
        return "|".join(choices) if len(choices) <= 3 else "NAME"
    names = {bool: "true|false", int: "N", float: "X"}
    return next((name for kind, name in names.items() if kind in kinds), "TEXT")


def _choices(kind: Any) -> list[str]:
    return [part for part in _parts(kind) if isinstance(part, str)]


def _parts(kind: Any) -> list[Any]:
    """The types and literal values that an annotation is made of, however deeply nested."""
    return [typing.get_origin(kind) or kind, *(part for each in typing.get_args(kind) for part in _parts(each))]
