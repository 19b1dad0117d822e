"""Importing libraries that would otherwise drag in, or trip over, other packages."""

import importlib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trainer.base.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    """A library that only some users need, from one of the package's optional extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {module} ({error}). Install it: pip install 'gluon-train[{extra}]'") from error


@contextmanager
def importing_without(*packages: str) -> Iterator[None]:
    """Make `packages` look uninstalled, and silence the deprecation warnings of retired code."""
    loaded = {name: sys.modules.pop(name) for name in packages if name in sys.modules}
    sys.modules.update(dict.fromkeys(packages))  # type: ignore[arg-type]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for name in packages:
            del sys.modules[name]
        sys.modules.update(loaded)
