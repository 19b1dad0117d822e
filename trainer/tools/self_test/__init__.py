"""The self-test: short runs on this machine's devices, each checked against a result that is known another way."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from trainer.base.arrays import error_text
from trainer.base.cores import cpu_kind
from trainer.base.writing import strict_json
from trainer.config import Config
from trainer.distributed.devices import card_names, select_contexts
from trainer.tools.self_test.checks import CHECKS, NEED_DETERMINISM, BrokenError, Check
from trainer.tools.self_test.probe import Bench


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["held", "failed", "skipped"]
    detail: str


@dataclass(frozen=True)
class SelfTest:
    devices: str
    hardware: list[str]
    update: str
    findings: list[Finding]

    @property
    def failed(self) -> list[str]:
        return [finding.check for finding in self.findings if finding.status == "failed"]

    def to_json(self) -> str:
        return strict_json({"format": 1, "passed": not self.failed, **asdict(self)}, indent=2)

    def __str__(self) -> str:
        title = f"{self.devices} ({', '.join(self.hardware)}), with the update on the {self.update}"
        return "\n".join([title, *(f"{each.status:9}{each.check:12}{each.detail}" for each in self.findings)])


def self_test(config: Config) -> SelfTest:
    """Only the settings of the devices count. The runs go to a temporary folder."""
    devices, contexts = config.devices, select_contexts(config.devices)
    is_excused = devices.is_gpu and not devices.deterministic
    with tempfile.TemporaryDirectory(prefix="self-test-") as folder:
        bench = Bench(devices, contexts, Path(folder))
        findings = [
            Finding(name, "skipped", "--no-deterministic gives this up")
            if is_excused and name in NEED_DETERMINISM
            else _run(name, check, bench, config.mode.debug)
            for name, check in CHECKS.items()
        ]
    update = "device" if devices.updates_on_device else "host"
    return SelfTest(devices.contexts, card_names(contexts) or [cpu_kind()], update, findings)


def _run(name: str, check: Check, bench: Bench, debug: bool) -> Finding:
    try:
        return Finding(name, "held", check(bench))
    except Exception as error:  # whatever a device does wrong, the other checks still have something to tell
        if debug and not isinstance(error, BrokenError):
            raise
        return Finding(name, "failed", error_text(error))
