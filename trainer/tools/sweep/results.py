"""Where a sweep stands: its trials from best to worst, as JSON and as text."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.base.run_folder import CONFIG, PAGE
from trainer.base.writing import strict_json
from trainer.report.text import fitted_table, label, number, setting_text
from trainer.tools.sweep.folder import Sweep, Trial

_ORDER = ("finished", "pruned", "diverged", "failed", "running", "interrupted")
_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Results:
    sweep: Sweep
    trials: list[Trial]
    status: str = "running"

    @property
    def ranked(self) -> list[Trial]:
        """By validation alone. A pruned trial ranks by how far it got, and of equals the earlier comes first."""

        def rank(trial: Trial) -> tuple[float, ...]:
            reached = trial.curve[-1].percent if trial.status == "pruned" else 0
            return _ORDER.index(trial.status), -reached, self.sweep.cost(trial.value or 0), trial.number

        return sorted(self.trials, key=rank)

    @property
    def best(self) -> Trial | None:
        return next((trial for trial in self.ranked if trial.status == "finished"), None)

    @property
    def counts(self) -> str:
        statuses = [trial.status for trial in self.trials]
        return ", ".join(f"{statuses.count(status)} {status}" for status in _ORDER if status in statuses)

    def value_text(self, value: float | None) -> str:
        return "-" if value is None else number(self.sweep.metric, value)

    def setting_texts(self, trial: Trial) -> list[str]:
        return [setting_text(trial.settings[name]) for name in self.sweep.space]

    def to_json(self) -> str:
        best = self.best and _entry(self.best) | ({"test": self.best.test} if self.best.test else {})
        about = {"format": 1, "status": self.status, "metric": self.sweep.metric, "direction": self.sweep.direction}
        return strict_json({**about, "trials": list(map(_entry, self.trials)), "best": best}, indent=2)

    def as_text(self, folder: Path, program: str) -> str:
        """`program` starts the command that repeats the winner."""
        sweep, metric = self.sweep, label(self.sweep.metric)
        rows = [
            [trial.name, trial.status, self.value_text(trial.value), *self.setting_texts(trial)]
            for trial in self.ranked[:_ROWS_SHOWN]
        ]
        lines = [fitted_table([["run", "status", f"val {metric}", *sweep.space], *rows], text_columns=2), ""]
        is_exhausted = len(self.trials) < sweep.trial_count
        lines.append(f"Trials: {self.counts}.{' There are no other settings to try.' * is_exhausted}")
        if best := self.best:
            test = (
                f", test {self.value_text(best.test.get(sweep.metric))}" if best.test else ". There is no test split."
            )
            lines.append(f"Best: {best.name}, with validation {metric} {self.value_text(best.value)}{test}")
            lines.append(f"To repeat it:\n  {program} --config {shlex.quote(str(folder / best.name / CONFIG))}")
        return "\n".join([*lines, f"Report: {folder / PAGE}"])


def _entry(trial: Trial) -> dict[str, Any]:
    entry = {"run": trial.name, "status": trial.status, "value": trial.value, "settings": trial.settings}
    return entry | ({"error": trial.error} if trial.error else {})
