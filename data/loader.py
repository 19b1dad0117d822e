"""Batches as a pure function of the seed, the epoch and the batch number."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from data.workers import Batch, WorkerPool
from trainer.base.seeding import generator

__all__ = ["Batch", "BatchRequest", "Loader", "count_rows", "divide"]


@dataclass(frozen=True)
class BatchRequest:
    """The samples of one global batch, and the rows of it that this process makes."""

    epoch: int
    number: int
    indices: np.ndarray
    rows: slice = field(default_factory=lambda: slice(None))
    variant: int | None = None
    """Where an epoch may repeat a sample: a number of this batch's own, so that the sample is augmented anew."""

    @property
    def draws_epoch(self) -> int:
        """What stands for the epoch in the position of random numbers."""
        return self.epoch if self.variant is None else self.variant


class Loader:
    """Orders `size` samples into batches, and has `make_batch` load them inline or in forked workers.

    With `part=(rank, ranks)` it loads only that rank's contiguous share of each global batch, or `{}`.
    `plan(epoch)` replaces the batches of equal size: it lists each batch's samples, in as many batches every epoch.
    """

    def __init__(
        self,
        size: int,
        make_batch: Callable[[BatchRequest], Batch],
        *,
        batch_size: int,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int = 0,
        workers: int = 0,
        part: tuple[int, int] = (0, 1),
        plan: Callable[[int], Sequence[np.ndarray]] | None = None,
    ) -> None:
        if batch_size < 1 or workers < 0 or not 0 <= part[0] < part[1]:
            raise ValueError(f"Invalid loader: {batch_size=}, {workers=}, {part=}")
        self.size = size
        self.make_batch = make_batch
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.drop_last = drop_last
        self.seed = seed
        self.workers = workers
        self.part = part
        self.least_rows = 1  # a small batch goes to fewer ranks, so that each has this many
        self.plan = plan and functools.lru_cache(1)(plan)
        self._pool: WorkerPool[tuple[int, int]] | None = None
        self._shuffled: tuple[int, np.ndarray] | None = None
        whole, rest = divmod(size, batch_size)
        self._length = len(self.plan(0)) if self.plan else whole + (rest > 0 and not drop_last)

    def __len__(self) -> int:
        return self._length

    def epoch(self, epoch: int = 0, start: int = 0) -> Iterator[Batch]:
        """The epoch's batches from number `start` on; earlier ones are not loaded."""
        for number in range(start, len(self)):
            yield self._fetch(epoch, number) if self.workers else self._load((epoch, number))

    def close(self) -> None:
        """End the workers. They start again if another batch is asked for."""
        if self._pool:
            self._pool.close()
            self._pool = None

    def _fetch(self, epoch: int, number: int) -> Batch:
        self._pool = self._pool or WorkerPool(self._load, self.workers)
        try:
            return self._pool.get((epoch, number), upcoming=((epoch, n) for n in range(number + 1, len(self))))
        except BaseException:
            self.close()
            raise

    def _load(self, position: tuple[int, int]) -> Batch:
        epoch, number = position
        indices = self._indices(epoch, number)
        shares, rank = divide(len(indices), self.part[1], self.least_rows), self.part[0]
        return self.make_batch(BatchRequest(epoch, number, indices, shares[rank])) if rank < len(shares) else {}

    def _indices(self, epoch: int, number: int) -> np.ndarray:
        if self.plan:
            return self.plan(epoch)[number]
        first = number * self.batch_size
        indices = np.arange(first, min(first + self.batch_size, self.size))
        return self._order(epoch)[indices] if self.shuffle else indices

    def _order(self, epoch: int) -> np.ndarray:
        if self._shuffled is None or self._shuffled[0] != epoch:
            self._shuffled = epoch, generator(self.seed, "shuffle", epoch).permutation(self.size)
        return self._shuffled[1]


def divide(rows: int, parts: int, least: int = 1) -> list[slice]:
    """Contiguous shares, as `np.array_split` deals them; fewer than `parts` if each would have under `least` rows."""
    parts = max(min(parts, rows // least), 1)
    edges = [part * (rows // parts) + min(part, rows % parts) for part in range(parts + 1)]
    return [slice(*edges[part : part + 2]) for part in range(parts) if rows]


def count_rows(batch: Batch) -> int:
    return len(next(iter(batch.values()), ()))
