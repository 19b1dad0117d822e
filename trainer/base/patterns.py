"""Choosing parameters by their structural names."""

import re
from collections.abc import Iterable

from trainer.base.errors import InputError


def select(pattern: str, names: Iterable[str], purpose: str) -> list[str]:
    """The names in which `pattern` is found. To find none is an error: it is nearly always a typo."""
    names = list(names)
    if chosen := [name for name in names if re.search(pattern, name)]:
        return chosen
    shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(
        f"The pattern '{pattern}' of {purpose} matches no parameter. It can match: {shown} (--summary lists them all)."
    )
