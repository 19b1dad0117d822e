"""A sweep's folder. Its files are the sweep's whole state, and each is replaced in one step, so a kill tears none."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import filelock

from trainer.base.errors import InputError
from trainer.base.run_folder import SWEEP
from trainer.base.writing import replace_file, strict_json, writing_to
from trainer.metrics.directions import Direction
from trainer.tools.sweep.space import Settings, Space, restored_space, saved_space

FORMAT = 1
TRIAL = "trial.json"

TrialStatus = Literal["running", "interrupted", "finished", "pruned", "diverged", "failed"]


@dataclass(frozen=True)
class Sweep:
    """What all the trials share."""

    space: Space
    fixed: dict[str, Any]
    """The settings that the command gave, by key."""
    trial_count: int
    metric: str
    direction: Direction
    conditions: dict[str, Any]
    """What must be the same in every trial, by its description, such as the validation split's fingerprint."""

    def cost(self, value: float) -> float:
        """The metric, turned so that lower is better."""
        return value if self.direction == "min" else -value


class Score(NamedTuple):
    """The metric at one validation. `percent` is of the trial's length, as steps differ with the batch size."""

    step: int
    percent: int
    value: float


@dataclass
class Trial:
    number: int
    settings: Settings
    status: TrialStatus = "running"
    value: float | None = None
    """The validation metric of its best checkpoint."""
    curve: list[Score] = field(default_factory=list)
    error: str | None = None
    test: dict[str, float] | None = None
    """None until it has won and been tested. Empty if there is no test split."""
    first_step: int = 0
    """The step from which it last started."""
    starts: int = 0
    """How often it has started from `first_step` since it last stopped in good order."""

    @property
    def name(self) -> str:
        return f"trial-{self.number:03d}"

    @property
    def has_ended(self) -> bool:
        return self.status not in ("running", "interrupted")


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Workers take turns to add a trial, and to write the files that they share."""
        lock = filelock.FileLock(self.path / ".sweep.lock")
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def read_sweep(self) -> Sweep:
        with _reading(self.path / SWEEP) as saved:
            return Sweep(space=restored_space(saved.pop("space")), **saved)

    def write_sweep(self, sweep: Sweep) -> None:
        _write(self.path / SWEEP, asdict(sweep) | {"space": saved_space(sweep.space)})

    def read_trials(self) -> list[Trial]:
        files = [file for file in self.path.glob(f"trial-*/{TRIAL}") if file.parent.name[6:].isdigit()]
        return sorted(map(_read_trial, files), key=lambda trial: trial.number)

    def write_trial(self, trial: Trial) -> None:
        """Only the worker that has claimed the trial may."""
        _write(self.path / trial.name / TRIAL, asdict(trial))


def _read_trial(file: Path) -> Trial:
    with _reading(file) as saved:
        return Trial(curve=[Score(*score) for score in saved.pop("curve")], **saved)


def _write(file: Path, values: dict[str, Any]) -> None:
    replace_file(file, f"{strict_json({'format': FORMAT, **values}, indent=2)}\n".encode(), make_folder=True)


@contextmanager
def _reading(file: Path) -> Iterator[dict[str, Any]]:
    try:
        saved = json.loads(file.read_bytes())
        if (version := saved.pop("format")) <= FORMAT:
            yield saved
            return
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged. Restore it, or start a new sweep in another --experiment-dir.") from error
    raise InputError(f"{file} has format {version}, and this release reads up to {FORMAT}. Upgrade gluon-train.")
