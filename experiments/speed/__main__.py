"""Whole training steps, loading included, in three ways by turns. Run it on an idle machine.

    python -m experiments.speed --data $DATA --torch TORCH_VENV/bin/python [--rounds 3] [--avx2] [WORKLOAD ...]

$DATA holds hymenoptera, ptb and multi30k. PyTorch's environment needs torch, numpy, pillow and setuptools, and
`torch.compile` needs a C++ compiler.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from experiments.speed.workloads import STEPS, flags_of, job_of
from experiments.support import TRAIN
from trainer import mx

Results = dict[str, list[dict[str, Any]]]
"""By contender, what each round printed."""

AVX2_ONLY = {
    **dict.fromkeys(("DNNL_MAX_CPU_ISA", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"), "AVX2"),
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}

# A child inherits its parent's peak, so a small process in between measures it.
_WITH_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def measured(command: list[str]) -> dict[str, Any]:
    output = subprocess.check_output([sys.executable, "-c", _WITH_PEAK, *command], text=True)
    printed, _, peak = output.strip().rpartition("\n")
    result = json.loads(printed)
    return result | {"ms": result.get("ms") or result["step_ms"]["median"], "mb": float(peak)}


def race(name: str, data: Path, torch: str, rounds: int, scratch: Path) -> Results:
    job = job_of(name, flags := flags_of(name, data, scratch), scratch)
    timing = f"--benchmark --benchmark-steps {job.steps} --benchmark-warmup {job.warm_up} --json --quiet"
    commands = {
        "ours": [*TRAIN, *flags, *timing.split()],
        "gluon": [sys.executable, "-m", "experiments.speed.stock_gluon", json.dumps(asdict(job))],
    }
    pytorch = [torch, "-m", "experiments.speed.pytorch", json.dumps(asdict(job))]
    commands |= {mode: [*pytorch, "float32", mode] for mode in ("eager", "compiled")}
    if "bf16" in Path("/proc/cpuinfo").read_text() and not os.environ.items() >= AVX2_ONLY.items():
        commands["bfloat16"] = [*pytorch, "bfloat16", "eager"]
    turns = [{who: measured(command) for who, command in commands.items()} for _ in range(rounds)]
    if len(set((sizes := {who: result["parameters"] for who, result in turns[0].items()}).values())) > 1:
        raise RuntimeError(f"The versions of {name} differ in size: {sizes}")
    results = {who: [turn[who] for turn in turns] for who in commands}
    return results | {
        "pytorch": min(results["eager"], results["compiled"], key=lambda own: median(turn["ms"] for turn in own))
    }


def peak_flops(side: int = 2048) -> float:
    """The best of several large matrix products, on all cores."""
    matrix, seconds = mx.nd.random.uniform(shape=(side, side)), []
    for _ in range(12):
        started = time.perf_counter()
        mx.nd.FullyConnected(matrix, matrix, num_hidden=side, no_bias=True).wait_to_read()
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)


def ratios(results: Results, rival: str) -> list[float]:
    return sorted(theirs["ms"] / ours["ms"] for ours, theirs in zip(results["ours"], results[rival], strict=True))


def row(name: str, results: Results, peak: float) -> str:
    ms, mb = ({who: median(turn[key] for turn in turns) for who, turns in results.items()} for key in ("ms", "mb"))
    shares = {part: median(turn["shares"][part] for turn in results["ours"]) for part in results["ours"][0]["shares"]}
    against = (ratios(results, rival) for rival in ("gluon", "pytorch"))
    cells = [
        name,
        *(f"{ms[who]:.1f}" if who in ms else "-" for who in ("ours", "gluon", "eager", "compiled", "bfloat16")),
        *(f"{median(each):.2f} ({each[0]:.2f}-{each[-1]:.2f})" for each in against),
        f"{mb['ours']:.0f} / {mb['gluon']:.0f}",
        " / ".join(f"{100 * share:.0f}" for share in shares.values()),
        f"{results['eager'][0]['flops'] / (ms['ours'] / 1000) / peak:.0%}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(STEPS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--torch", required=True, help="the Python of PyTorch's environment")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2, on a CPU that has more")
    flags, peak, table = parser.parse_args(), 0.0, {}
    os.environ.update(AVX2_ONLY if flags.avx2 else {})
    with tempfile.TemporaryDirectory() as scratch:
        for name in flags.workloads or STEPS:
            table[name] = race(name, flags.data, flags.torch, flags.rounds, Path(scratch))
            peak = max(peak, peak_flops())
            print(row(name, table[name], peak), file=sys.stderr)
    print(f"Matrix products reach {peak / 1e9:.0f} GFLOP/s.")
    print(
        "| Workload | Ours | Gluon | PyTorch | Compiled | bfloat16 | To Gluon | To PyTorch | MB | Parts, % | Of peak |"
    )
    print(*(row(name, results, peak) for name, results in table.items()), sep="\n")
    for rival in "gluon", "pytorch":
        mean = geometric_mean(median(ratios(results, rival)) for results in table.values())
        print(f"Geometric mean to {rival}: {mean:.2f}")


if __name__ == "__main__":
    main()
