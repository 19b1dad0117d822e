"""Sweeps: many ordinary runs, whose settings Optuna chooses. Start with `worker.py`."""
