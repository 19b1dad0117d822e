"""The flags and their help, generated from the settings."""

import argparse
import json
import re
import shlex
import textwrap
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from trainer import __version__
from trainer.base.errors import InputError, unknown_name
from trainer.base.settings import plain
from trainer.base.yaml_text import parse_yaml
from trainer.commands.gluoncv.aliases import ALIASES, OTHER_FLAGS, OTHER_SCRIPTS, RECIPES, SHORT_FORMS
from trainer.commands.gluoncv.translation import Translation
from trainer.config import Config
from trainer.config.keys import flatten
from trainer.config.schema import SECTIONS, SETTINGS, Setting

LISTS = ("networks", "tasks", "datasets", "optimizers", "schedules", "initializers", "recipes", "gluoncv-flags")

_EXAMPLES = """examples:
  %(prog)s                                    train on scikit-learn's digits
  %(prog)s --config fashion_mnist             train a recipe
  %(prog)s --data photos/ --network resnet18_v1b --experiment-dir runs/pets
  %(prog)s --experiment-dir runs/pets --resume
  %(prog)s --experiment-dir runs/pets --only-test
  %(prog)s --optimizer rmsprop --lr 0.01 --set optimizer.args.decay=0.95

Settings come from the defaults, then --config, then flags. A flag also works with
underscores, and a switch as --no-x or with a value (--resume True).
The flags of GluonCV's training scripts work too: --list gluoncv-flags names them."""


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
    parser = _Parser(
        usage="%(prog)s [flags]",
        description="Train, resume and test MXNet Gluon models.",
        epilog=_EXAMPLES,
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34),
        allow_abbrev=False,
    )
    parser._negative_number_matcher = re.compile(r"-[\d.]")  # argparse would take -1e-3 for a flag
    general = parser.add_argument_group("Settings")
    general.add_argument(
        "--config",
        action="append",
        default=[],
        metavar="FILE",
        help="YAML, a Caffe solver.prototxt, or a recipe's name; repeatable",
    )
    general.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting; repeatable")
    general.add_argument("--list", choices=LISTS, metavar="WHAT", help=f"print the {', '.join(LISTS)}")
    general.add_argument("--version", action="version", version=f"gluon-train {__version__}")
    groups = {"": general} | {name: parser.add_argument_group(section.__doc__) for name, section in SECTIONS.items()}
    for key, entry in SETTINGS.items():
        group = groups[key.rpartition(".")[0]]
        if entry.spec.flag:
            _add_flag(group, entry)
        else:
            line = textwrap.fill(f"--set {key}: {_help(entry)}", 100, subsequent_indent="      ")
            group.description = f"{group.description or ''}{line}\n"
    _add_switch(groups["devices"], "use-gpu", "use_gpu", "the same as --devices gpu")
    for flag, alias in ALIASES.items():
        bare: dict[str, Any] = {"nargs": "?", "const": True} if alias.is_switch else {}
        spellings = flag, *SHORT_FORMS.get(flag, ())
        parser.add_argument(*spellings, dest=flag, default=argparse.SUPPRESS, help=argparse.SUPPRESS, **bare)
    return parser


def _add_flag(group: argparse._ArgumentGroup, entry: Setting) -> None:
    flag, kind, text = entry.spec.flag or "", entry.kind, _help(entry).replace("%", "%%")
    if kind is bool:
        _add_switch(group, flag, entry.key, text)
        return
    is_choice = typing.get_origin(kind) is typing.Literal
    metavar = entry.spec.metavar or (
        "|".join(typing.get_args(kind)) if is_choice else "N" if kind in (int, int | None) else "X"
    )
    many: dict[str, Any] = {"nargs": "+"} if typing.get_origin(kind) is tuple else {}
    many |= {"action": "extend"} if entry.spec.repeatable else {}
    many |= {"nargs": "?", "const": entry.spec.bare} if entry.spec.bare else {}
    group.add_argument(f"--{flag}", dest=entry.key, default=argparse.SUPPRESS, metavar=metavar, help=text, **many)


def _add_switch(group: argparse._ArgumentGroup, flag: str, key: str, text: str) -> None:
    group.add_argument(
        f"--{flag}", dest=key, nargs="?", const=True, default=argparse.SUPPRESS, metavar="BOOL", help=text
    )
    group.add_argument(
        f"--no-{flag}", dest=key, action="store_false", default=argparse.SUPPRESS, help=argparse.SUPPRESS
    )


def _help(entry: Setting) -> str:
    default = plain(Config()[entry.key])
    return f"{entry.spec.help} (default: {str(default).lower()})" if default else entry.spec.help
