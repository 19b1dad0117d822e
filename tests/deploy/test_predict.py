import csv
import io
import json
import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.deploy.support import Points
from tests.support import digest
from trainer import InputError
from trainer.deploy.records import csv_lines

LINES = "a 9 0 0 0 0\nshort 1\nb 0 9 0 0 0\n"


@pytest.fixture
def command(points):
    Path("in.csv").write_text(LINES)
    return points()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_each_destination_gets_the_same_records_and_the_run_is_untouched(command):
    before, flags = digest("run"), ["--predict", "in.csv", "--top-k", 2]
    shown = command(*flags)
    assert shown.status == 0 and "Skipped short: it needs five numbers" in shown.err
    assert command(*flags, "--output", "new/out.CSV").out == ""
    assert Path("new/out.CSV").read_text() == shown.out
    result = command(*flags, "--output", "out.jsonl", "--json").json
    assert (result["predicted"], result["skipped_samples"], result["bad_inputs"][0]["input"]) == (2, 1, "short")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(record["input"], record["label"]) for record in records] == [("a", "ant"), ("b", "bee")]
    assert list(records[0]) == ["input", "label", "probability", "label_2", "probability_2"]
    assert rows_of(shown.out) == [{key: str(value) for key, value in record.items()} for record in records]
    assert command(*flags, "--json").json["predictions"] == records
    assert digest("run") == before


def test_standard_input_and_a_pipe(command, monkeypatch):
    expected = command("--predict", "in.csv").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LINES.encode())))
    assert command("--predict", "-").out == expected
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[LINES], daemon=True).start()
    assert command("--predict", "pipe").out == expected


def test_the_checkpoint_flags_are_heeded(command):
    for flags, step in ([], 12), (["--checkpoint-epoch", 0], 3), (["--checkpoint", "step-00000006"], 6):
        assert command("--predict", "in.csv", "--json", *flags).json["global_step"] == step


def test_records_are_written_as_they_come_and_a_failure_leaves_the_old_file(command, monkeypatch):
    def predict(self, network, context, source):
        print("a user's debugging")
        yield from ({"input": "x" * 100} for _ in range(1000))
        assert next(Path().glob(".*.partial/out.csv")).stat().st_size > 50_000
        raise InputError("The rest is garbage.")

    monkeypatch.setattr(Points, "predict", predict)
    Path("out.csv").write_text("old")
    before = digest(".")
    result = command("--predict", "in.csv", "--output", "out.csv")
    assert (result.status, result.out) == (2, "") and "garbage" in result.err
    assert digest(".") == before and not list(Path().glob(".*.partial"))


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("in.csv", "in.csv", "would overwrite"),
        ("in.csv", "link.csv", "would overwrite"),
        (".", "in.csv", "would overwrite"),
        ("in.csv", "run/metrics.jsonl", "belongs to the run"),
        ("in.csv", "out.xlsx", "must end in .csv or .jsonl"),
        ("in.csv", "run", "is a folder"),
        ("in.csv", "in.csv/out.csv", "not a writable folder"),
        ("absent", "new/out.csv", "no file or folder absent"),
        ("empty", "new/out.csv", "it is empty"),
        ("bad", "new/out.csv", "none of its 1 inputs"),
    ],
)
def test_refusals_write_nothing(command, source, output, message):
    Path("link.csv").symlink_to("in.csv")
    Path("empty").touch()
    Path("bad").write_text("short 1\n")
    before = digest(".")
    result = command("--predict", source, "--output", output)
    assert result.status == 2 and message in result.err
    assert digest(".") == before and not Path("new").exists()


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", "  =1", "\uff1d1", "-"])
def test_text_cannot_become_a_formula(text):
    assert rows_of("".join(csv_lines([{text: text}]))) == [{f"'{text}": f"'{text}"}]


def test_numbers_stay_numbers():
    record = {"a": -1.5, "b": "-1", "c": "+1e-3", "d": float("nan"), "e": [-1, 2], "f": None}
    assert list(csv_lines([record]))[1] == '-1.5,-1,+1e-3,,"[-1, 2]",\n'


@given(st.lists(st.text(' ,;"\r\n\tab=é'), min_size=2, max_size=4))
def test_any_text_stays_in_its_cell(cells):
    (row,) = rows_of("".join(csv_lines([{f"c{number}": cell for number, cell in enumerate(cells)}])))
    assert [cell.removeprefix("'") for cell in row.values()] == cells
    assert not any(cell.lstrip().startswith("=") for cell in row.values())
