"""NumPy's .npz files with Keras' keys, read in place, and never unpickled."""

import re
import struct
import tokenize
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from data.files.archives import ExpansionBudget, reporting_damage
from data.files.arrays import FileArray, in_chunks
from data.files.cache import cached, shown
from data.files.listing import CHUNK_BYTES, stamp
from data.images.formats.base import ImageFormat, Labelled, NoLabelsError, Readers
from data.images.options import ReadOptions
from data.images.stores.arrays import ArrayStore
from data.labels import abridged
from data.splits import split_called, words_of
from trainer.base.errors import InputError

_ROLES = {
    **dict.fromkeys(("x", "images", "image", "data"), "images"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
}
_LOCAL_HEADER = struct.Struct("<26xHH")


def npz_readers(path: Path) -> Readers:
    members = _members(path)
    found: dict[tuple[str, str], zipfile.ZipInfo] = {}
    for member in members:
        if (meaning := _meaning(_key(member))) and found.setdefault(meaning, member) is not member:
            raise InputError(f"{shown(path)} has both {_key(found[meaning])} and {_key(member)}. Keep one of them.")
    readers: Readers = {
        split: partial(_read_split, path, member, found.get((split, "labels")))
        for (split, role), member in found.items()
        if role == "images"
    }
    if not readers:
        raise InputError(
            f"{shown(path)} has the keys {abridged([_key(member) for member in members]) or '(none)'}. "
            "Save it with x_train and y_train, and x_test and y_test if there is a test split."
        )
    return readers


def numbered_arrays(path: Path) -> list[FileArray]:
    """The arrays with one name and a number, such as data0 and data1, in order. Two such names give none."""
    found = [(re.fullmatch(r"(.*?)(\d+)", _key(member)), member) for member in _members(path)]
    numbered = {(match[1], int(match[2])): member for match, member in found if match}
    has_one_name = len({name for name, _ in numbered}) == 1
    return [_open_member(path, numbered[key]) for key in sorted(numbered)] if has_one_name else []


def unlabelled_array(path: Path) -> tuple[FileArray, str]:
    """The images of an .npy file, or an .npz file's only or test images; and their name."""
    if path.suffix.lower() == ".npy":
        return _open_npy(path, 0, path.stat().st_size, shown(path)), shown(path)
    members = _members(path)
    meanings = {member: _meaning(_key(member)) or ("", "") for member in members}
    images = [member for member in members if meanings[member][1] == "images"]
    for chosen in members, images, [member for member in images if meanings[member][0] == "test"]:
        if len(chosen) == 1:
            return _open_member(path, chosen[0]), f"{shown(path)}:{_key(chosen[0])}"
    raise InputError(
        f"{shown(path)} has the keys {abridged([_key(member) for member in members]) or '(none)'}. "
        "Save the images to predict alone, or as x or x_test."
    )


def _members(path: Path) -> list[zipfile.ZipInfo]:
    with reporting_damage(path), zipfile.ZipFile(path) as bundle:
        return bundle.infolist()


def _key(member: zipfile.ZipInfo) -> str:
    return member.filename.removesuffix(".npy")


def _meaning(key: str) -> tuple[str, str] | None:
    """The split and role of a key such as x_train, test_labels or y."""
    words = words_of(key)
    splits = list(filter(None, map(split_called, words)))
    roles = [_ROLES[word] for word in words if word in _ROLES]
    if len(roles) != 1 or len(splits) > 1 or len(words) > len(roles) + len(splits):
        return None
    return splits[0] if splits else "train", roles[0]


def _read_split(path: Path, images: zipfile.ZipInfo, labels: zipfile.ZipInfo | None, options: ReadOptions) -> Labelled:
    place = f"{shown(path)}:{_key(images)}"
    if labels is None:
        raise NoLabelsError(
            f"{place} has no labels. Save them beside it, as y_train for x_train and y_test for x_test.",
            lambda options: Labelled.unlabelled(
                place, ArrayStore(_open_member(path, images), place, file=path), options
            ),
        )
    store = ArrayStore(_open_member(path, images), place, file=path)
    return Labelled.from_arrays(f"{place} and {_key(labels)}", store, _open_member(path, labels).whole(), options)


def _open_member(path: Path, member: zipfile.ZipInfo) -> FileArray:
    is_compressed = member.compress_type != zipfile.ZIP_STORED

    def check_and_unpack(folder: Path) -> None:
        ExpansionBudget(path).spend(member.file_size)
        with (
            reporting_damage(path),
            zipfile.ZipFile(path) as bundle,
            bundle.open(member) as source,
            (folder / "array").open("wb") as target,
        ):
            while chunk := source.read(CHUNK_BYTES):  # reading to the end checks the CRC
                if is_compressed:
                    target.write(chunk)

    entry = cached("npz", path / Path(member.filename).name, stamp([path.resolve()]), check_and_unpack)
    file, start = (entry / "array", 0) if is_compressed else (path, _data_offset(path, member))
    return _open_npy(file, start, start + member.file_size, f"{shown(path)}:{_key(member)}")


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    with path.open("rb") as file:
        file.seek(member.header_offset)
        return member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))


def _open_npy(path: Path, start: int, end: int, place: str) -> FileArray:
    npy = np.lib.format
    with path.open("rb") as file:
        file.seek(start)
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, is_fortran, dtype = read_header(file)
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            raise InputError(f"{place} is not a sound array ({error}). Save the file again with np.savez.") from error
        start = file.tell()
    if dtype.hasobject:
        raise InputError(f"{place} holds pickled objects, which could run code. Save arrays of numbers or strings.")
    array = FileArray(path, dtype, shape, place=place, start=start, end=end)
    if not is_fortran:
        return array

    def transpose(folder: Path) -> None:
        """In Fortran's order, an image is strewn over the whole file."""
        with (folder / "rows").open("wb") as target:
            target.writelines(rows.tobytes() for _, rows in in_chunks(np.memmap(path, dtype, "r", start, shape, "F")))

    entry = cached("transposed", path / str(start), stamp([path.resolve()]), transpose)
    return FileArray(entry / "rows", dtype, shape, place=place)


FORMAT = ImageFormat(".npz", lambda name: name.lower().endswith(".npz"), npz_readers, read_array=unlabelled_array)
