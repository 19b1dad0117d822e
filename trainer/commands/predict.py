"""--predict: a run's answers for a file, a folder or standard input."""

import itertools
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path

from data.files.listing import unreadable
from trainer.base.errors import BadInput, InputError
from trainer.base.outputs import check_output, write_output
from trainer.base.writing import strict_json
from trainer.config import Config
from trainer.deploy.coco_results import COCO_SUFFIX, coco_lines
from trainer.deploy.loading import TrainedRun
from trainer.deploy.old_models import ModelWithoutRun, as_test
from trainer.deploy.prediction_files import holds_files, written_to_folder
from trainer.deploy.records import WRITERS, csv_lines
from trainer.deploy.submission import Submission
from trainer.report.console import printable
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.predictions import ClassScores, Prediction, as_rows, found_objects

log = logging.getLogger(__name__)

_LISTED_BAD_INPUTS = 100


def run(config: Config) -> str:
    mode, data, stdout = config.mode, config.data, sys.stdout
    name = mode.predict or ""
    output = Path(mode.output).expanduser() if mode.output not in (None, "-") and mode.output else None
    folder = output if output and (output.is_dir() or output.suffix.lower() not in (*WRITERS, COCO_SUFFIX)) else None
    if output and not folder:
        places = data.source, data.train_dir, data.val_dir, data.test_dir
        datasets = [path for path in places if path and Path(path).is_file()]
        check_output(output, inputs=["/dev/stdin" if name == "-" else name, mode.submission, *datasets])

    with redirect_stdout(sys.stderr):  # what a user's network prints is no prediction
        trained = None if config.uses_weights_without_run else TrainedRun.chosen_by(config)
        if mode.top_k > 1 and mode.submission:
            raise InputError("Leave out --top-k: the sample decides the columns.")
        sample = Submission(Path(mode.submission).expanduser()) if mode.submission else None
        with _as_path(name) as (source, shown):
            trained = trained or ModelWithoutRun(OldModel(as_test(config)), source)
            tally = _Tally()
            results = tally.counted(trained.results(source), source, shown)
            is_coco = bool(output and not folder and output.suffix.lower() == COCO_SUFFIX)
            results = _checked(results, trained.config, output if is_coco else None)
            records = sample.filled(results, may_go_by_order=source.is_file()) if sample else _rows(results, config)
            records, inline = records if is_coco else _with_files_written(records, folder, source), {}
            if output and is_coco:
                write_output(output, coco_lines(result for result in results if not isinstance(result, BadInput)))
            elif output and not folder:
                write_output(output, WRITERS[output.suffix.lower()](records))
            elif mode.json:
                inline["predictions"] = list(records)
            else:
                lines = (
                    line.encode(stdout.encoding, "backslashreplace").decode(stdout.encoding)
                    for line in csv_lines(records)
                )
                stdout.writelines(map(printable, lines) if stdout.isatty() else lines)

    skipped = f", and skipped {tally.skipped_samples:,}" if tally.skipped_samples else ""
    place = f" into {output}" if output else ""
    log.info("Predicted %s inputs with %s%s%s.", f"{tally.predicted:,}", trained.checkpoint.name, place, skipped)
    facts = {"format": 1, "task": trained.config.task_name, "global_step": trained.step}
    facts |= {"output": output and str(output)} | ({"assumed": trained.assumed} if trained.assumed else {})
    return strict_json(facts | asdict(tally) | inline, indent=2) if mode.json else ""


def _checked(
    results: Iterable[Prediction | BadInput], config: Config, coco_file: Path | None
) -> Iterator[Prediction | BadInput]:
    """Whether the flags suit a run shows only in its predictions."""
    for result in results:
        if not isinstance(result, BadInput):
            if found_objects(result):
                if config.mode.top_k > 1 or config.mode.submission:
                    raise InputError("Leave out --top-k and --submission: this run gives a row for each box.")
            elif coco_file:
                check_output(coco_file, list(WRITERS))
            elif config.mode.top_k > 1 and not any(isinstance(value, ClassScores) for value in result.values()):
                raise InputError(f"Leave out --top-k: a {config.task_name} run does not rank classes.")
        yield result


def _rows(results: Iterable[Prediction | BadInput], config: Config) -> Iterator[Prediction]:
    for result in results:
        if not isinstance(result, BadInput):
            yield from as_rows(result, config.mode.top_k)


def _with_files_written(records: Iterator[Prediction], folder: Path | None, source: Path) -> Iterator[Prediction]:
    """Whether --output must be a file or a folder shows only in the first prediction."""
    first = next(records)
    if holds_files(first) and not folder:
        raise InputError("This run's predictions are files: name a folder for them by --output.")
    if folder and not holds_files(first):
        check_output(folder, list(WRITERS))
    records = itertools.chain([first], records)
    return written_to_folder(records, folder, source) if folder else records


@dataclass
class _Tally:
    predicted: int = 0
    skipped_samples: int = 0
    bad_inputs: list[BadInput] = field(default_factory=list)

    def counted(
        self, results: Iterable[Prediction | BadInput], source: Path, shown: str
    ) -> Iterator[Prediction | BadInput]:
        """The same results, with `source` going by the name `shown`. That none is a prediction is an error."""

        def renamed(text: str) -> str:
            return text.replace(str(source), shown)

        for result in results:
            if isinstance(result, BadInput):
                result = BadInput(renamed(str(result.input)), renamed(result.reason))
                log.warning("Skipped %s: %s", result.input, result.reason)
                self.skipped_samples += 1
                if len(self.bad_inputs) < _LISTED_BAD_INPUTS:
                    self.bad_inputs.append(result)
            else:
                self.predicted += 1
                if isinstance(result.get("input"), str):
                    result = result | {"input": renamed(result["input"])}
            yield result
        if not self.predicted:
            found = (
                f"none of its {self.skipped_samples} inputs could be read" if self.skipped_samples else "it is empty"
            )
            raise InputError(f"There is nothing to predict in {shown}: {found}.")


@contextmanager
def _as_path(name: str) -> Iterator[tuple[Path, str]]:
    """A file or folder, and its name for people. A pipe is first copied to disk, as readers look at a file twice."""
    path = Path(name).expanduser()
    if name != "-" and not (path.is_fifo() or path.is_char_device()):
        yield path, str(path)
        return
    if name == "-" and sys.stdin.isatty():
        log.warning("Reading standard input: end it with Ctrl-D.")
    with tempfile.TemporaryDirectory() as folder:
        copy, shown = Path(folder, "stdin"), "stdin" if name == "-" else name
        try:
            with ExitStack() as stack:
                pipe = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
                shutil.copyfileobj(pipe, stack.enter_context(copy.open("wb")))
        except OSError as error:
            raise unreadable(shown, error) from error
        try:
            yield copy, shown
        except InputError as error:
            raise InputError(str(error).replace(str(copy), shown)) from error
