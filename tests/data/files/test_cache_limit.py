import os
import subprocess
import sys

import pytest

from data.files import cache as cache_module
from data.files import cache_limit
from data.files.cache import CachedItems, cached
from data.files.cache_limit import size_limit
from tests.data.samples import write
from tests.support import ROOT
from trainer.base.errors import InputError

HOLDER = """
import sys, pathlib
from data.files.cache_limit import Usage
entry = pathlib.Path(sys.argv[1])
Usage(entry.parents[1]).hold(entry)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _room_for_three(monkeypatch):
    monkeypatch.setenv("GLUON_TRAIN_CACHE_LIMIT", "3.5KB")
    monkeypatch.setattr(cache_module, "_SPARED_DISK_BYTES", 0)


@pytest.fixture
def fetch(tmp_path):
    return lambda name: cached("kind", tmp_path / name, "", lambda folder: write(folder / "file", "x" * 1000))


def end_the_job():
    while cache_limit._holds_by_file:
        os.close(cache_limit._holds_by_file.popitem()[1]._file)


def of_ended_jobs(fetch, names):
    entries = [fetch(name) for name in names]
    for age, entry in enumerate(entries):
        os.utime(entry, (age, age))
    end_the_job()
    return entries


def test_the_least_recently_used_entry_goes(fetch):
    a, b, c = of_ended_jobs(fetch, "abc")
    fetch("a")
    end_the_job()
    assert fetch("d").exists()
    assert [entry.exists() for entry in (a, b, c)] == [True, False, True]


def test_what_this_job_uses_stays_even_beyond_the_limit(fetch):
    assert all(entry.exists() for entry in [fetch(name) for name in "abcde"])


def test_what_another_job_uses_stays_until_it_is_killed(fetch):
    a, b, c = of_ended_jobs(fetch, "abc")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, a], cwd=ROOT, **pipes) as job:
        job.stdout.readline()
        os.utime(a, (0, 0))
        fetch("d")
        assert a.exists() and not b.exists()
        job.kill()
    fetch("e")
    assert c.exists() and not a.exists()


def test_only_entries_are_counted_and_removed(fetch, cache):
    placed = write(cache / "pretrained/model/weights", "x" * 10_000)
    entries = of_ended_jobs(fetch, "abc")
    (cache / ".usage").write_text("damaged")
    fetch("d")
    assert placed.exists() and [entry.exists() for entry in entries] == [False, True, True]


def test_items_evict_old_entries_and_stop_at_the_limit(fetch, tmp_path):
    (old,) = of_ended_jobs(fetch, "a")
    items = CachedItems("items", tmp_path, "")
    for name in "abcde":
        items.put(name, name.encode() * 1000)
    assert [name for name in "abcde" if items.get(name) == name.encode() * 1000] == ["a", "b", "c"]
    assert not old.exists()


@pytest.mark.parametrize(
    ("text", "size"), [("", 20e9), ("500MB", 5e8), (" 1.5 g", 1.5e9), ("2KiB", 2048), ("0", 0), ("None", float("inf"))]
)
def test_sizes(monkeypatch, text, size):
    monkeypatch.setenv("GLUON_TRAIN_CACHE_LIMIT", text)
    assert size_limit() == size


@pytest.mark.parametrize("text", ["20", "-1GB", "1,5GB", "lots"])
def test_a_doubtful_size_is_refused(monkeypatch, fetch, text):
    monkeypatch.setenv("GLUON_TRAIN_CACHE_LIMIT", text)
    with pytest.raises(InputError, match=r"GLUON_TRAIN_CACHE_LIMIT.*20GB"):
        fetch("a")
