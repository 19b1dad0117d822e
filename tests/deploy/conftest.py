import pytest

from tests.deploy.support import Points, train_points
from trainer.deploy import loading


@pytest.fixture
def points(cli, monkeypatch):
    """`points(**options)` trains a run of `Points`, and returns the command line for it."""

    def train(**options):
        train_points(**options)
        monkeypatch.setattr(loading, "_choose_task", lambda *_: Points(**options))
        monkeypatch.setattr("trainer.commands.main.check_task_name", lambda _: None)
        return lambda *arguments: cli("--experiment-dir", "run", *arguments)

    return train
