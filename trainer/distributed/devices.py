"""Contexts and threads."""

import logging
import os
from collections.abc import Sequence

from trainer.base import cuda
from trainer.base.arrays import error_text
from trainer.base.cores import allowed_cpus, default_threads
from trainer.base.errors import InputError
from trainer.base.internals import call_library
from trainer.base.mx import CUDA_PROBLEM, HAS_CUDA, Context, mx, start_engine
from trainer.config.sections import DeviceSettings
from trainer.distributed import World
from trainer.distributed.sharing.turns import Demand, Turns

log = logging.getLogger(__name__)

_ALONE = World()


def select_contexts(settings: DeviceSettings, world: World = _ALONE) -> list[Context]:
    """One context for each tower. A bare `gpu` means every GPU; the ranks on a machine deal them out."""
    kind, _, listed = settings.contexts.partition(":")
    numbers = [int(number) for number in listed.split(",")] if listed else []
    if kind == "cpu":
        start_engine(for_gpu=False)
        return [mx.cpu(number) for number in numbers or [0]]
    present = _count_gpus()
    if max(numbers, default=0) >= present:
        raise InputError(f"--devices {settings.contexts} needs a GPU that is not there: {present} found.")
    numbers = own_gpus(numbers or list(range(present)), world)
    for number in numbers:
        _check_card(number)
    if problem := cuda.missing_driver_link():
        raise InputError(problem)
    cuda.set_deterministic(settings.deterministic)
    if start_engine(for_gpu=True):
        log.warning(
            "MXNet's engine runs one operator at a time, which slows a GPU down. "
            "Unset MXNET_ENGINE_TYPE, or use the GPU in a process that has not trained on a CPU."
        )
    return [mx.gpu(number) for number in numbers]


def card_names(contexts: Sequence[Context]) -> list[str]:
    return [str(cuda.find_card(context.device_id)) for context in contexts if context.device_type == "gpu"]


def _count_gpus() -> int:
    if CUDA_PROBLEM:
        raise InputError(f"A GPU was asked for, but the CUDA build of {CUDA_PROBLEM} --devices cpu works without it.")
    if not HAS_CUDA:
        cause = (
            "pip has written the CPU build over the CUDA build"
            if cuda.cuda_wheel_folder()
            else "this build of MXNet has no CUDA"
        )
        raise InputError(f"A GPU was asked for, but {cause}. Run `{cuda.INSTALL}`, or use --devices cpu.")
    try:
        return mx.context.num_gpus()
    except mx.MXNetError as error:
        raise InputError(
            f"A GPU was asked for, but CUDA does not start: {error_text(error)}. "
            "Check that nvidia-smi shows a card, and a driver of release 520 or later."
        ) from error


def _check_card(number: int) -> None:
    """Else its first operator would fail with "no kernel image". A build from source may know other cards."""
    if cuda.cuda_wheel_folder() and not (card := cuda.find_card(number)).suits_the_wheels:
        raise InputError(
            f"gpu:{number} is a {card}. MXNet's CUDA build runs only on 5.0 to 8.9, from Maxwell to Ada. "
            "Name another card in --devices, or use --devices cpu."
        )


def own_gpus(numbers: list[int], world: World) -> list[int]:
    each = len(numbers) // world.local_size
    # With fewer GPUs than ranks they are shared. A scheduler may also show each rank just its own.
    return numbers[world.local_rank * each :][:each] if each else [numbers[world.local_rank % len(numbers)]]


def turns_at_cores(settings: DeviceSettings, threads: int, world: World = _ALONE) -> Turns:
    """The ranks of a job need their cores at the same time, so the first one queues for them all.

    A job on several machines would hold up each of them while it waits at another, so it takes no turns.
    """
    ranks = world.gather((threads, allowed_cpus()))
    if settings.is_gpu or not (world.is_main_rank and world.local_size == world.size):
        return Turns(None)
    counts, cpus = zip(*ranks, strict=True)
    return Turns(Demand(sum(counts), max(counts) > 1, frozenset().union(*cpus)), watches_load=world.size == 1)


def select_threads(settings: DeviceSettings, world: World = _ALONE) -> int:
    threads = settings.threads or default_threads(world.sharing_cores)
    runs_inline = start_engine(settings.is_gpu)
    call_library("MXSetNumOMPThreads", threads)
    if not (runs_inline or settings.is_gpu) and os.environ.get("OMP_NUM_THREADS") != str(threads):
        log.warning(
            "MXNet's threaded engine is running and keeps its own thread count. For full speed, "
            "import Trainer before MXNet makes its first array, or set OMP_NUM_THREADS=%d.",
            threads,
        )
    return threads
