"""Where a run stands."""

from dataclasses import dataclass, field

from trainer.metrics.sums import Sums


@dataclass
class Progress:
    """Saved with each checkpoint, so that a resume decides everything as the unbroken run would."""

    epoch: int = 0
    batch: int = 0  # the next one, within the epoch
    batches: int = 0  # seen in all; randomness follows this, as a skipped step does not move global_step
    skipped_steps: int = 0
    skipped_streak: int = 0
    first_not_finite: str = ""  # in that streak
    logged_step: int = 0
    unlogged: Sums = field(default_factory=dict)
    epoch_sums: Sums = field(default_factory=dict)  # of the epoch so far, for its row on the console
    first_loss: float | None = None
    sound_step: int = 0  # of the latest record whose loss had not blown up
    is_blown_up: bool = False
    validated_step: int = 0
    owes_validation: bool = False  # it is due, but a signal or an error came first
    best_score: list[float] | None = None
    validations_without_gain: int = 0
    first_step: int | None = None  # that of the checkpoint which --continue-from named

    @property
    def is_continued(self) -> bool:
        return self.first_step is not None

    @property
    def latest_epoch(self) -> int:
        """The epoch to which the latest update belongs. `epoch` has moved on if that update ended it."""
        return self.epoch - (not self.batch)

    def advance(self, batches: int, batches_per_epoch: int) -> None:
        if not self.batch:
            self.epoch_sums = {}
        self.batch, self.batches = self.batch + batches, self.batches + batches
        if self.batch >= batches_per_epoch:
            self.epoch, self.batch = self.epoch + 1, 0

    def record_skip(self, not_finite: str | None) -> None:
        """Count an update that was skipped for this reason. None ends the streak."""
        if not_finite and not self.skipped_streak:
            self.first_not_finite = not_finite
        self.skipped_steps += bool(not_finite)
        self.skipped_streak = self.skipped_streak + 1 if not_finite else 0

    def record_score(self, score: list[float] | None) -> bool:
        """Whether it is the best so far. Only a gain in the metric itself restores patience."""
        gained = score is not None and (self.best_score is None or score[0] > self.best_score[0])
        self.validations_without_gain = 0 if gained else self.validations_without_gain + 1
        if is_best := score is not None and (self.best_score is None or score > self.best_score):
            self.best_score = score
        return is_best
