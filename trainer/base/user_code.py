"""Functions named as FILE.py:FUNC. They are loaded by path, and copied into the run that uses them."""

import hashlib
import importlib.util
import inspect
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError, TrainerError, unknown_name

log = logging.getLogger(__name__)

ORIGIN_FILE = "origin.txt"
"""Lies beside a run's copy of a file, and holds the original's path."""

FROM_PYTHON = "python"
"""Stands in a run's settings for a network or data that the caller passed as an object."""

_OUR_PACKAGES = ("data", "networks", "trainer")


def is_reference(text: str) -> bool:
    return text.endswith(".py") or text.rpartition(":")[0].endswith(".py")


def without_folder(value: Any) -> Any:
    """A setting's value, with each FILE.py:NAME in it as it is wherever the file lies."""
    if isinstance(value, list | tuple):
        return [without_folder(item) for item in value]
    return Path(value).name if isinstance(value, str) and is_reference(value) else value


def takes_no_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, function = reference.rpartition(":")
    if not file.endswith(".py") or not function:
        raise InputError(f"'{reference}' names no function or class: write it as FILE.py:NAME.")
    return Path(file), function


@dataclass(frozen=True)
class UserFunction:
    reference: str
    function: Callable[..., Any]
    files: dict[str, bytes]  # what a copy needs: the file, the modules beside it that it imported, and its origin

    def checksum(self) -> str:
        """It stays the same when the files move, as they do into a run's folder."""
        contents = [content for name, content in sorted(self.files.items()) if name != ORIGIN_FILE]
        return hashlib.sha256(b"\0".join([split_reference(self.reference)[1].encode(), *contents])).hexdigest()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _blamed_on(self.reference):
            return self.function(*args, **kwargs)


def announce_code(source: str | Path) -> None:
    """The settings that name it may be somebody else's, so this is said even under --quiet."""
    log.warning("Running Python code from %s", source, extra={"notice": True})


def load_function(reference: str, also: tuple[type, ...] = ()) -> UserFunction:
    """The name may `also` be that of an object of these types."""
    path, name = split_reference(reference)
    if not path.is_file():
        raise InputError(f"There is no file {path} (named in '{reference}').")
    announce_code(path)
    path = path.resolve()
    origin_note = path.with_name(ORIGIN_FILE)
    origin = Path(origin_note.read_text()) if origin_note.is_file() and path.parents[1].name == "code" else path

    spec = importlib.util.spec_from_loader(f"user_code_{path.stem}", loader=None)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(origin)  # so that a copy still finds the files beside the original
    files = {path.name: path.read_bytes(), ORIGIN_FILE: str(origin).encode()}
    with _blamed_on(reference), _imports_beside(path, files):
        exec(compile(files[path.name], path, "exec"), vars(module))
    if str(origin.parent) not in sys.path:
        sys.path.append(str(origin.parent))  # for imports inside functions

    function: Any = getattr(module, name, None)
    if not (callable(function) or isinstance(function, also)):
        defined = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == spec.name]
        raise unknown_name(f"function or class in {path.name}", name, defined)
    return UserFunction(reference, function, files)


@contextmanager
def _imports_beside(path: Path, files: dict[str, bytes]) -> Iterator[None]:
    """Let the file import its neighbours, even a `data.py`, and add those that it does import to `files`."""
    folder = path.parent
    clashes = [name for name in _OUR_PACKAGES if (folder / f"{name}.py").exists() or _is_foreign(folder / name)]
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in clashes}
    known, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # reading a run changes none of its files
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            file, top = Path(getattr(sys.modules[name], "__file__", None) or ""), name.partition(".")[0]
            is_neighbour = file == folder / f"{top}.py" or file.is_relative_to(folder / top)
            if is_neighbour and (top in clashes or top not in _OUR_PACKAGES):
                files[str(file.relative_to(folder))] = file.read_bytes()
                del sys.modules[name]  # the next file may have other neighbours of the same names
        sys.modules.update(ours)


def _is_foreign(package: Path) -> bool:
    return (package / "__init__.py").exists() and package.parent != Path(__file__).resolve().parents[2]


@contextmanager
def _blamed_on(reference: str) -> Iterator[None]:
    try:
        yield
    except TrainerError:
        raise
    except Exception as error:
        name = split_reference(reference)[0].name
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(name)]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{reference} failed{place}: {type(error).__name__}: {error}") from error
