"""Telling the user which settings were picked for the data, and which were not."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from trainer.base.settings import plain

log = logging.getLogger(__name__)

_WIDTH = 80


def log_picked(values: Mapping[str, Any]) -> None:
    """In the order of their keys, on as few lines as fit any terminal."""
    lines: list[str] = []
    for item in (f"{key}={_text(values[key])}" for key in sorted(values)):
        if lines and len(longer := f"{lines[-1]}  {item}") <= _WIDTH:
            lines[-1] = longer
        else:
            lines.append(f"  {item}")
    log.info("Picked for this data:\n%s", "\n".join(lines))


def log_not_picked(causes: Sequence[str], values: Mapping[str, tuple[Any, Any]]) -> None:
    """`causes` are the settings that were given. `values` has what each other one is, and what it would have been."""
    lines = [f"  {key} stays {_text(kept)}, instead of {_text(pick)}" for key, (kept, pick) in values.items()]
    log.info(
        "You set %s, so the trainer does not pick the related settings:\n%s", " and ".join(causes), "\n".join(lines)
    )


def _text(value: Any) -> str:
    """Short enough to read. The run's `config.yaml` has the exact values."""
    value = plain(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bool | None):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
