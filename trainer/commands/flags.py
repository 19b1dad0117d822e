"""The flags, generated from the settings. Their help is in `help/`."""

import argparse
import json
import re
import shlex
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from trainer import __version__
from trainer.base.errors import InputError, unknown_name
from trainer.base.yaml_text import parse_yaml
from trainer.commands.gluoncv.aliases import ALIASES, OTHER_FLAGS, OTHER_SCRIPTS, RECIPES, SHORT_FORMS
from trainer.commands.gluoncv.translation import Translation
from trainer.config.keys import flatten
from trainer.config.schema import SETTINGS, Setting

LISTS = ("networks", "tasks", "datasets", "optimizers", "schedules", "initializers", "recipes", "gluoncv-flags")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See --help.")


def parse_flags(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[Any]]:
    """The parsed flags, and the sources of settings among them for `load_config`. `flags.notes` are for the log."""
    parser = _build_parser()
    script, arguments = _without_script(arguments)
    flags, unknown = parser.parse_known_args([_with_dashes(argument) for argument in arguments])
    if unknown and (flag := unknown[0].partition("=")[0]) in OTHER_FLAGS:
        raise InputError(f"{flag} belongs to GluonCV's train_horovod.py, which is not covered: {OTHER_FLAGS[flag]}.")
    if unknown and unknown[0].startswith("-"):
        raise unknown_name("flag", unknown[0].partition("=")[0], parser._option_string_actions, list_valid=False)
    if unknown:
        cure = (
            "If the shell made it from a pattern, put that in quotes." if Path(unknown[0]).is_file() else "See --help."
        )
        raise InputError(f"'{unknown[0]}' follows no flag that takes a value. {cure}")
    values = {
        key: ",".join(value) if isinstance(value, list) and key != "mode.compare" else value
        for key, value in vars(flags).items()
        if key in SETTINGS
    }
    if "use_gpu" in flags:
        wanted = flatten({"use_gpu": flags.use_gpu})
        if wanted and values.setdefault("devices.contexts", "gpu").startswith("cpu"):
            raise InputError("--use-gpu and --devices cpu contradict each other.")
    aliases = {flag: text for flag, text in vars(flags).items() if flag in ALIASES}
    translation = Translation(script, flags.config, aliases, values)
    flags.notes = translation.notes
    return flags, [*translation.configs, translation.settings, *map(_assignment, flags.set)]


def as_flags(settings: Mapping[str, Any]) -> str:
    """The settings as they would be typed in a shell."""
    words = []
    for key, value in settings.items():
        flag = SETTINGS[key].spec.flag
        words += (
            [f"--{flag}", str(value)]
            if flag and isinstance(value, str | float)
            else ["--set", f"{key}={json.dumps(value)}"]
        )
    return shlex.join(words)


def _without_script(arguments: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """A pasted command line may start with the name of the script that it was for."""
    name = Path(arguments[0]).name if arguments and not arguments[0].startswith("-") else ""
    if name in OTHER_SCRIPTS:
        raise InputError(f"{name} has no counterpart: {OTHER_SCRIPTS[name]}. These have: {', '.join(RECIPES)}.")
    return (name, arguments[1:]) if name in RECIPES else (None, arguments)


def _with_dashes(argument: str) -> str:
    name, equals, value = argument.partition("=")
    return name.replace("_", "-") + equals + value if argument.startswith("--") else argument


def _assignment(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not '{text}'.")
    resolved = next(iter(flatten({key: ""})))
    if SETTINGS[resolved].kind in (str, str | None) and value != "null" and not value.startswith("{"):
        return {key: value}  # a pattern or a path is not YAML
    try:
        return {key: parse_yaml(value)}
    except InputError as error:
        raise InputError(f"--set {key}: the value is not YAML ({error})") from error


def _build_parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser._negative_number_matcher = re.compile(r"-[\d.]")  # argparse would take -1e-3 for a flag
    parser.add_argument("--config", action="append", default=[])
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--list", choices=LISTS)
    parser.add_argument("--help", "-h", nargs="?")  # `main` answers it first; here it is for a misspelling to find
    parser.add_argument("--version", action="version", version=f"gluon-train {__version__}")
    for entry in SETTINGS.values():
        if entry.spec.flag:
            _add_flag(parser, entry)
    _add_switch(parser, "use-gpu", "use_gpu")
    for flag, alias in ALIASES.items():
        bare: dict[str, Any] = {"nargs": "?", "const": True} if alias.is_switch else {}
        parser.add_argument(flag, *SHORT_FORMS.get(flag, ()), dest=flag, default=argparse.SUPPRESS, **bare)
    return parser


def _add_flag(parser: _Parser, entry: Setting) -> None:
    flag, kind = entry.spec.flag or "", entry.kind
    if kind is bool:
        _add_switch(parser, flag, entry.key)
        return
    many: dict[str, Any] = {"nargs": "+"} if typing.get_origin(kind) is tuple else {}
    many |= {"action": "extend"} if entry.spec.repeatable else {}
    many |= {"nargs": "?", "const": entry.spec.bare} if entry.spec.bare else {}
    parser.add_argument(f"--{flag}", dest=entry.key, default=argparse.SUPPRESS, **many)


def _add_switch(parser: _Parser, flag: str, key: str) -> None:
    parser.add_argument(f"--{flag}", dest=key, nargs="?", const=True, default=argparse.SUPPRESS)
    parser.add_argument(f"--no-{flag}", dest=key, action="store_false", default=argparse.SUPPRESS)
