from dataclasses import dataclass


@dataclass(frozen=True)
class MultiTaskSettings:
    """Several tasks"""
