from dataclasses import dataclass


@dataclass(frozen=True)
class TableSettings:
    """Tables"""
