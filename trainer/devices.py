"""Contexts and threads."""

import logging
import os

from trainer.base.arrays import Context
from trainer.base.cores import default_threads
from trainer.base.errors import InputError
from trainer.base.mx import mx, set_threads
from trainer.config.sections import DeviceSettings

log = logging.getLogger(__name__)


def select_contexts(settings: DeviceSettings) -> list[Context]:
    """One context for each tower. A bare `gpu` means every GPU."""
    kind, _, listed = settings.contexts.partition(":")
    numbers = [int(number) for number in listed.split(",")] if listed else []
    if kind == "cpu":
        return [mx.cpu(number) for number in numbers or [0]]
    if not mx.runtime.Features().is_enabled("CUDA"):
        raise InputError(
            "A GPU was asked for, but this build of MXNet has no CUDA. "
            "Install mxnet-cu112 or mxnet-cu117 in its place, or use --devices cpu."
        )
    try:
        present = mx.context.num_gpus()
    except mx.MXNetError:  # no driver
        present = 0
    if max(numbers, default=0) >= present:
        raise InputError(f"--devices {settings.contexts} needs a GPU that is not there: {present} found.")
    return [mx.gpu(number) for number in numbers or range(present)]


def select_threads(settings: DeviceSettings) -> int:
    threads = settings.threads or default_threads()
    is_cpu_only = settings.contexts.startswith("cpu")
    if not set_threads(threads) and is_cpu_only and os.environ.get("OMP_NUM_THREADS") != str(threads):
        log.warning(
            "MXNet's threaded engine is running and keeps its own thread count. For full speed, "
            "import Trainer before MXNet makes its first array, or set OMP_NUM_THREADS=%d.",
            threads,
        )
    return threads
