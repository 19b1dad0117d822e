from typing import get_args

import numpy as np
import pytest
from PIL import Image, ImageOps

from data.images import Augmentation, ImageBatches, Preprocessing, measure_normalisation
from data.images.stores import encoded as encoded_store
from data.loader import BatchRequest, Loader
from tests.data.samples import assert_same_batches, batch_of, encoded, noise, opened, pixels_of, write
from trainer import load_config
from trainer.base.errors import InputError
from trainer.config.sections import AugmentationKind


def split_of(images):
    return opened((images, np.arange(len(images)) % 2)).splits["train"]


def write_files(folder, images, format="PNG"):
    for number, image in enumerate(images):
        write(folder / f"{2 * number // len(images)}/{number:02}.png", encoded(image, format))
    return folder


def loader_of(images, kinds, **options):
    batches = ImageBatches(images, Preprocessing((3, 9, 9), (0.5,), (0.2, 0.3, 0.4)), Augmentation(kinds), seed=3)
    return Loader(len(images), batches, shuffle=True, **options)


def joined(batches):
    batches = list(filter(None, batches))  # a rank without rows has an empty batch
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


@pytest.fixture(params=["arrays", "files"])
def images(request, tmp_path):
    if request.param == "arrays":
        return split_of(noise(22, 9, 9, 3))
    return opened(write_files(tmp_path, [noise(10 + n, 30 - n, 3, seed=n) for n in range(22)])).splits["train"]


CROPS = "resized-crop", "imagenet-crop"


def all_kinds(crop):
    return tuple(kind for kind in get_args(AugmentationKind) if kind == crop or kind not in CROPS)


@pytest.mark.parametrize("crop", CROPS)
def test_batch_is_the_same_for_any_workers_and_ranks(images, crop):
    whole = list(loader_of(images, all_kinds(crop), batch_size=10).epoch(2))
    forked = loader_of(images, all_kinds(crop), batch_size=10, workers=2)
    assert_same_batches(forked.epoch(2, start=1), whole[1:])
    forked.close()
    shares = [loader_of(images, all_kinds(crop), batch_size=10, part=(rank, 3)).epoch(2) for rank in range(3)]
    assert_same_batches(map(joined, zip(*shares, strict=True)), whole)
    assert {key: array.dtype.name for key, array in whole[0].items()} == {
        "inputs": "float32",
        "labels": "int64",
        "indices": "int64",
        "mixed_labels": "int64",
        "mix": "float32",
    }


@pytest.mark.parametrize("crop", CROPS)
def test_augmentation_ignores_the_batch_size(images, crop):
    kinds = tuple(kind for kind in all_kinds(crop) if kind not in ("mixup", "cutmix"))
    one, other = (joined(loader_of(images, kinds, batch_size=size).epoch()) for size in (1, 16))
    assert_same_batches([one], [other])


@pytest.mark.parametrize("kind", get_args(AugmentationKind))
def test_each_kind_varies_by_epoch_and_spares_the_source(kind):
    original = noise(20, 8, 8, 3) if kind == "randaugment" else noise(20, 8, 8, 3) / np.float32(255)
    images = split_of(source := original.copy())
    first, second = (batch_of(images, augmentation=(kind,), epoch=epoch)["inputs"] for epoch in (0, 1))
    assert first.flags.c_contiguous and not np.array_equal(first, second)
    np.testing.assert_array_equal(source, original)


def test_crop_reaches_every_shift_within_the_padding():
    dot = np.zeros((400, 16, 16), np.uint8)
    dot[:, 8, 6] = 255
    _, _, rows, columns = np.nonzero(batch_of(split_of(dot), augmentation=("crop",))["inputs"])
    assert set(zip(rows - 8, columns - 6, strict=True)) == {(y, x) for y in range(-2, 3) for x in range(-2, 3)}


def test_flip_mirrors_about_half():
    images = split_of(noise(200, 4, 4))
    plain, flipped = batch_of(images)["inputs"], batch_of(images, augmentation=("flip",))["inputs"]
    changed = (plain != flipped).any(axis=(1, 2, 3))
    assert 80 < changed.sum() < 120
    np.testing.assert_array_equal(flipped[changed], plain[changed][..., ::-1])


def test_colour_stays_in_range_and_follows_its_strength():
    images = split_of(noise(50, 4, 4, 3))
    strong, none = (batch_of(images, augmentation=("colour",), colour_strength=s)["inputs"] for s in (0.9, 0))
    assert (strong.min(), strong.max()) == (0, pytest.approx(1))
    np.testing.assert_allclose(none, batch_of(images)["inputs"], atol=1e-6)


def test_erase_blanks_one_rectangle_in_a_share_of_images():
    blank = batch_of(split_of(np.full((400, 20, 20), 255, np.uint8)), augmentation=("erase",))["inputs"][:, 0] == 0
    areas = blank.sum(axis=(1, 2))
    np.testing.assert_array_equal(areas, blank.any(axis=1).sum(axis=1) * blank.any(axis=2).sum(axis=1))
    assert 75 < np.count_nonzero(areas) < 125
    assert areas.max() < 0.4 * 400


def test_mixup_weighs_images_as_it_weighs_labels():
    labels = np.arange(30)
    images = opened((np.broadcast_to(labels[:, None], (30, 4)).astype(np.float32), labels)).splits["train"]
    batch = batch_of(images, augmentation=("mixup",), mixup_alpha=1)
    expected = batch["mix"] * batch["labels"] + (1 - batch["mix"]) * batch["mixed_labels"]
    np.testing.assert_allclose(batch["inputs"][:, 0], expected, atol=1e-4)
    assert (batch["labels"] != batch["mixed_labels"]).sum() > 20


def test_photos_are_resized_by_the_short_side_and_centre_cropped(tmp_path):
    photos = [Image.fromarray(noise(4, 4, 3, seed=n)).resize(size) for n, size in enumerate([(600, 400), (300, 700)])]
    found = pixels_of(opened(write_files(tmp_path, photos, "JPEG")).splits["train"], (3, 32, 48))
    expected = [np.asarray(ImageOps.fit(photo, (48, 32), Image.Resampling.BILINEAR)) for photo in photos]
    assert np.abs(found.astype(int) - expected).mean() < 2


@pytest.mark.parametrize("shape", [(3, 20, 20), (1, 20, 20), (3, 7, 9)])
def test_cached_pixels_equal_decoded_ones(tmp_path, monkeypatch, shape):
    files = [*noise(3, 20, 20, 3), noise(20, 20)]
    cached = opened(write_files(tmp_path / "a", files, "JPEG")).splits["train"]
    monkeypatch.setattr(encoded_store, "MAX_CACHED_BYTES", 0)
    decoded = opened(write_files(tmp_path / "b", files, "JPEG")).splits["train"]
    assert (cached.decodes, decoded.decodes) == (False, True)
    for kinds in ((), ("resized-crop",)):
        assert_same_batches([batch_of(cached, shape, kinds)], [batch_of(decoded, shape, kinds)])


def test_channels_are_converted():
    colour, grey = noise(2, 5, 5, 3), noise(2, 5, 5)
    expected = [np.asarray(Image.fromarray(image).convert("L"), int) for image in colour]
    np.testing.assert_allclose(pixels_of(split_of(colour), (1, 5, 5))[..., 0], expected, atol=1)
    np.testing.assert_array_equal(pixels_of(split_of(grey), (3, 5, 5)), np.stack([grey] * 3, axis=-1))


def test_measured_normalisation_standardises():
    source = noise(50, 6, 6, 3) // np.array([1, 4, 255], np.uint8) * np.array([1, 1, 0], np.uint8)
    images = split_of(source)
    mean, std = measure_normalisation(images, images.shape)
    assert (mean[2], std[2], mean[0]) == (0, 1, round(source[..., 0].mean() / 255, 4))
    inputs = ImageBatches(images, Preprocessing(images.shape, mean, std))(BatchRequest(0, 0, np.arange(50)))["inputs"]
    np.testing.assert_allclose(inputs.mean(axis=(0, 2, 3)), 0, atol=1e-3)
    np.testing.assert_allclose(inputs.std(axis=(0, 2, 3)), [1, 1, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: load_config(augment="color"), "Did you mean 'colour'"),
        (lambda: load_config(data={"erase_probability": 2}), "erase_probability"),
        (lambda: Preprocessing((1, 8, 8), (0, 0, 0), (1,)), "--mean"),
        (lambda: Preprocessing((1, 8, 8), (0,), (0,)), "--std"),
        (lambda: batch_of(split_of(noise(2, 9)), augmentation=("flip",)), "flat vectors"),
        (lambda: batch_of(split_of(noise(2, 9)), (1, 4, 4)), "do not fit"),
        (lambda: batch_of(split_of(noise(2, 6, 6, 4)), (3, 6, 6)), "4 channels"),
    ],
)
def test_impossible_settings(make, message):
    with pytest.raises(InputError, match=message):
        make()
