"""The course of a sweep: claim a trial, train it, and test the winner at the end. Any number of workers may run."""

import gc
import itertools
import logging
from contextlib import suppress
from dataclasses import replace
from time import monotonic, sleep

from trainer.base.errors import Interrupted, TrainerError, describe, exit_status
from trainer.base.run_folder import PAGE, SUMMARY
from trainer.base.writing import replace_file
from trainer.report.console import Console
from trainer.report.text import number
from trainer.tools.sweep.claims import Claim
from trainer.tools.sweep.folder import Sweep, SweepFolder, Trial
from trainer.tools.sweep.page import sweep_page
from trainer.tools.sweep.results import Results
from trainer.tools.sweep.search import suggest
from trainer.tools.sweep.space import describe_settings
from trainer.tools.sweep.training import TrialRun
from trainer.training.reporter import PAGE_SECONDS

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_MOST_FAILURES_IN_A_ROW = 5


class Worker:
    def __init__(self, sweep: Sweep, folder: SweepFolder, console: Console) -> None:
        self._sweep, self._folder, self._console = sweep, folder, console
        self._failures, self._published_at = 0, 0.0

    def work(self) -> Results:
        """Returns once the whole sweep is done. A signal or an error carries the results so far as its `summary`."""
        try:
            while claimed := self._wait_for_work():
                self._work_on(*claimed)
                gc.collect()  # the last network's memory is needed for the next
        except SystemExit as stop:
            raise Interrupted(exit_status(stop) - 128, self._publish("interrupted")) from None
        except TrainerError as error:
            with suppress(TrainerError):
                error.summary = self._publish("failed")
            raise
        results = self._publish("finished" if self._results().best else "failed")
        if not results.best:
            last = results.trials[-1]
            failure = TrainerError(f"No trial finished. The last one, {last.name}, {last.status}: {last.error}")
            failure.summary = results
            raise failure
        return results

    def _wait_for_work(self) -> tuple[Trial, Claim] | None:
        """While only other workers' trials remain, this one stays, to take over from any that dies."""
        for attempt in itertools.count():
            with self._folder.locked():
                self._sweep = replace(self._sweep, trial_count=self._folder.read_sweep().trial_count)
                results = self._results()
                unended = [trial for trial in results.trials if not trial.has_ended]
                if claimed := self._claim_any(unended) or self._add_trial(results.trials):
                    return claimed
                untested = [] if unended or not results.best or results.best.test is not None else [results.best]
                if claimed := self._claim_any(untested):
                    return claimed
            if not (unended or untested):
                break
            if not attempt:
                log.info("Waiting for %s, which other workers have.", ", ".join(t.name for t in unended + untested))
            sleep(POLL_SECONDS)
        return None

    def _claim_any(self, trials: list[Trial]) -> tuple[Trial, Claim] | None:
        for trial in trials:
            if (claim := Claim(self._folder.path / trial.name)).acquire():
                return trial, claim
        return None

    def _add_trial(self, trials: list[Trial]) -> tuple[Trial, Claim] | None:
        number = trials[-1].number + 1 if trials else 0
        if len(trials) >= self._sweep.trial_count or not (settings := suggest(self._sweep, trials, number)):
            return None
        self._folder.write_trial(trial := Trial(number, settings))
        return self._claim_any([trial])

    def _work_on(self, trial: Trial, claim: Claim) -> None:
        run = TrialRun(self._sweep, trial, self._folder, self._console, self._publish_if_due)
        try:
            if trial.has_ended:
                log.info("Testing the winner, %s", trial.name)
                run.test()
            else:
                self._train(trial, run)
        finally:
            if not trial.has_ended:
                trial.status, trial.starts = "interrupted", 0
            # Under the lock, so that no worker reads the trial as unended and then finds it unclaimed.
            with self._folder.locked():
                try:
                    self._folder.write_trial(trial)
                finally:
                    claim.release()
        if run.late_signal:
            raise SystemExit(128 + run.late_signal)
        self._failures = self._failures + 1 if trial.status == "failed" else 0
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise TrainerError(f"{self._failures} trials in a row failed. --resume goes on. The last: {trial.error}")

    def _train(self, trial: Trial, run: TrialRun) -> None:
        is_resumed = trial.starts or trial.curve or trial.status == "interrupted"
        log.info("%s  %s%s", trial.name, describe_settings(trial.settings), " (resumed)" if is_resumed else "")
        run.start()
        self._publish("running")
        run.train()
        if trial.value is None:
            log.warning("%s %s: %s", trial.name, trial.status, trial.error)
            return
        outcome = f"pruned at {trial.curve[-1].percent}%" if trial.status == "pruned" else trial.status
        metric, is_best = self._sweep.metric, Results(self._sweep, [trial, *self._folder.read_trials()]).best is trial
        log.info("%s  %s, %s %s%s", trial.name, outcome, metric, number(metric, trial.value), "  (best)" * is_best)

    def _results(self, status: str = "running") -> Results:
        return Results(self._sweep, self._folder.read_trials(), status)

    def _publish_if_due(self) -> None:
        if monotonic() - self._published_at >= PAGE_SECONDS:
            self._publish("running")

    def _publish(self, status: str) -> Results:
        """Bring the sweep's summary and page up to date. If that fails, the sweep goes on."""
        with self._folder.locked():
            results, path = self._results(status), self._folder.path
            try:
                replace_file(path / SUMMARY, f"{results.to_json()}\n".encode())
                replace_file(path / PAGE, sweep_page(results, path.resolve().name).encode(errors="backslashreplace"))
            except Exception as error:  # whatever the disk or a library raises
                log.warning("The sweep's page could not be written: %s", describe(error))
        self._published_at = monotonic()
        return results
