"""The one place that imports and sets up MXNet: `from trainer.base.mx import mx`."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from trainer.base import cuda
from trainer.base.cores import default_threads
from trainer.base.errors import TrainerError
from trainer.base.imports import importing_without

# MXNet ships no type information; these names say what an `Any` is.
NDArray: TypeAlias = Any
Block: TypeAlias = Any
NDArrays: TypeAlias = Mapping[str, NDArray]
Context: TypeAlias = Any
Parameter: TypeAlias = Any

_ENGINE, _INLINE = "MXNET_ENGINE_TYPE", "NaiveEngine"
# Whether the engine can be named as MXNet loads: not if the caller has imported it, or if a GPU may be wanted.
_LOADS_INLINE = "mxnet" not in sys.modules and not cuda.cuda_wheel_folder()

# MXNet names `np.bool` on import, which NumPy 1.24 removed.
vars(np).setdefault("bool", bool)


@contextmanager
def _environment_default(name: str, value: str) -> Iterator[None]:
    """Show MXNet a variable that the user has not set, without passing it on to child processes."""
    if name in os.environ:
        yield
        return
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]


def _import_mxnet() -> Any:
    # Without the variable MXNet uses half the cores. It imports these two, for over a second, only for dead code.
    with (
        _environment_default("OMP_NUM_THREADS", str(default_threads())),
        importing_without("sklearn", "scipy.stats"),
        # Python's operators, such as a fused piece's backward pass, choose their thread as the library loads.
        _environment_default(_ENGINE, _INLINE) if _LOADS_INLINE else nullcontext(),
    ):
        import mxnet
    return mxnet


def _load() -> tuple[Any, str | None]:
    """MXNet, and why the CUDA build was passed over, if it was: without a driver, the CPU build still serves."""
    if folder := cuda.cuda_wheel_folder():
        cuda.set_deterministic(True)  # before NVIDIA's libraries can look
    try:
        return _import_mxnet(), None
    except OSError as error:
        if not (folder and folder.name == cuda.OWN_FOLDER):
            raise TrainerError(cuda.explain_load_error(error)) from error
        problem = cuda.explain_load_error(error)
    sys.path[:] = [entry for entry in sys.path if Path(entry) != folder]
    for name in [name for name in sys.modules if name.partition(".")[0] == "mxnet"]:
        del sys.modules[name]
    return _load()[0], problem


def start_engine(for_gpu: bool) -> bool:
    """Start the engine that suits the device, unless one runs. Says whether operators run in the calling thread.

    On a CPU each operator already fills every core, so the threaded engine only adds hand-overs.
    """
    global _runs_inline
    if _runs_inline is None:
        _runs_inline = _INLINE.encode() in _announced_start("ThreadedEnginePerDevice" if for_gpu else _INLINE)
        if _runs_inline:
            _keep_inline_across_forks()
        if _runs_inline and not _LOADS_INLINE:
            _fork_once()
    return _runs_inline


def _keep_inline_across_forks() -> None:
    """At every fork, MXNet reads the engine's name again for Python's operators.

    Without it they would run on another thread, with a second team of OpenMP threads that slows the first.
    """

    def restore() -> None:
        if _ENGINE not in os.environ:
            os.unsetenv(_ENGINE)

    os.register_at_fork(before=lambda: os.putenv(_ENGINE, _INLINE), after_in_parent=restore, after_in_child=restore)


def _fork_once() -> None:
    """Only a fork moves Python's operators to the calling thread. Their own would ignore `--threads`."""
    with warnings.catch_warnings(), suppress(OSError):  # there may be no process to spare, or SIGCHLD is ignored
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which the child does not need
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)


def _announced_start(engine: str) -> bytes:
    """MXNet starts its engine on first use, and announces a chosen one on standard error."""
    read_end, write_end = os.pipe()
    sys.stderr.flush()
    stderr = os.dup(2)
    os.dup2(write_end, 2)
    try:
        with _environment_default(_ENGINE, engine):
            mx.nd.waitall()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(write_end)
    with os.fdopen(read_end, "rb") as announcement:
        os.set_blocking(read_end, False)
        return announcement.read() or b""


_runs_inline: bool | None = None
mx, CUDA_PROBLEM = _load()
HAS_CUDA: bool = mx.runtime.Features().is_enabled("CUDA")
if not HAS_CUDA:  # the device is known already, and the caller may make arrays before it makes a Trainer
    start_engine(for_gpu=False)
