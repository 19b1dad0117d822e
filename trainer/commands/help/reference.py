"""Writes the reference of settings: `python -m trainer.commands.help.reference docs/settings.md`."""

import re
import sys
import textwrap
from pathlib import Path

from trainer.commands.help.entries import Entry
from trainer.commands.help.topics import Topic, topics

COMMAND = "python -m trainer.commands.help.reference docs/settings.md"

_OPENING = f"""\
# Settings

```sh
python train.py --batch-size 128 --set optimizer.args.beta1=0.8
python train.py --help optimizer
```

Every setting has a key, which you can use with `--set` or in a [YAML file](usage.md#settings). The common ones have a
flag too. Each heading below is a topic of `--help`. An empty default means unset or off. A ✓ under "Resume" means that
you may change the setting when you `--resume`. [GluonCV's flags](gluoncv.md) have a page of their own.

This page is generated from the definitions of the settings, by
`{COMMAND}`."""


def reference() -> str:
    pages = topics()
    links = ", ".join(f"[{name}](#{_anchor(topic.title)})" for name, topic in pages.items())
    return "\n\n".join([_OPENING, _wrapped(links), *(_section(name, topic) for name, topic in pages.items())]) + "\n"


def _section(name: str, topic: Topic) -> str:
    head = "| Flag | Key | Meaning | Default | Valid | Resume |\n|---|---|---|---|---|---|"
    table = "\n".join([head, *map(_row, topic.entries)])
    return "\n\n".join([f"## {topic.title}", _wrapped(f"`--help {name}`. {_prose(topic.note)}"), table])


def _row(entry: Entry) -> str:
    _, is_keyed, value = entry.usage.partition(f"--set {entry.key}=")
    flag, key = ("", f"{entry.key}={value}") if is_keyed else (entry.usage, entry.key)
    cells = _code(flag), _code(key), _prose(entry.meaning), _code(entry.default), entry.valid, "✓" * entry.may_change
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _prose(text: str) -> str:
    """Flags are set as code, and so is a token such as <unk>, which Markdown would take for a tag."""
    return re.sub(r"--list \w+|--[a-z][\w-]*|<\w+>", lambda match: _code(match[0]), text)


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {COMMAND}")
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
