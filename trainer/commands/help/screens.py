"""The text of --help: one screen to start with, and a page for each topic."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from trainer.base.errors import InputError, unknown_name
from trainer.commands.gluoncv.aliases import RECIPES, meanings
from trainer.commands.help.entries import Entry, entry_of
from trainer.commands.help.topics import Topic, task_topic, topic_of, topic_of_section, topics
from trainer.commands.program import program
from trainer.config.schema import SECTIONS, SETTINGS

WIDTH = 80
_INDENT = 28

_OVERVIEW = """\
Train, resume and test MXNet Gluon models. The task, the network and the recipe
follow from the data, unless you name them.

Examples:
  {program} --epochs 3    # on scikit-learn's digits, in seconds
  {program} --data photos/ --pretrained --experiment-dir runs/pets
  {program} --data houses.csv --label price
  {program} --experiment-dir runs/pets --predict new-photos/

Training:
  --data PATH           images, a table, text or TFRecords (default: digits)
  --label COLUMN        the column of a table to predict
  --experiment-dir DIR  the run's folder (default: new, in experiments/runs)
  --network NAME        one of --list networks, or your own as FILE.py:FUNC
  --pretrained          start from ImageNet weights
  --epochs N            how long to train
  --batch-size N        samples in a batch
  --lr X                the learning rate
  --devices cpu|gpu     where to train
  --config FILE         settings from YAML, or one of --list recipes

With the --experiment-dir of a run:
  --resume              carry on from where it stopped
  --only-test           score its best checkpoint
  --predict INPUT       predict a file or a folder; --output names the result
  --export onnx|mxnet   write the network for other programs

To find good settings:
  --sweep FILE          train --trials N runs with the values that FILE lists
  --compare RUN ...     show runs side by side

--help all shows every flag, --help FLAG one of them, and --help TOPIC these:
{topics}"""


def asked_topic(arguments: Sequence[str]) -> str | None:
    """What follows --help: "" if nothing does, and None if there is no --help. Other flags cannot stand in its way."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, _, topic = argument.partition("=")
        if flag in ("-h", "--help"):
            usual = "gluoncv" if Path(arguments[0]).name in RECIPES else ""
            return topic or ("" if following.startswith("-") else following) or usual
    return None


def help_text(asked: str) -> str:
    """`asked` is a topic, `all`, a task, a flag or a key. Nothing gives the overview."""
    pages, name = {**topics(), "gluoncv": _gluoncv()}, asked.lower().lstrip("-").replace("_", "-")
    if not name:
        names = _wrapped(", ".join(pages), "  ", "  ")
        return _OVERVIEW.format(program=program(), topics=names)
    if name == "all":
        return "\n\n".join(_page(topic, f" (--help {name})") for name, topic in pages.items())
    key = name.replace("-", "_")
    if topic := pages.get(topic_of_section(key) if key in SECTIONS else name) or task_topic(name):
        return _page(topic)
    for setting in SETTINGS.values():
        if key == setting.key or setting.spec.flag in (name, name.removeprefix("no-")):
            where = f"In YAML, its key is {setting.key}. --help {topic_of(setting)} shows those around it."
            return f"{_lines([entry_of(setting)], with_range=True)}\n\n{_wrapped(where)}"
    for page, topic in pages.items():
        if entries := [entry for entry in topic.entries if entry.usage.split()[0] == f"--{name}"]:
            return f"{_lines(entries)}\n\n--help {page} shows those around it."
    flags = [setting.spec.flag for setting in SETTINGS.values() if setting.spec.flag]
    error = unknown_name("help topic", asked, [*pages, *flags, *SETTINGS], list_valid=False)
    raise InputError(f"{error} The topics are:\n{_wrapped(', '.join([*pages, 'all']), '  ', '  ')}")


def _gluoncv() -> Topic:
    note = (
        f"A command line of {', '.join(RECIPES)} works as it is, with the script's name as its first word. "
        "This is what each of their flags means here."
    )
    return Topic("GluonCV's flags", note, [Entry(flag, meaning) for flag, meaning in meanings().items()])


def _page(topic: Topic, subtitle: str = "") -> str:
    """Flags come first, as the settings without one are rarely needed."""
    entries = sorted(topic.entries, key=lambda entry: entry.usage.startswith(f"--set {entry.key}="))
    note = [_wrapped(topic.note, "  ", "  "), ""] if topic.note else []
    return "\n".join([f"{topic.title}{subtitle}:", *note, _lines(entries)])


def _lines(entries: Iterable[Entry], with_range: bool = False) -> str:
    lines, margin = [], " " * _INDENT
    for entry in entries:
        has_range = entry.valid and (with_range or entry.usage.endswith("NAME"))
        text = entry.meaning + (f"; valid: {entry.valid}" if has_range else "")
        text += f" (default: {entry.default})" if entry.default else ""
        usage = f"  {entry.usage}  "
        if len(usage) > _INDENT:
            lines += [usage.rstrip(), _wrapped(text, margin, margin)]
        else:
            lines.append(_wrapped(text, usage.ljust(_INDENT), margin) or usage.rstrip())
    return "\n".join(filter(None, lines))


def _wrapped(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False, break_long_words=False
    )
