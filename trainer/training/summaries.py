"""Making a `Summary`: of a run in training, and of a test."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.base.run_folder import SUMMARY
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.store import CheckpointStore, ranked
from trainer.config import Config
from trainer.metrics.exhibits import Details, as_json
from trainer.report.summary import Status, Summary


def empty_summary(config: Config, data: Mapping[str, Any]) -> Summary:
    """What is known before any step is taken."""
    return Summary(
        "finished", config.task_name, 0, data["samples"], data["classes"], data["skipped_samples"], 0, {}, None, None
    )


def with_best_checkpoint(summary: Summary, store: CheckpointStore, metric: str) -> Summary:
    manifests = store.manifests()
    if not (best := next(iter([*ranked(manifests), *reversed(manifests)]), None)):
        return summary
    return _with_checkpoint(summary, store, best, manifests[best], metric)


def with_tested_checkpoint(summary: Summary, store: CheckpointStore, checkpoint: Checkpoint) -> Summary:
    """The summary of a run as it stood at `checkpoint`."""
    state, manifest = checkpoint.state(), checkpoint.manifest
    summary = _with_checkpoint(summary, store, checkpoint.path, manifest, state["config"]["run"]["best_metric"])
    return replace(
        summary,
        status=saved_status(store.run),
        global_step=manifest["step"],
        samples=state["data"]["samples"],
        skipped_steps=manifest["skipped_steps"],
    )


def with_test(
    summary: Summary, split: str, samples: int, metrics: dict[str, float], details: dict[str, Any]
) -> Summary:
    return replace(
        summary,
        samples=summary.samples | {split: samples},
        metrics=summary.metrics | {split: metrics},
        details={"split": split, **as_json(details)},
        exhibits=Details.of(details),
    )


def _with_checkpoint(summary: Summary, store: CheckpointStore, path: Path, manifest: Any, metric: str) -> Summary:
    val, selected_on = manifest["val"], "val" if manifest["score"] else "last"
    return replace(
        summary,
        metrics=({"val": dict(val)} if val else {}) | summary.metrics,
        best={
            "metric": metric,
            "value": val.get(metric),
            "selected_on": selected_on,
            "checkpoint": _shown(path, store.run),
        },
        last_checkpoint=next((_shown(last, store.run) for last in reversed(store.manifests())), None),
    )


def saved_status(folder: Path) -> Status:
    try:
        return json.loads((folder / SUMMARY).read_bytes())["status"]
    except (OSError, ValueError, KeyError, TypeError):
        return "finished"


def _shown(path: Path, folder: Path) -> str:
    if not path.is_relative_to(folder):
        path, folder = path.resolve(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
