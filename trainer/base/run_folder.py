"""The names inside a run's folder."""

from pathlib import Path

from trainer.base.errors import InputError

CONFIG, SUMMARY, METRICS, LOG = "config.yaml", "summary.json", "metrics.jsonl", "train.log"
PAGE, FINDINGS, TENSORBOARD = "report.html", "findings.json", "tensorboard"
CHECKPOINTS, FITTED, CODE = "checkpoints", "fitted", "code"
GIVEN = (
    "given.json"  # the keys in the settings that the user gave, as opposed to defaults and what followed from the data
)
SWEEP = "sweep-state.json"  # in the folder that holds a sweep's runs


def holds_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file()


def holds_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()


def has_checkpoint(folder: Path) -> bool:
    return any((folder / CHECKPOINTS).glob("step-*"))


def no_run_error(folder: str | Path, cure: str = "Check the path.") -> InputError:
    if holds_sweep(Path(folder).expanduser()):
        return InputError(f"{folder} holds a sweep. Name one of its trials: its {SUMMARY} says which is the best.")
    return InputError(f"There is no run in {folder}: it has no {CONFIG}. {cure}")
