import subprocess
import sys
from pathlib import Path

import pytest

from trainer.base.errors import InputError
from trainer.tools.sweep import claims
from trainer.tools.sweep.claims import Claim


def test_a_claim_lasts_as_long_as_its_process():
    code = (
        "import pathlib, sys; from trainer.tools.sweep.claims import Claim; "
        "claim = Claim(pathlib.Path(sys.argv[1])); print(claim.acquire(), flush=True); input()"
    )
    command, root = [sys.executable, "-c", code, Path("trial").absolute()], Path(claims.__file__).parents[3]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline() == b"True\n"
        assert not Claim(Path("trial")).acquire()
        worker.kill()
    claim = Claim(Path("trial"))
    assert claim.acquire()
    claim.release()


def test_a_worker_whose_lock_does_not_reach_this_machine_keeps_its_trial(monkeypatch):
    Path("trial").mkdir()
    heartbeat = Path("trial/.heartbeat")
    heartbeat.write_text("elsewhere\n1\n")
    monkeypatch.setattr(claims.time, "sleep", lambda seconds: heartbeat.write_text("elsewhere\n2\n"))
    with pytest.raises(InputError, match="A worker on elsewhere is training"):
        Claim(Path("trial")).acquire()
    claim = Claim(Path("trial"))
    assert claim.acquire()  # the heartbeat now stands still
    claim.release()
