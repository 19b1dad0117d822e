"""Class names and loaders: what lies inside Gluon's wrappers."""

from pathlib import Path

import numpy as np
import pytest

from tests.data.samples import label_names, opened, write_classes
from trainer.base.errors import InputError
from trainer.base.mx import mx

gluon = mx.gluon.data
to_tensor = gluon.vision.transforms.ToTensor()


class OwnWrapper(gluon.Dataset):
    def __init__(self, inner):
        self.inner = inner

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, index):
        return self.inner[index]


@pytest.fixture(autouse=True)
def _folders():
    write_classes(Path("train"), ("ant", "bee", "cat"), each=2)
    write_classes(Path("val"), ("bee", "cat"), each=2, seed=1)


def wrapped(wrap, **options):
    return {split: wrap(gluon.vision.ImageFolderDataset(split, **options)) for split in ("train", "val")}


def prepare(image, label):
    return to_tensor(image), label


WRAPPERS = {
    "transform": lambda data: data.transform(prepare),
    "one-hot": lambda data: data.transform(lambda image, label: (image, np.eye(3)[label])),
    "take": lambda data: data.take(9).transform_first(to_tensor),
    "filter": lambda data: data.filter(lambda sample: True),
    "shard": lambda data: data.shard(1, 0),
    "sample": lambda data: data.sample(gluon.RandomSampler(len(data))).transform(prepare).take(9),
    "simple": gluon.SimpleDataset,
    "array": gluon.ArrayDataset,
    "loader": lambda data: gluon.DataLoader(data.transform(prepare), 3),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_splits_are_matched_by_name_through_any_wrapper(wrapper):
    data = opened(wrapped(WRAPPERS[wrapper]))
    assert data.classes == ["ant", "bee", "cat"]
    assert sorted(label_names(data, "val")) == ["bee", "bee", "cat", "cat"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrapped(lambda data: data.transform(prepare, lazy=False)),
        lambda: wrapped(lambda data: data.transform(lambda image, label: (image, 2 - label))),
        lambda: wrapped(lambda data: data, transform=lambda image, label: (image, 2 - label)),
        lambda: wrapped(OwnWrapper),
    ],
    ids=["copied", "relabelled", "relabelled within", "own class"],
)
def test_numbers_that_cannot_be_matched_are_refused(make, caplog):
    with pytest.raises(InputError, match=r"val labels cannot be matched.*--classes"):
        opened(make())
    assert opened(make(), classes=list("xyz")).classes == list("xyz") and "taken to agree" in caplog.text
    write_classes(Path("val"), ("ant",), each=1, seed=2)
    assert opened(make()).classes == list("012")
