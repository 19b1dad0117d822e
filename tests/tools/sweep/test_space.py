from pathlib import Path

import pytest

from trainer.base.errors import InputError
from trainer.tools.sweep.space import Choices, Range, read_space


def read(text, encoding="utf-8"):
    Path("space.yaml").write_text(text, encoding)
    return read_space(Path("space.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_choices_and_ranges(encoding):
    text = "lr: {low: 1e-4, high: 1e-1, log: true}\r\noptimizer: [adam, momentum]\r\naugment: [none, [crop, flip]]\r\n"
    assert read(text, encoding) == {
        "lr": Range(1e-4, 0.1, log=True),
        "optimizer": Choices(["adam", "momentum"]),
        "augment": Choices([[], ["crop", "flip"]]),
    }


def test_sections_may_be_nested():
    assert list(read("network:\n  args:\n    dropout: {low: 0, high: 0.5}\n")) == ["network.args.dropout"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("batch_size: {low: 16.0, high: 48, step: 16}", [16, 32, 48]),
        ("weight_decay: {low: 0, high: 1}", None),
        ("network.args.layers: {low: 1, high: 3}", [1, 2, 3]),
        ("network.args.dropout: {low: 0, high: 0.3, step: 0.1}", [0.0, 0.1, 0.2, 0.3]),
    ],
)
def test_the_setting_decides_whether_numbers_are_whole(text, values):
    assert repr(next(iter(read(text).values())).values) == repr(values)


def test_rounding_leaves_a_narrow_range_its_values():
    assert Range(1e-4, 0.1, log=True).rounded(0.00123456) == 0.001235
    assert Range(0.999, 0.9999).rounded(0.999123456) == 0.9991235


def test_a_path_is_found_from_the_files_folder():
    Path("project").mkdir()
    Path("project/net.py").touch()
    Path("project/space.yaml").write_text("network: [mlp, 'net.py:make']")
    assert read_space(Path("project/space.yaml"))["network"].values == ["mlp", f"{Path.cwd()}/project/net.py:make"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold lines"),
        ("optimiser: [adam]", "Did you mean 'optimizer'"),
        ("lr: 0.1", "list of choices"),
        ("lr: []", "list of choices"),
        ("lr: [0.1, 1e-1]", "twice"),
        ("lr: [0.1]\noptimizer.lr: [0.2]", "the same setting"),
        ("lr: [fast]", "must be a finite number"),
        ("lr: {min: 0.1, max: 1}", "Unknown lr setting 'min'"),
        ("lr: {low: 0.1}", "needs a value for 'high'"),
        ("lr: {low: 1, high: 0.1}", "must be below high"),
        ("lr: {low: 0, high: 1, log: true}", "above 0"),
        ("lr: {low: -1, high: 1}", "at least 0"),
        ("lr: {low: 0, high: 1, step: 0.3}", "do not lead"),
        ("batch_size: {low: 1.5, high: 8}", "whole number"),
        ("optimizer: {low: 1, high: 2}", "not a number"),
        ("network.args.dropout: {low: 0, high: 1}", "for fractions"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
