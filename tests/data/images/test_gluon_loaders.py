"""What a `DataLoader` does is kept, or named as left out, or refused."""

import numpy as np
import pytest

from data.images.formats.user import loader_settings, parts_by_split
from tests.data.samples import opened, sizes
from tests.support import assert_same_end, make
from trainer import InputError, mx

gluon = mx.gluon.data
X = np.random.default_rng(0).integers(0, 256, (20, 4, 4, 1), np.uint8)
SAMPLES = gluon.ArrayDataset(X, np.arange(20))


@pytest.fixture(autouse=True)
def _no_collection(monkeypatch):
    """Each new loader collects the whole process's garbage, which takes longer than these tests."""
    monkeypatch.setattr("gc.collect", lambda: 0)


class Drawn(gluon.Sampler):
    def __init__(self, draw):
        self.draw = draw

    def __iter__(self):
        return iter(self.draw())


def kept(dataset=SAMPLES, **options):
    return list(parts_by_split(gluon.DataLoader(dataset, 4, **options))["train"])


def numbers(**options):
    return [int(label) for _, label in kept(**options)]


def test_its_batches_are_those_of_the_same_flags(capfd):
    pairs = gluon.ArrayDataset(X, np.arange(20) % 2)
    loaders = gluon.DataLoader(pairs, 7, last_batch="discard"), gluon.DataLoader(pairs.take(5), 3, last_batch="discard")
    assert make(dataset=loaders).train().samples == {"train": 18, "val": 2, "test": 5}
    said = capfd.readouterr().err
    assert "does not shuffle" in said and "every sample is scored" in said
    make("flags", dataset=(pairs, pairs.take(5)), batch_size=7, shuffle=False, drop_last=True).train()
    assert_same_end("run", "flags")

    assert make("other", dataset=loaders, batch_size=5).config.data.batch_size == 5
    assert "is 5, and not the DataLoader's 7" in capfd.readouterr().err


def test_shuffling_workers_and_rollover(caplog):
    loader = gluon.DataLoader(SAMPLES, 4, shuffle=True, last_batch="rollover", num_workers=2, thread_pool=True)
    assert list(loader_settings({"train": loader}).values()) == [4, True, True, 2]
    assert "not carried over" in caplog.text


def test_a_sampler_chooses_the_samples():
    assert numbers(sampler=[5, 3, 9]) == [5, 3, 9]
    assert numbers(sampler=gluon.SequentialSampler(3, start=4)) == [4, 5, 6]
    assert numbers(sampler=gluon.FilterSampler(lambda sample: sample[1] > 17, SAMPLES)) == [18, 19]
    subset = Drawn(lambda: np.random.permutation([8, 2, 6, 11]))
    assert numbers(sampler=subset) == [2, 6, 8, 11]
    assert loader_settings(gluon.DataLoader(SAMPLES, 4, sampler=subset))["data.shuffle"]


@pytest.mark.parametrize(
    "draw", [lambda: np.random.choice(20, 20), lambda: np.random.permutation(20)[:5], lambda: [1, 1]]
)
def test_a_sampler_that_no_fixed_choice_can_stand_for_is_refused(draw):
    with pytest.raises(InputError, match="--balanced-sampling"):
        kept(sampler=Drawn(draw))


def test_samplers_may_divide_one_data_set_into_splits():
    pairs = gluon.ArrayDataset(X, np.arange(20) % 2)
    found = opened([gluon.DataLoader(pairs, 2, sampler=rows) for rows in (range(14), range(14, 20))])
    assert sizes(found) == {"train": 14, "test": 6}


def test_a_batch_sampler_of_the_users_own_is_refused():
    with pytest.raises(InputError, match="batch_sampler"):
        parts_by_split(gluon.DataLoader(SAMPLES, batch_sampler=[[0, 1], [2]]))


def stacked(change):
    return lambda samples: (change(np.stack([image for image, _ in samples])), np.array([n for _, n in samples]))


def test_a_batchify_fn_that_treats_each_sample_alone_is_applied():
    samples = kept(batchify_fn=stacked(lambda images: mx.nd.array(images.transpose(0, 3, 1, 2)) / 128 - 1))
    np.testing.assert_allclose(np.stack([image for image, _ in samples]), X.transpose(0, 3, 1, 2) / 128 - 1)
    assert kept(batchify_fn=stacked(np.float32))[0][0].dtype == np.float32


@pytest.mark.parametrize(
    "change", [lambda x: x - x.mean(axis=0), lambda x: x[:, ::-1] if np.random.rand() < 1e-3 else x]
)
def test_one_that_mixes_or_draws_is_refused(change):
    with pytest.raises(InputError, match="depend on its batch or on chance"):
        kept(batchify_fn=stacked(change))


def test_padding_is_harmless_for_labels_but_not_for_inputs():
    def pad(rows):
        return np.stack([np.pad(row, (0, max(map(len, rows)) - len(row)), constant_values=-1) for row in rows])

    def padding(samples):
        return [pad(field) for field in zip(*samples, strict=True)]

    ragged = [np.arange(1 + n % 3) for n in range(6)]
    assert [len(label) for _, label in kept([(np.ones(2), row) for row in ragged], batchify_fn=padding)] == [
        1,
        2,
        3,
    ] * 2
    with pytest.raises(InputError, match="pad to one length"):
        kept([(row, np.ones(1)) for row in ragged], batchify_fn=padding)
