from dataclasses import dataclass


@dataclass(frozen=True)
class MinimizationSettings:
    """Minimisation"""
