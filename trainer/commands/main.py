"""From the command line to an exit status."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import NoReturn

from trainer.base.errors import InputError, TrainerError, describe, exit_status
from trainer.base.streams import discard, forgiving_streams, open_missing_streams
from trainer.commands.flags import parse_flags
from trainer.commands.gluoncv.aliases import RECIPES
from trainer.commands.help.screens import asked_topic, help_text
from trainer.commands.listing import listing
from trainer.commands.start_up import exit_on_signals
from trainer.config import Config, load_config
from trainer.distributed import World, join_world
from trainer.distributed.launch import become_launcher
from trainer.report.console import Console, printable
from trainer.tasks import check_task_name


def run() -> NoReturn:
    open_missing_streams()
    exit_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name need not fit the locale
    try:
        status = main(_arguments())
        sys.stdout.flush()
    except BrokenPipeError:  # as in `train.py --help | head`
        discard(1)
        status = 128 + signal.SIGPIPE
    sys.exit(status)


def _arguments() -> list[str]:
    """A link to this program that has the name of one of GluonCV's scripts stands for that script."""
    name, arguments = Path(sys.argv[0]).name, sys.argv[1:]
    return [name, *arguments] if name in RECIPES and arguments[:1] != [name] else arguments


def main(arguments: Sequence[str]) -> int:
    debug, as_json, world = "--debug" in arguments, False, World()
    try:
        # These two come before MPI, which might wait for ranks that never come.
        if (topic := asked_topic(arguments)) is not None:
            print(help_text(topic))
            return 0
        if "--version" in arguments or any(each.startswith("--list") for each in arguments):
            print(listing(parse_flags(arguments)[0].list))
            return 0
        world = join_world()
        with world.guarded():
            with Console(quiet=False, mute=not world.is_main_rank).listening():
                flags, sources = parse_flags(arguments)
                config = load_config(*sources)
            check_task_name(config.task)
            debug, as_json = config.mode.debug, config.mode.json
            _start_ranks(config, world, arguments)
            from trainer.commands.modes import run_mode  # MXNet takes a second to load, so flags are checked first

            with _stdout_reserved(as_json):
                text = (
                    run_mode(config, flags.notes)
                    if world.is_main_rank
                    else run_mode(config.replace({"mode.quiet": True}))
                )
        if text and world.is_main_rank:
            print(text)
        return 0
    except BrokenPipeError:
        raise
    except (Exception, SystemExit) as error:
        with forgiving_streams():
            if as_json and world.is_main_rank and (summary := getattr(error, "summary", None)):
                print(summary.to_json(), flush=True)
            if debug and isinstance(error, Exception):
                traceback.print_exc()
            if world.is_main_rank and isinstance(error, Exception):
                hint = "" if debug or isinstance(error, TrainerError) else "\n--debug shows where it happened."
                print(f"error: {printable(describe(error))}{hint}", file=sys.stderr, flush=True)
        return exit_status(error)


def _start_ranks(config: Config, world: World, arguments: Sequence[str]) -> None:
    """For --ranks, this process becomes the launcher, and each rank comes by here again."""
    ranks = config.mode.ranks or world.size
    if ranks > 1 and not (config.mode.trains or config.mode.tests):
        raise InputError(f"{config.mode.chosen[0]} runs in one process: start it without --ranks, mpiexec or srun.")
    if ranks != world.size:
        if world.size > 1:
            raise InputError(f"--ranks {ranks} contradicts the {world.size} ranks that were launched: leave it out.")
        become_launcher(ranks, [sys.executable, sys.argv[0], *arguments])


@contextmanager
def _stdout_reserved(wanted: bool) -> Iterator[None]:
    """Send what a user's code or a library prints to standard error, from C and from child processes too."""
    if not wanted:
        yield
        return
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
