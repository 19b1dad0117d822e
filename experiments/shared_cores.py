"""How long runs take when they share the cores, as a multiple of one alone, and whether their bits stay the same.

python -m experiments.shared_cores
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from experiments.support import TRAIN, ending, write_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="how many at once")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--without-turns", action="store_true", help="also time them without turns, which takes long")
    options, flags = parser.parse_known_args()  # other flags go to train.py

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = write_images(folder / "images.npz", 8192, (28, 28))
        command = [*TRAIN, "--data", str(data), "--network", "cnn", "--batch-size", "128", "--quiet", *flags]
        runs: list[Path] = []

        def seconds(count: int, steps: int = options.steps, turns: str = name) -> list[float]:
            """When each of `count` runs that start together has ended."""
            environment = os.environ | {"GLUON_TRAIN_CACHE": str(folder / "cache"), "GLUON_TRAIN_TURNS": turns}
            started, processes = time.perf_counter(), []
            for _ in range(count):
                runs.append(folder / f"run-{len(runs)}")
                own = ["--train-steps", str(steps), "--experiment-dir", str(runs[-1])]
                processes.append(subprocess.Popen([*command, *own], env=environment))
            ends = []
            for _ in processes:
                if os.wait()[1]:
                    raise SystemExit("A run failed.")
                ends.append(time.perf_counter() - started)
            return ends

        seconds(1, steps=2)  # fills the caches
        ratios = []
        for _ in range(options.rounds):
            (alone,), together = seconds(1), seconds(options.runs)
            ratios.append(together[-1] / alone)
            ends = ", ".join(f"{end:.1f}" for end in together)
            print(f"alone {alone:.1f} s; together {ends} s: {ratios[-1]:.2f} times", flush=True)
        if options.without_turns:
            (lone,), together = seconds(1, turns="off"), seconds(options.runs, turns="off")
            print(f"without turns: alone {lone:.1f} s; together {together[-1]:.1f} s: {together[-1] / lone:.2f} times")
        is_same = all(ending(run) == ending(runs[1]) for run in runs[2:])
    print(f"{options.runs} runs at once take {statistics.median(ratios):.2f} times as long as one alone.")
    print(f"Weights, optimizer state and records are {'the same, bit for bit' if is_same else 'DIFFERENT'}.")
    raise SystemExit(0 if is_same else 1)


if __name__ == "__main__":
    main()
