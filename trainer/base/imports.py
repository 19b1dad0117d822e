"""Importing libraries that would otherwise drag in, or trip over, other packages."""

import importlib
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError

_ROOT = Path(__file__).resolve().parents[2]


def import_extra(module: str, extra: str) -> Any:
    """A library that only some users need, from one of the package's optional extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {module} ({error}). {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    """The project is on no index, so pip knows its name only where it is installed. A clone goes by its path."""
    is_clone = (_ROOT / "train.py").is_file() and (_ROOT / "pyproject.toml").is_file()
    project = ["--editable", f"{_ROOT}[{extra}]"] if is_clone else [f"gluon-train[{extra}]"]
    return f"Install it with:\n  {shlex.join([sys.executable, '-m', 'pip', 'install', *project])}"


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
