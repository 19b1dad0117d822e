import os
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.loader import Loader
from data.randomness import sample_draws
from tests.data.samples import assert_same_batches, quick
from trainer.base.errors import InputError, TrainerError

ROOT = Path(__file__).parents[2]


def echo(request):
    indices = request.indices[request.rows]
    return {"index": indices, "wide": np.outer(indices, np.ones(3, np.float32)).T.copy().T + request.epoch}


def pid_of_maker(request):
    return {"pid": np.array([os.getpid()])}


def order(loader, epoch=0):
    return [index for batch in loader.epoch(epoch) for index in batch["index"].tolist()]


@quick
@given(st.integers(0, 40), st.integers(1, 12), st.booleans(), st.integers(1, 5))
def test_ranks_share_out_each_batch_as_array_split_does(size, batch_size, drop_last, ranks):
    options = {"batch_size": batch_size, "shuffle": True, "drop_last": drop_last}
    whole = Loader(size, echo, **options)
    assert len(set(order(whole))) == len(order(whole)) == size - drop_last * (size % batch_size)
    for rank in range(ranks):
        shares = [list(batch.get("index", ())) for batch in Loader(size, echo, **options, part=(rank, ranks)).epoch()]
        assert shares == [np.array_split(batch["index"], ranks)[rank].tolist() for batch in whole.epoch()]
        assert len(shares) == len(whole)


def test_order_follows_seed_and_epoch():
    def shuffled(seed, epoch):
        return order(Loader(30, echo, batch_size=7, shuffle=True, seed=seed), epoch)

    assert shuffled(0, 1) != shuffled(0, 0) == shuffled(0, 0) != shuffled(1, 0)
    assert order(Loader(30, echo, batch_size=7), 3) == list(range(30))


def test_earlier_batches_are_not_loaded():
    asked = []
    list(Loader(10, lambda request: asked.append(request.number), batch_size=2).epoch(start=3))
    assert asked == [3, 4]


@pytest.mark.parametrize("part", [(0, 1), (4, 5)])
def test_workers_give_the_inline_batches_however_they_are_asked(part):
    inline, forked = (Loader(50, echo, batch_size=4, shuffle=True, workers=n, part=part) for n in (0, 3))
    next(forked.epoch(0))
    assert_same_batches(forked.epoch(1, start=5), list(inline.epoch(1))[5:])
    interleaved = list(zip(forked.epoch(2), forked.epoch(3), strict=True))
    assert_same_batches([pair[1] for pair in interleaved], inline.epoch(3))
    forked.close()
    forked.close()
    assert_same_batches(forked.epoch(0), inline.epoch(0))
    forked.close()


def test_workers_last_across_epochs_and_signals_until_closed():
    loader = Loader(8, pid_of_maker, batch_size=1, workers=2)
    pids = {int(batch["pid"][0]) for batch in loader.epoch(0)}
    assert len(pids - {os.getpid()}) == 2
    for pid in pids:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            os.kill(pid, number)
    assert {int(batch["pid"][0]) for batch in loader.epoch(1)} == pids
    loader.close()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_workers_outlive_the_thread_that_started_them():
    loader = Loader(40, echo, batch_size=2, workers=1)
    thread = threading.Thread(target=order, args=[loader])
    thread.start()
    thread.join()
    assert order(loader) == list(range(40))
    loader.close()


def test_prefetch_is_bounded(tmp_path):
    def note(request):
        (tmp_path / f"{request.epoch}-{request.number}").touch()
        return echo(request)

    loader = Loader(100, note, batch_size=1, workers=2)
    next(loader.epoch(0))
    next(loader.epoch(1))  # waits for all that was begun in epoch 0
    loader.close()
    assert len(list(tmp_path.glob("0-*"))) == 4


def test_dead_worker_is_reported():
    loader = Loader(100, pid_of_maker, batch_size=1, workers=2)
    batches = loader.epoch()
    os.kill(int(next(batches)["pid"][0]), signal.SIGKILL)
    with pytest.raises(TrainerError, match=r"died \(signal 9"):
        list(batches)
    assert len(list(loader.epoch())) == 100
    loader.close()


@pytest.mark.parametrize(("raised", "seen"), [(KeyError, TrainerError), (InputError, InputError)])
def test_worker_error_keeps_its_message(raised, seen):
    def fail(request):
        raise raised("sample 7 is odd")

    with pytest.raises(seen, match="sample 7 is odd"):
        next(Loader(4, fail, batch_size=1, workers=1).epoch())


BUSY_TRAINER = """
import time
from data.loader import Loader

def stall(request):
    print("busy", flush=True)
    time.sleep(60)

next(Loader(1, stall, batch_size=1, workers=2).epoch())
"""


def test_workers_die_with_a_killed_parent():
    with subprocess.Popen([sys.executable, "-c", BUSY_TRAINER], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"busy\n"
        parent.kill()
        # The pipe ends only when no worker holds it.
        assert select.select([parent.stdout], [], [], 20)[0]
        assert parent.stdout.read() == b""


def test_sample_draws_are_uniform_and_unrelated():
    indices = np.arange(20_000)
    draws = np.hstack([sample_draws(*key, indices, 2) for key in [(0, "a", 0), (1, "a", 0), (0, "b", 0), (0, "a", 1)]])
    assert np.abs(np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T) - np.eye(16)).max() < 0.03
    np.testing.assert_allclose(np.histogram(draws, 10, (0, 1))[0] / draws.size, 0.1, atol=0.004)


OPENMP_TRAINER = """
from data.loader import Loader
from trainer.base.mx import mx

def compute(request):
    return {"image": mx.nd.image.to_tensor(mx.nd.full((64, 64, 3), 255, dtype="uint8")).asnumpy()}

compute(None)
print(next(Loader(1, compute, batch_size=1, workers=1).epoch())["image"].sum())
"""


def test_worker_can_use_openmp_after_the_parent_has():
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "MXNET_ENGINE_TYPE": "NaiveEngine"}
    command = [sys.executable, "-c", OPENMP_TRAINER]
    assert float(subprocess.check_output(command, cwd=ROOT, env=environment, timeout=60)) == 64 * 64 * 3
