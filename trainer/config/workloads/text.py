from dataclasses import dataclass


@dataclass(frozen=True)
class TextSettings:
    """Language models"""
