from dataclasses import dataclass


@dataclass(frozen=True)
class PolicySettings:
    """Policy gradient"""
