"""Tools that are built on the Trainer: the benchmark, the range test, sweeps and the self-test."""
