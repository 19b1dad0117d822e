"""Cached photos give the pixels that decoding gives, which is what prediction does."""

import shutil

import numpy as np
import pytest
from PIL import Image

from data.files import cache as cache_module
from data.images.encoded_image import checked_header, decode_framed
from data.images.framing import Framing
from data.images.stores import encoded as encoded_store
from data.images.stores.encoded import EncodedStore
from data.images.stores.image_files import ImageFiles
from tests.data.samples import noise

JPEGS = ["wide.jpg", "turned.jpg", "grey.jpg"]
ALL = np.arange(4)
FIXED = [
    Framing((3, 24, 24)),
    Framing((3, 24, 24), short_side=28, interpolation="bicubic"),
    Framing((1, 24, 24)),
    Framing((3, 18, 24), region=(0, 0, 1, 1)),
]
RANDOM = [Framing((3, 24, 24), np.random.default_rng(seed).random((4, 4))) for seed in range(12)]
RANDOM += [Framing((3, 20, 21), region=(0.1, 0, 0.9, 0.8), is_drawn=True)]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "_SPARED_DISK_BYTES", 0)
    image, exif = Image.fromarray(noise(259, 333, 3)), Image.Exif()
    exif[0x0112] = 6
    image.save("wide.jpg")
    image.save("turned.jpg", exif=exif)
    image.convert("L").save("grey.jpg")
    image.save("lossless.png")
    return ImageFiles(tmp_path, tmp_path, [*JPEGS, "lossless.png"])


def assert_as_decoded(store, files, framings):
    contents = [files.read(index) for index in ALL]
    for framing in framings:
        decoded = [decode_framed(each, checked_header(each, True), framing, row) for row, each in enumerate(contents)]
        np.testing.assert_array_equal(store.read(ALL, framing, 0, 0), np.concatenate(decoded), strict=True)


@pytest.mark.parametrize(("framings", "read_again"), [(FIXED, set()), (RANDOM, {"lossless.png"})])
def test_cold_and_warm_give_the_decoded_pixels(files, monkeypatch, framings, read_again):
    assert_as_decoded(EncodedStore(files), files, framings)
    opened, original = set(), encoded_store._unchanged
    monkeypatch.setattr(encoded_store, "_unchanged", lambda *args: opened.add(files.paths[args[1]]) or original(*args))
    assert_as_decoded(EncodedStore(files), files, framings)
    assert opened == read_again


@pytest.mark.parametrize("harm", ["cut", "emptied", "swapped", "removed"])
def test_a_harmed_copy_is_made_again(files, cache, harm):
    store, framings = EncodedStore(files), [FIXED[0], RANDOM[0]]
    assert_as_decoded(store, files, framings)
    contents = [(copy, copy.read_bytes()) for copy in cache.glob("photos/*/*")]
    assert len(contents) == 7
    for place, (copy, content) in enumerate(contents):
        copy.write_bytes({"cut": content[:-9], "swapped": contents[place - 1][1]}.get(harm, b""))
    if harm == "removed":
        shutil.rmtree(cache)
    assert_as_decoded(store, files, framings)


def test_a_full_cache_only_costs_time(files, cache, monkeypatch):
    monkeypatch.setenv("GLUON_TRAIN_CACHE_LIMIT", "0")
    assert_as_decoded(EncodedStore(files), files, [FIXED[0], RANDOM[0]])
    assert not list(cache.glob("photos/*/*"))


def test_a_replaced_photo_does_not_get_the_old_copy(files):
    assert_as_decoded(EncodedStore(files), files, FIXED[:1])
    Image.fromarray(noise(259, 340, 3, seed=1)).save("wide.jpg")
    assert_as_decoded(EncodedStore(files), files, FIXED[:1])
