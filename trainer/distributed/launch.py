"""Noticing a launcher, and being one for --ranks."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from trainer.base.errors import InputError
from trainer.base.imports import how_to_install

# Those of Open MPI, of MVAPICH, and of MPICH and Intel MPI.
_MPI_SIZES = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE")
_SRUN_SIZE = "SLURM_STEP_NUM_TASKS"  # SLURM_NTASKS would not do: it is also set around a lone process


class Announcement(NamedTuple):
    ranks: int | None
    """None if only MPI can tell."""
    variable: str = ""


def announced_ranks() -> Announcement:
    """How many ranks the innermost launcher says that it started. An outer one's variables are inherited too."""
    sizes = {name: int(os.environ[name]) for name in (*_MPI_SIZES, _SRUN_SIZE) if os.environ.get(name, "").isdigit()}
    # srun is always the outermost, and may set PMI_SIZE as well.
    of_srun = (_SRUN_SIZE, "PMI_SIZE") if sizes.get("PMI_SIZE") == sizes.get(_SRUN_SIZE) else (_SRUN_SIZE,)
    if names := [name for name in sizes if name not in of_srun] or list(sizes):
        innermost = next((name for name in names if sizes[name] > 1), names[0])
        return Announcement(sizes[innermost], innermost)
    return Announcement(None if "PMIX_RANK" in os.environ or "PMI_PORT" in os.environ else 1)


def command_to_run_alone() -> str:
    names = [name for name in (*_MPI_SIZES, _SRUN_SIZE, "PMIX_RANK", "PMI_PORT") if name in os.environ]
    return " ".join(["env", *(f"-u {name}" for name in names)])


def become_launcher(ranks: int, command: Sequence[str]) -> NoReturn:
    """Turn this process into mpiexec, so that its signals reach the ranks and their status is its own."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (launcher := shutil.which("mpiexec", path=path)):
        raise InputError(f"--ranks needs MPI's mpiexec. {how_to_install('mpi')}")
    sys.stdout.flush()
    os.execv(launcher, [launcher, "-n", str(ranks), *command])
