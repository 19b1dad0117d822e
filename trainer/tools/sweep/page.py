"""A sweep's `report.html`: the trials, their curves, and which settings mattered."""

import statistics

from trainer.base.run_folder import CONFIG, PAGE
from trainer.report.page.charts import COLOURS, Axis, Series, chart
from trainer.report.page.history import Point
from trainer.report.page.markup import Markup, card, document, grid, section, table, tag, tile
from trainer.report.text import capitalised, page_label, setting_text
from trainer.tools.sweep.folder import Trial
from trainer.tools.sweep.results import Results
from trainer.tools.sweep.search import TRIALS_FOR_IMPORTANCE, importances
from trainer.tools.sweep.space import Choices, Range, describe_values

_GREY = COLOURS - 1
_NAMED_CURVES = 5


def sweep_page(results: Results, title: str) -> str:
    sweep = results.sweep
    goal = f"{'lowest' if sweep.direction == 'min' else 'highest'} validation {page_label(sweep.metric)}"
    by_setting = [
        _choices(results, name, values) if isinstance(values, Choices) else _range(results, name, values)
        for name, values in sweep.space.items()
    ]
    fixed = [[tag("code", key), setting_text(value)] for key, value in sweep.fixed.items()]
    return document(
        title,
        f"A sweep of {sweep.trial_count:,} trials for the {goal}",
        _headline(results),
        section("Progress", grid(_progress(results), _curves(results), kind="halves")),
        section("Which settings mattered", grid(_importances(results), by_setting)),
        section("Trials", _trials(results), note="The best first. A pruned trial's score is its best until then."),
        section("Shared by all trials", card(None, table((), fixed, "pairs")) if fixed else None),
        status=results.status,
    )


def _headline(results: Results) -> Markup:
    metric, tiles = results.sweep.metric, []
    if best := results.best:
        tiles.append(tile(f"validation {page_label(metric)}", results.value_text(best.value), "the best trial's"))
        if best.test:
            tiles.append(
                tile(f"test {page_label(metric)}", results.value_text(best.test.get(metric)), "of the winner only")
            )
        tiles.append(tile("best trial", _link(best), f"{best.name}/{CONFIG} repeats it"))
    tiles.append(tile("trials", f"{len(results.trials):,}", results.counts))
    return tag("div", tiles, class_="tiles")


def _link(trial: Trial) -> Markup | str:
    """A trial that failed may never have started a run."""
    return trial.name if trial.status == "failed" else tag("a", trial.name, href=f"{trial.name}/{PAGE}")


def _dots(results: Results, places: dict[int, float]) -> list[Series]:
    """A dot for each trial that has a score, at the place that `places` gives its number."""
    series = []
    for status, colour in ("pruned", _GREY), ("finished", 0):
        scored = [(places[t.number], t.value) for t in results.trials if t.status == status and t.value is not None]
        if scored:
            series.append(Series(status, [Point.at(*pair) for pair in sorted(scored)], colour, "dots"))
    return series


def _progress(results: Results) -> Markup | None:
    sweep, best_so_far = results.sweep, list[Point]()
    if not results.best:
        return None
    for trial in results.trials:
        values = [point.y for point in best_so_far[-1:]]
        values += [trial.value] if trial.status == "finished" and trial.value is not None else []
        if values:
            best_so_far.append(Point.at(trial.number, min(values, key=sweep.cost)))
    dots = _dots(results, {trial.number: trial.number for trial in results.trials})
    series = [Series("best so far", best_so_far, 1), *dots]
    return chart(f"validation {page_label(sweep.metric)} by trial", series, "trial", falls=sweep.direction == "min")


def _curves(results: Results) -> Markup | None:
    series = []
    for rank, trial in enumerate(trial for trial in results.ranked if trial.curve):
        points = list({score.percent: Point.at(score.percent, score.value) for score in trial.curve}.values())
        series.append(Series(trial.name, points, rank) if rank < _NAMED_CURVES else Series("", points, _GREY, "faint"))
    if not series:
        return None
    series.sort(key=lambda line: line.style != "faint")  # the named ones are drawn on top
    title, falls = f"validation {page_label(results.sweep.metric)} during training", results.sweep.direction == "min"
    return chart(title, series, "% of its length", falls=falls)


def _importances(results: Results) -> Markup | None:
    space, ended = results.sweep.space, [trial for trial in results.ranked if trial.has_ended]
    if len(space) < 2:
        return None
    if not results.best or not (shares := importances(space, ended)):
        return card("Importance", note=f"It is estimated once {TRIALS_FOR_IMPORTANCE} trials have ended.")
    rows = [
        [tag("code", name), tag("span", f"{share:.2f}", class_="bar", style=f"--share:{share:.0%}")]
        for name, share in shares.items()
    ]
    note = f"How much each setting sets the best quarter of the trials apart. A rough guide, from {len(ended)} trials."
    return card("Importance", table((), rows), note=note)


def _range(results: Results, name: str, span: Range) -> Markup:
    if not (series := _dots(results, {trial.number: trial.settings[name] for trial in results.trials})):
        return card(name, note=describe_values(span))
    axis, metric = Axis.over(span.low, span.high, span.log, span.is_whole), page_label(results.sweep.metric)
    return chart(f"{metric} by {name}", series, name, falls=results.sweep.direction == "min", x_axis=axis)


def _choices(results: Results, name: str, choices: Choices) -> Markup:
    rows = []
    for choice in choices.values:
        trials = [trial for trial in results.ranked if trial.settings[name] == choice]
        values = [trial.value for trial in trials if trial.status == "finished" and trial.value is not None]
        scores = (values[0], statistics.median(values)) if values else (None, None)
        rows.append([setting_text(choice), len(trials), len(values), *map(results.value_text, scores)])
    title = capitalised(f"{page_label(results.sweep.metric)} by {name}")
    return card(title, table(["", "trials", "finished", "best", "median"], rows))


def _trials(results: Results) -> Markup:
    rows, best = [], results.best
    for trial in results.ranked:
        status = f"pruned at {trial.curve[-1].percent}%" if trial.status == "pruned" else trial.status
        value = results.value_text(trial.value)
        settings = results.setting_texts(trial)
        rows.append([_link(trial), status, tag("b", value) if trial is best else value, *settings])
    header = ["run", "status", f"validation {page_label(results.sweep.metric)}", *results.sweep.space]
    errors = [tag("p", f"{t.name} {t.status}: {t.error}", class_="note") for t in results.trials if t.error]
    return card(None, table(header, rows), errors)
