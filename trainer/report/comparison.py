"""Several runs side by side, from their settings, summaries, curves and fingerprints, without MXNet."""

import hashlib
import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.run_folder import CHECKPOINTS, CONFIG, METRICS, SUMMARY, holds_run, no_run_error
from trainer.base.settings import plain
from trainer.base.user_code import is_reference, split_reference
from trainer.config import Config
from trainer.config.saved import read_saved_settings
from trainer.config.schema import SETTINGS
from trainer.config.scoring import is_built_in, settings_behind
from trainer.metrics.directions import Directions, direction_of
from trainer.report import text
from trainer.report.page import markup
from trainer.report.page.charts import Series, chart, key
from trainer.report.page.history import History
from trainer.report.page.report import SPLIT_TITLES, best_step, falls
from trainer.report.text import label, number, page_label, setting_text

_SUMMARY_KEYS = ("status", "task", "global_step", "metrics", "best")
_DEFAULTS = Config()
_LEAST_CELL_WIDTH = 20


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    settings: dict[str, Any]
    summary: dict[str, Any]
    data: dict[str, str]
    """By split, a text that is equal where the data is."""

    def contest(self, split: str, metric: str) -> str:
        """A text that is equal for runs whose scores compare: the same task, data and meaning of the metric."""
        task, kind = self.settings.get("task"), self.settings.get("data.kind")
        keys = settings_behind(metric, task, kind)
        defaults = {key: plain(_DEFAULTS[key]) for key in keys}  # an older run may not have every setting
        own = {key: value for key, value in self.settings.items() if key in keys or key.rpartition(".")[0] in keys}
        code = [each for each in self.settings.get("run.metrics") or () if ".py:" in each]
        facts = [task, self.data[split], defaults | own, [] if is_built_in(metric, task, kind) else code]
        return json.dumps(facts, sort_keys=True)


class Comparison:
    def __init__(self, folders: Sequence[str]) -> None:
        """Each of `folders` is a run, or holds runs."""
        found = [run for folder in folders for run in _runs_in(Path(folder).expanduser())]
        unique = {run.resolve(): run for run in found}
        root = os.path.commonpath([path.parent for path in unique])
        self.runs = [_read(path.relative_to(root).as_posix(), run) for path, run in unique.items()]

    def differences(self) -> dict[str, list[Any]]:
        """The settings that differ, with each run's value."""
        keys = dict.fromkeys(key for run in self.runs for key in run.settings)
        values = {key: [run.settings.get(key) for run in self.runs] for key in keys}
        return {key: row for key, row in values.items() if any(value != row[0] for value in row)}

    def as_json(self) -> dict[str, Any]:
        differences = self.differences()
        return {
            "format": 1,
            "runs": [
                {
                    "name": run.name,
                    "folder": str(run.folder),
                    **run.summary,
                    "settings": {key: run.settings.get(key) for key in differences},
                }
                for run in self.runs
            ],
        }

    def as_text(self) -> str:
        header, rows = self._results()
        results = [
            [run.name, *(f"{cell}{'*' if is_best else ' '}" for cell, is_best in row)]
            for run, row in zip(self.runs, rows, strict=True)
        ]
        parts = [text.fitted_table([["run", *(f"{name} " for name in header)], *results], text_columns=2)]
        if any(is_best for row in rows for _, is_best in row):
            parts[0] += "\n* the best among the runs with the same data and metric"
        settings = [["setting", *(run.name for run in self.runs)], *_wrapped_cells(self._settings())]
        parts.append(text.fitted_table(settings, len(self.runs) + 1) if settings[1:] else "No setting differs.")
        return "\n\n".join(parts)

    def as_page(self) -> str:
        header, rows = self._results()
        names = [key(run.name, colour) for colour, run in enumerate(self.runs)]
        results = [
            [name, *(markup.tag("b", cell) if is_best else cell for cell, is_best in row)]
            for name, row in zip(names, rows, strict=True)
        ]
        settings = [[markup.tag("code", name), *values] for name, *values in self._settings()]
        return markup.document(
            f"{len(self.runs)} runs compared",
            "The results are those of each run's best checkpoint.",
            markup.card(None, markup.table(["run", *header], results)),
            markup.section("Training", markup.grid(self._charts(), kind="halves")),
            markup.section(
                "Settings that differ",
                markup.card(None, markup.table(["setting", *names], settings, "texts") if settings else "None."),
            ),
        )

    def _directions(self) -> Directions:
        return {run.settings.get("run.best_metric", ""): run.settings["run.best_mode"] for run in self.runs}

    def _metrics(self) -> list[str]:
        """Those that chose a checkpoint, then the loss."""
        deciding = [run.summary["best"]["metric"] for run in self.runs if run.summary["best"]]
        return list(dict.fromkeys([*deciding, "loss"]))

    def _results(self) -> tuple[list[str], list[list[tuple[str, bool]]]]:
        """The columns, and for each run its cells, each with whether it is the best of those that compare with it."""
        header = ["status", "steps", "best step"]
        rows = [
            [(cell, False) for cell in (own["status"], f"{own['global_step']:,}", f"{best_step(own['best']) or 0:,}")]
            for own in (run.summary for run in self.runs)
        ]
        for split in "val", "test":
            if len(kinds := dict.fromkeys(run.data[split] for run in self.runs if split in run.summary["metrics"])) > 1:
                header.append(f"{split} data")
                for row, run in zip(rows, self.runs, strict=True):
                    is_scored = split in run.summary["metrics"]
                    row.append((f"#{list(kinds).index(run.data[split]) + 1}" if is_scored else "-", False))
            for name in self._metrics():
                if cells := self._column(split, name):
                    header.append(f"{split} {label(name)}")
                    for row, cell in zip(rows, cells, strict=True):
                        row.append(cell)
        return header, rows

    def _column(self, split: str, name: str) -> list[tuple[str, bool]]:
        """No cells if no run has this metric. A best is one that beats another run in the same contest."""
        values = [run.summary["metrics"].get(split, {}).get(name) for run in self.runs]
        contests = [run.contest(split, name) for run in self.runs]
        rivals: dict[str, set[float]] = {}
        for contest, value in zip(contests, values, strict=True):
            if value is not None:
                rivals.setdefault(contest, set()).add(value)
        choose = min if direction_of(name, self._directions()) == "min" else max
        best = {contest: choose(scores) for contest, scores in rivals.items() if len(scores) > 1}
        cells = [
            ("-", False) if value is None else (number(name, value), value == best.get(contest))
            for contest, value in zip(contests, values, strict=True)
        ]
        return cells if rivals else []

    def _settings(self) -> list[list[str]]:
        """A run saves no setting that its task does not use. That is no difference from a run with the default."""

        def differs(key: str) -> bool:
            default = plain(_DEFAULTS[key]) if key in SETTINGS else None
            first, *others = (run.settings.get(key, default) for run in self.runs)
            return any(value != first for value in others)

        return [[key, *map(setting_text, values)] for key, values in self.differences().items() if differs(key)]

    def _charts(self) -> list[markup.Markup]:
        histories = [History(run.folder / METRICS).update().curves for run in self.runs]
        charts = []
        for name, split in [
            *((name, split) for name in self._metrics() for split in ("val", "train")),
            ("lr", "train"),
        ]:
            series = [
                Series(run.name, points, colour)
                for colour, (run, curves) in enumerate(zip(self.runs, histories, strict=True))
                if (points := curves[name][split].points)
            ]
            if series:
                title = label(name) if name == "lr" else f"{SPLIT_TITLES[split]} {page_label(name)}"
                charts.append(chart(title, series, falls=falls(name, self._directions())))
        return charts


def _wrapped_cells(rows: list[list[str]]) -> Iterator[Sequence[str]]:
    """A long value goes on in the lines below, so that the runs can stay side by side."""
    room = text.output_width() - max((len(row[0]) for row in rows), default=0)
    for name, *values in rows:
        width = max(room // len(values) - 2, _LEAST_CELL_WIDTH)
        cells = (textwrap.wrap(value, width, break_on_hyphens=False) for value in values)
        yield from zip_longest([name], *cells, fillvalue="")


def _runs_in(folder: Path) -> list[Path]:
    if holds_run(folder):
        return [folder]
    if runs := sorted(path.parent for path in folder.glob(f"*/{CONFIG}")):
        return runs
    raise no_run_error(folder)


def _read(name: str, folder: Path) -> Entry:
    try:
        saved = json.loads((folder / SUMMARY).read_bytes())
        summary = {key: saved[key] for key in _SUMMARY_KEYS}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} has no sound summary.json. Leave it out, or --resume it to write one.") from error
    settings: dict[str, Any] = {}
    for setting, value in read_saved_settings(folder / CONFIG).items():
        if isinstance(value, dict):
            settings |= {f"{setting}.{argument}": item for argument, item in value.items()}
        elif setting == "run.metrics":
            settings[setting] = [_by_content(each) if is_reference(each) else each for each in value]
        else:
            settings[setting] = _by_content(value) if isinstance(value, str) and is_reference(value) else value
    return Entry(name, folder, settings, summary, _identify_data(folder, settings, saved.get("samples", {})))


def _identify_data(folder: Path, settings: dict[str, Any], samples: dict[str, int]) -> dict[str, str]:
    """By the fingerprints in a checkpoint, as data can move or change. Without one, by the settings that choose it."""
    fingerprints = {}
    for state in sorted((folder / CHECKPOINTS).glob("step-*/state.json"), reverse=True):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fingerprints = json.loads(state.read_bytes())["data"]["fingerprint"]
            break
    keys = ("seed", "data.source", "data.train_dir", "data.val_dir", "data.test_dir", "data.val_fraction")
    chosen_by = [settings.get(key) for key in keys]
    return {split: json.dumps([samples.get(split), fingerprints.get(split) or chosen_by]) for split in ("val", "test")}


def _by_content(reference: str) -> str:
    """Each run has its own copy of a FILE.py, so what can differ is the code and not its path."""
    file, function = split_reference(reference)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:7] if file.is_file() else "missing"
    return f"{file.name}:{function} ({digest})"
