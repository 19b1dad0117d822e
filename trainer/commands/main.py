"""From the command line to an exit status."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

from trainer.base.errors import TrainerError
from trainer.commands.flags import parse_flags
from trainer.commands.listing import listing
from trainer.config import load_config
from trainer.report.console import Console, printable
from trainer.tasks import check_task_name


def run() -> NoReturn:
    # Before training starts there is nothing to save, but a scheduler still expects 128 + signal.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as in `train.py --help | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 128 + signal.SIGPIPE
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    debug, as_json = "--debug" in arguments, False
    try:
        flags, sources = parse_flags(arguments)
        if flags.list:
            print(listing(flags.list))
            return 0
        with Console(quiet=False).listening():
            config = load_config(*sources)
        check_task_name(config.task)
        debug, as_json = config.mode.debug, config.mode.json
        from trainer.commands.modes import run_mode  # MXNet takes a second to load, so flags are checked first

        with _stdout_reserved(as_json):
            text = run_mode(config)
        print(text, end="\n" if text else "")
        return 0
    except BrokenPipeError:
        raise
    except (Exception, SystemExit) as error:
        if as_json and (summary := getattr(error, "summary", None)):
            print(summary.to_json())
        if isinstance(error, SystemExit):
            return error.code if isinstance(error.code, int) else 1
        _report(error, debug)
        return error.exit_status if isinstance(error, TrainerError) else 1


def _report(error: Exception, debug: bool) -> None:
    if debug:
        traceback.print_exc()
    expected = isinstance(error, TrainerError)
    text = str(error) if expected else f"{type(error).__name__}: {error}\n--debug shows where it happened."
    print(f"error: {printable(text)}", file=sys.stderr)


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
