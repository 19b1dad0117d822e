"""A run's `report.html`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.splits import SPLITS
from trainer.base.run_folder import FINDINGS, METRICS, PAGE
from trainer.base.settings import plain
from trainer.base.writing import replace_file
from trainer.config import Config
from trainer.config.keys import flatten
from trainer.metrics.directions import Directions, direction_of
from trainer.metrics.exhibits import Details, Samples
from trainer.report.page.cards import finding_cards
from trainer.report.page.charts import Series, chart
from trainer.report.page.findings import Finding, Findings
from trainer.report.page.history import History, Point
from trainer.report.page.markup import Markup, card, document, folded, grid, section, table, tag, tile
from trainer.report.summary import Summary
from trainer.report.text import is_worth_showing, number, page_label, setting_text

SPLIT_TITLES = {"train": "training", "val": "validation", "test": "test"}

_ALWAYS_SHOWN = ("seed", "data.batch_size", "optimizer.name", "schedule.name")
_OF_THE_UPDATE = ("lr", "gradient_norm", "examples_per_second")
_MOST_CHARTS = 24


class Report:
    """`show` may be called from one thread while another calls `write`."""

    def __init__(self, folder: Path, config: Config, environment: Mapping[str, Any], directions: Directions) -> None:
        self._folder, self._config, self._directions = folder, config, directions
        self._history, self._findings = History(folder / METRICS), Findings(folder / FINDINGS)
        self._setup = section("Setup", grid(_settings(config), _environment(environment), kind="halves ragged"))

    def show(self, split: str, step: int, details: Details, samples: Samples) -> None:
        """Remember what an evaluation found. The work of showing it is left to `write`."""
        self._findings.add(split, step, details, samples)

    def write(self, summary: Summary) -> None:
        history, best = self._history.update(), best_step(summary.best)
        finding = _finding_to_show(self._findings.update(summary.global_step, best), summary, best)
        charts = _charts(summary, history, best, self._directions)
        main = [charts.pop(name, None) for name in (self._config.run.best_metric or "loss", "loss", "lr")]
        page = document(
            self._folder.resolve().name,
            self._subtitle(summary),
            _headline(summary, history, best),
            _results(summary),
            section("Training", grid(main)),
            finding and _evaluation(finding, summary, best),
            section("More curves", grid(*charts.values(), kind="small")),
            self._setup,
            status=summary.status,
        )
        replace_file(self._folder / PAGE, page.encode(errors="backslashreplace"))

    def _subtitle(self, summary: Summary) -> str:
        network, data = self._config.network.name, self._config.data.source or self._config.data.train_dir
        words = [
            summary.task.replace("-", " ").capitalize(),
            network and f"with {Path(network).name}",
            data and f"on {Path(data).name}",
        ]
        counts = [f"{count:,} {SPLIT_TITLES[split]}" for split, count in summary.samples.items() if count]
        facts = [
            " ".join(filter(None, words)),
            summary.classes and f"{len(summary.classes):,} classes",
            f"{', '.join(counts)} samples",
            summary.skipped_samples and f"{summary.skipped_samples:,} samples skipped",
            summary.skipped_steps and f"{summary.skipped_steps:,} updates skipped as not finite",
        ]
        return " · ".join(map(str, filter(None, facts)))


def best_step(best: Mapping[str, Any] | None) -> int | None:
    match = re.search(r"step-(\d+)", best["checkpoint"]) if best else None
    return int(match[1]) if match else None


def _finding_to_show(findings: list[Finding], summary: Summary, best: int | None) -> Finding | None:
    """Choose the finding to show: the latest while training, and at the end the one behind the headline."""
    split = "test" if "test" in summary.metrics else "val"
    own = [finding for finding in findings if finding.split == split]
    of_best = [finding for finding in own if split == "val" and summary.status == "finished" and finding.step == best]
    return next(reversed(of_best or own), None)


def _headline(summary: Summary, history: History, best: int | None) -> Markup:
    def figure(name: str, value: float | None) -> str:
        return "-" if value is None else f"{value:.2%}" if "accuracy" in name else number(name, value)

    metric, tiles = summary.best["metric"] if summary.best else "loss", []
    for split in "test", "val":
        if metric in (values := summary.metrics.get(split, {})):
            remark = f"on {summary.samples[split]:,} samples"
            tiles.append(tile(f"{SPLIT_TITLES[split]} {page_label(metric)}", figure(metric, values[metric]), remark))
    if summary.best and best is not None:
        how = "chosen on validation data" if summary.best["selected_on"] == "val" else "the last: none was validated"
        tiles.append(tile("best checkpoint", f"step {best:,}", how))
    steps = max(summary.global_step, history.step)
    tiles.append(tile("steps", f"{steps:,}", f"in {history.epoch + 1:,} epoch{'s' if history.epoch else ''}"))
    return tag("div", tiles, class_="tiles")


def _charts(summary: Summary, history: History, best: int | None, directions: Directions) -> dict[str, Markup]:
    """Draw a chart for each metric that has a curve. The groups' rates share one chart."""
    series: dict[str, list[Series]] = {}
    for name, curves in history.curves.items():
        kind, _, group = name.partition("/")
        for colour, split in enumerate(SPLITS):
            points = curves[split].points if split in curves else []
            if split == "test":  # it is recorded at the last step, but is the best checkpoint's
                points = [Point.at(best, points[-1].y)] if points and best and split in summary.metrics else []
            if points and kind == "lr":
                series.setdefault("lr", []).append(Series(group or "main", points, len(series["lr"])))
            elif points and name != "step_ms" and is_worth_showing(name, summary.classes):
                series.setdefault(name, []).append(Series(SPLIT_TITLES[split], points, colour))
    if len(series.get("lr", ())) == 1:
        series["lr"] = [replace(series["lr"][0], name="")]
    mark = ("best", best) if best and summary.best and summary.best["selected_on"] == "val" else None
    names = sorted(series, key=lambda name: name in _OF_THE_UPDATE)
    return {
        name: chart(
            page_label(name), series[name], mark=None if name in _OF_THE_UPDATE else mark, falls=falls(name, directions)
        )
        for name in names[:_MOST_CHARTS]
        if any(len(line.points) > 1 for line in series[name])
    }


def falls(metric: str, directions: Directions) -> bool:
    return metric == "gradient_norm" or direction_of(metric, directions) == "min"


def _evaluation(finding: Finding, summary: Summary, best: int | None) -> Markup | None:
    is_best = finding.split == "test" or finding.step == best
    note = f"The best checkpoint, of step {best or finding.step:,}." if is_best else f"As of step {finding.step:,}."
    return section(f"On the {SPLIT_TITLES[finding.split]} data", finding_cards(finding, summary.classes), note=note)


def _results(summary: Summary) -> Markup | None:
    names = [name for values in summary.metrics.values() for name in values if is_worth_showing(name, summary.classes)]
    rows = [
        [
            SPLIT_TITLES[split],
            *(number(name, values[name]) if values.get(name) is not None else "-" for name in dict.fromkeys(names)),
        ]
        for split, values in summary.metrics.items()
    ]
    return card(None, table(["best checkpoint", *map(page_label, dict.fromkeys(names))], rows)) if rows else None


def _settings(config: Config) -> Markup:
    values, defaults = flatten(config.saved_form()), Config()
    chosen = [key for key in values if key in _ALWAYS_SHOWN or values[key] != plain(defaults[key])]
    rows = {key: [tag("code", key), setting_text(value)] for key, value in values.items()}
    for key in chosen:
        rows[key].append(tag("small", config.origin(key)))
    others = table((), (row for key, row in rows.items() if key not in chosen), "pairs")
    return card("Settings", table((), map(rows.__getitem__, chosen), "pairs"), folded("Left at their defaults", others))


def _environment(environment: Mapping[str, Any]) -> Markup:
    return card(
        "Environment",
        table((), ([page_label(key), setting_text(value)] for key, value in environment.items()), "pairs"),
    )
