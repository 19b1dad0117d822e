"""From a command's settings to a sweep in its folder: a new one, or the one that is there."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.run_folder import SWEEP, holds_run, holds_sweep
from trainer.base.settings import plain
from trainer.base.user_code import without_folder
from trainer.checkpoints.folder import check_free
from trainer.config import Config
from trainer.tools.sweep.checks import plan_sweep
from trainer.tools.sweep.folder import Sweep, SweepFolder
from trainer.tools.sweep.space import Space, describe_values, full_key, read_space

log = logging.getLogger(__name__)

DEFAULT_TRIALS = 20
# Each worker may have its own. Data can lie elsewhere on another machine, and its content is checked.
_OF_THE_WORKER = ("devices.", "data.num_workers", "data.source", "data.train_dir", "data.val_dir", "data.test_dir")


def start_sweep(config: Config, folder: SweepFolder) -> Sweep:
    """The sweep, with this worker's own settings among the fixed ones."""
    mode, path = config.mode, folder.path
    given = {key: plain(config[key]) for key in sorted(config.given) if not key.startswith("mode.")}
    file = Path(mode.sweep or "").expanduser()
    space = None if file == path / SWEEP else read_space(file)
    if holds_run(path):
        raise InputError(f"{path} holds a run, and a sweep needs a folder of its own: choose another --experiment-dir.")
    if holds_sweep(path) and not mode.resume:
        raise InputError(
            f"{path} already holds a sweep. Add --resume to carry it on or to join its workers, "
            "or choose another --experiment-dir."
        )
    check_free(path, resume=True)
    planned = None
    if space and not holds_sweep(path):
        for name in space:
            if config.origin(full_key(name)) == "user":
                log.warning("%s is given as a flag too. The sweep's values replace it.", name)
        planned = plan_sweep(space, given, mode.trials or DEFAULT_TRIALS, path, mode.quiet)
    with folder.locked():
        if planned and not holds_sweep(path):  # another worker may have been quicker
            folder.write_sweep(planned)
        sweep = folder.read_sweep()
        _check_is_same(sweep, space, given, path)
        if mode.trials and mode.trials != sweep.trial_count:
            folder.write_sweep(sweep := replace(sweep, trial_count=mode.trials))
    best = "lowest" if sweep.direction == "min" else "highest"
    log.info("Sweeping %d trials for the %s validation %s, into %s", sweep.trial_count, best, sweep.metric, path)
    for name, values in sweep.space.items():
        log.info("  %s: %s", name, describe_values(values))
    return replace(sweep, fixed=sweep.fixed | {key: given[key] for key in given if key.startswith(_OF_THE_WORKER)})


def _check_is_same(sweep: Sweep, space: Space | None, given: dict[str, Any], path: Path) -> None:
    defaults, space = Config(), space or sweep.space
    changed = [name for name in sweep.space | space if sweep.space.get(name) != space.get(name)]
    changed += [
        key
        for key, value in given.items()
        if not key.startswith(_OF_THE_WORKER)
        and without_folder(value) != without_folder(sweep.fixed.get(key, plain(defaults[key])))
    ]
    if changed:
        raise InputError(
            f"The sweep in {path} began with other values for {', '.join(changed)}, and its trials must stay "
            "comparable. Carry it on with only --experiment-dir and --resume, or choose another --experiment-dir."
        )
