"""The running total of a group's gradients."""

from dataclasses import dataclass, field, replace
from typing import Any

from trainer.optim.gradients import Gradients, Weighted, scaled, summed


@dataclass(frozen=True)
class Total:
    """Immutable, so that a skipped step is undone by keeping the old one."""

    mean: bool
    by_loss: dict[str, Weighted] = field(default_factory=dict)
    batches: int = 0
    updates: int = 0

    def plus(self, batch: dict[str, Weighted], count: int = 1) -> "Total":
        """With one more batch's mean gradients. Each loss keeps its own weight, so it is divided by its own."""
        by_loss = dict(self.by_loss)
        for loss, part in batch.items():
            before = by_loss.get(loss, Weighted({}, 0.0))
            gradients = scaled(part.gradients, part.weight) if self.mean else part.gradients
            by_loss[loss] = Weighted(summed([before.gradients, gradients]), before.weight + part.weight)
        return replace(self, by_loss=by_loss, batches=self.batches + count)

    def result(self) -> Gradients:
        parts = [self.by_loss[loss] for loss in sorted(self.by_loss)]
        return summed([scaled(part.gradients, 1 / part.weight) if self.mean else part.gradients for part in parts])

    def state_dict(self) -> dict[str, Any]:
        by_loss = {loss: {"gradients": part.gradients, "weight": part.weight} for loss, part in self.by_loss.items()}
        return {"by_loss": by_loss, "batches": self.batches, "updates": self.updates}

    def restored(self, state: dict[str, Any]) -> "Total":
        by_loss = {loss: Weighted(**part) for loss, part in state["by_loss"].items()}
        return Total(self.mean, by_loss, state["batches"], state["updates"])
