"""Minimising a function from several starts at once. A batch's rows are the starts."""

import contextlib
import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data.loader import Batch, BatchRequest, Loader
from data.randomness import sample_draws
from data.vectors import Vector, read_vectors
from networks.models.points import Box, Points
from trainer.base.arrays import to_device
from trainer.base.errors import BadInput, InputError, unknown_name
from trainer.base.internals import take_fresh_gradient
from trainer.base.mx import Block, Context, NDArray, NDArrays, mx
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.tasks.minimization.objectives import OBJECTIVES, Objective
from trainer.tasks.minimization.spec import MinimizationSettings
from trainer.tasks.predictions import Prediction, predict_in_batches
from trainer.tasks.standard import StandardTask
from trainer.tasks.task import DataFacts, Exportable, Loss, Output

log = logging.getLogger(__name__)

_STEPS_PER_EPOCH = 100  # so that validation and saving, which follow epochs, do not follow every step
_STARTS_SHOWN = 10


class Minimization(StandardTask):
    settings: MinimizationSettings

    def open(self, config: Config) -> Config:
        if config.network.name:
            raise InputError("A minimisation moves points, and has no network: leave it out.")
        if config.network.init_from:
            raise InputError("A minimisation has no weights to take over: give a point by minimization.first_start.")
        if config.data.train_dir or config.data.val_dir or config.data.test_dir:
            raise InputError(
                "A function has no splits: leave out --train-dir, --val-dir and --test-dir, and give --data."
            )
        self.open_without_data(config)
        self._check_function()
        defaults = {"run.train_steps": 1000, "optimizer.lr": 0.05, "schedule.name": "cosine"}
        self.config = config.with_defaults(defaults).completed({"data.batch_size": self.settings.starts})
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config, source = config, config.data.source
        if source and is_reference(source):
            self.objective = Objective(self.load_code("data.source"))
        elif source not in OBJECTIVES:
            raise unknown_name("function for --data", source or "", [*OBJECTIVES, "FILE.py:FUNC"])
        elif self.settings.args:
            raise InputError(f"{source} takes no arguments: leave out minimization.args.")
        else:
            self.objective = OBJECTIVES[source]
        self.dimensions = self._count_dimensions()
        self.box = self._find_box()
        self._first_points = self._draw_starts()

    def build_loaders(self) -> dict[str, Loader]:
        starts = self.settings.starts

        def numbers(request: BatchRequest) -> Batch:
            return {"starts": (request.indices[request.rows] % starts).astype(np.int32)}

        batches = {"train": _STEPS_PER_EPOCH, "val": int(self.config.data.val_fraction > 0), "test": 1}
        return {split: self.loader(split, n * starts, numbers, shuffle=False) for split, n in batches.items() if n}

    def build_network(self) -> Block:
        return Points(self._first_points, self.box)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        points = network(batch["starts"])
        values = self._values(points)
        # The weights add up to 1, so that each start gets its own gradient, however many there are.
        loss = Loss(values, len(values) / self.settings.starts)
        return Output({"loss": loss}, {"values": values} | ({} if training else {"points": points}))

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        starts, values = batch["starts"].tolist(), outputs["values"].tolist()
        if training:  # a least value does not add up over batches, but each start's total does
            return {"visits": len(starts)} | {
                f"start/{start}": value for start, value in zip(starts, values, strict=True)
            }
        ranked = [math.inf if math.isnan(value) else value for value in values]
        return {"ends": Counter(zip(ranked, starts, map(tuple, outputs["points"].tolist()), strict=True))}

    def metrics(self, sums: Sums) -> dict[str, float]:
        if "ends" in sums:
            return {"objective": min(sums["ends"])[0]}
        totals = [total for key, total in sums.items() if key.startswith("start/")]
        return {"objective": min(totals) * len(totals) / sums["visits"]}

    def details(self, sums: Sums) -> dict[str, Any]:
        _, start, point = min(sums["ends"])
        return {"minimizer": list(point), "best_start": start}

    def facts(self) -> DataFacts:
        identity = self.identity_of("data.source")
        return DataFacts(fingerprint={"train": identity}, samples={"train": self.settings.starts})

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        rows = [
            {"start": str(start), "objective": f"{value:.7g}", "point": ", ".join(f"{x:.6g}" for x in point)}
            for value, start, point in sorted(sums["ends"])[:_STARTS_SHOWN]
        ]
        if split == "test":
            log.info("The least value found is %(objective)s, at (%(point)s), from start %(start)s", rows[0])
        return Samples(texts={"Best starts": rows})

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        def valued(points: list[Vector]) -> Iterator[Prediction]:
            values = self._values(to_device(np.stack([point.values for point in points]), context)).asnumpy().tolist()
            return ({"input": point.name, "objective": value} for point, value in zip(points, values, strict=True))

        return predict_in_batches(read_vectors(source, self.dimensions), self.config.data.batch_size, valued)

    def exportable(self, network: Block) -> Exportable:
        raise InputError("A minimisation ends with a point, and no network to export: --only-test prints it.")

    def _values(self, points: NDArray) -> NDArray:
        values = self.objective.function(points, **self.settings.args)
        shape = values.shape if isinstance(values, mx.nd.NDArray) else type(values).__name__
        if shape not in ((len(points),), (len(points), 1)):
            raise InputError(
                f"{self.config.data.source} must map an NDArray of (points, coordinates) = {points.shape} to one of "
                f"({len(points)},), not {shape}. The first coordinate is x[:, 0]; sum with axis=1."
            )
        return values.reshape(-1)

    def _check_function(self) -> None:
        """Try the function at every start, with more rows than coordinates so that mixing up the two axes shows."""
        rows = max(len(self._first_points), self.dimensions + 1)
        points = mx.nd.array(np.resize(self._first_points, (rows, self.dimensions)))
        points.attach_grad()
        with mx.autograd.record():
            values = self._values(points)
        with contextlib.suppress(mx.MXNetError):
            values.backward()
        if not take_fresh_gradient(points):
            raise InputError(f"{self.config.data.source} has no gradient. Compute it with mx.nd, and without NumPy.")
        if not (finite := np.isfinite(values.asnumpy()) & np.isfinite(points.grad.asnumpy()).all(axis=1)).all():
            raise InputError(
                f"{self.config.data.source} or its gradient is not finite at the start "
                f"{points.asnumpy()[finite.argmin()]}. Keep to where it is defined with --lower and --upper."
            )

    def _count_dimensions(self) -> int:
        settings, source = self.settings, self.config.data.source
        said = {
            source: self.objective.dimensions,
            "--dimensions": settings.dimensions,
            "minimization.first_start": len(settings.first_start),
            "--lower": len(settings.lower) > 1 and len(settings.lower),
            "--upper": len(settings.upper) > 1 and len(settings.upper),
        }
        counts = {name: count for name, count in said.items() if count}
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
            raise InputError(f"The numbers of coordinates differ: {listed}. Make them agree.")
        if not counts and source not in OBJECTIVES:
            raise InputError(f"How many coordinates does {source} take? Give --dimensions.")
        return next(iter(counts.values()), 2)

    def _find_box(self) -> Box | None:
        settings = self.settings
        bounds = settings.lower or self.objective.lower, settings.upper or self.objective.upper
        if not any(bounds):
            return None
        if not all(bounds):
            raise InputError("Give both --lower and --upper, or neither.")
        lower, upper = (np.broadcast_to(np.array(bound, float), self.dimensions) for bound in bounds)
        if not (lower < upper).all():
            raise InputError(f"--lower {lower} must be below --upper {upper} in every coordinate.")
        return lower, upper

    def _draw_starts(self) -> np.ndarray:
        """Draw the starting points. Each has its own draws, so adding starts leaves the earlier ones in place."""
        settings = self.settings
        first = np.array(settings.first_start or [0.0] * self.dimensions)
        lower, upper = self.box or (first - settings.spread, first + settings.spread)
        draws = sample_draws(self.config.seed, "starts", 0, np.arange(settings.starts), self.dimensions)
        points = lower + (upper - lower) * draws
        if settings.first_start:
            if (first < lower).any() or (first > upper).any():
                raise InputError(f"minimization.first_start {first} must lie between the bounds {lower} and {upper}.")
            points[0] = first
        return points
