import os

import pytest
from hypothesis import settings

# Tests run two at a time, and threads that outnumber the cores wait for one another.
os.environ["OMP_NUM_THREADS"] = "1"
# For that reason they fit side by side, and must not wait for anybody's real run.
os.environ["GLUON_TRAIN_TURNS"] = "off"
# Hundreds of processes are started, and each would compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_cache_and_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GLUON_TRAIN_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process, and returns its status, output and errors."""
    from tests.support import Result
    from trainer.commands.main import main

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Result(status, *capfd.readouterr())

    return run
