"""What it costs to open a corpus of each kind, and one ten times its size.

python -m experiments.corpus_scaling
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from experiments.support import TRAIN

LINES = 10_000


def write(kind: str, folder: Path, count: int) -> None:
    words = np.random.default_rng(0).zipf(1.3, (count, 12)) % 5000
    lines = [" ".join(f"w{word}" for word in row) for row in words]
    if kind == "questions":
        answers = [[{"text": line.split()[0], "answer_start": 0}] for line in lines]
        records = (
            {"context": line, "question": line[-20:], "answers": own} for line, own in zip(lines, answers, strict=True)
        )
        files = {"train.jsonl": list(map(json.dumps, records))}
    elif kind == "table":
        files = {"train.csv": [",".join(map(str, row)) for row in [[*"abcdefghijk", "target"], *words]]}
    else:
        files = {"train.txt": lines} if kind == "text" else {"train.en": lines, "train.de": lines[::-1]}
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text("\n".join(content) + "\n")


def cost(folder: Path) -> str:
    command = [*TRAIN, "--data", str(folder), "--summary", "--threads", "1"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind in "text", "parallel text", "questions", "table":
            for count in LINES, 10 * LINES:
                write(kind, folder := Path(scratch, f"{kind}-{count}"), count)
                print(f"{kind}, {count:,} lines: {cost(folder)}", flush=True)
