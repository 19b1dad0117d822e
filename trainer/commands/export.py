"""--export: a run's network, or one that was trained elsewhere, as files that other programs can run."""

import logging
from pathlib import Path

from networks.catalog import is_symbol_file
from trainer.base.user_code import is_reference
from trainer.base.writing import strict_json
from trainer.config import Config
from trainer.deploy.conversion import convert, needs_conversion
from trainer.deploy.export import Export, Format
from trainer.deploy.loading import TrainedRun
from trainer.deploy.old_models import ModelWithoutRun, as_test
from trainer.tasks.common.old_model import OldModel
from trainer.weights.published import prefix_of

log = logging.getLogger(__name__)


def run(config: Config) -> str:
    mode = config.mode
    assert mode.export
    config = config.replace({"devices.contexts": "cpu"})  # the run's own device need not be here
    if not config.uses_weights_without_run:
        # By default in the current folder, as this mode leaves the run alone.
        name = Path(mode.experiment_dir or "").expanduser().resolve().name
        done = TrainedRun.chosen_by(config).export(mode.export, mode.output or _file(name, mode.export))
    else:
        done = _export_old_model(OldModel(as_test(config)), mode.export, mode.output)
    log.info("Wrote %s", ", ".join(map(str, done.files)))
    log.info(
        "Checked against %s with batches of %s: the largest difference is %.1e.",
        *(done.origin["checkpoint"], ", ".join(map(str, done.batch_sizes)), done.largest_difference),
    )
    facts = {"format": 1, **{key: value for key, value in done.origin.items() if key != "checkpoint"}}
    facts |= {"export": mode.export, "files": list(map(str, done.files))}
    checked = {"batch_sizes": done.batch_sizes, "largest_difference": done.largest_difference}
    return strict_json(facts | checked, indent=2) if mode.json else ""


def _export_old_model(old: OldModel, format: Format, output: str | None) -> Export:
    name = old.network
    if is_symbol_file(name) or is_reference(name):
        name = prefix_of(Path(name) if is_symbol_file(name) else old.path)
    output = output or _file(name if format == "onnx" else f"{name}-exported", format)
    if needs_conversion(old):
        return convert(old, format, output)
    done = ModelWithoutRun(old).export(format, output)
    if is_symbol_file(old.network) and (ending := old.graph.scores.ending) in ("softmax", "sigmoid"):
        log.warning("The graph's %s is cut off. %s says what the export gives instead.", ending, done.files[-1])
    return done


def _file(name: str, format: Format) -> str:
    return name + (".onnx" if format == "onnx" else "-symbol.json")
