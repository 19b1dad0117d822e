"""Before they start, the ranks make sure that they are about to train the same thing."""

from collections.abc import Mapping
from typing import Any

from trainer.base.errors import InputError
from trainer.base.settings import plain
from trainer.base.user_code import UserFunction, without_folder
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.distributed import World

_MAY_DIFFER = ("devices.threads", "data.num_workers", "mode.experiment_dir", "mode.quiet", "mode.debug", "mode.json")


def check_agreement(world: World, config: Config, data: Mapping[str, Any], code: Mapping[str, UserFunction]) -> None:
    """Paths may differ between machines; what is in the files may not."""
    own = {key: without_folder(plain(config[key])) for key, entry in SETTINGS.items() if not entry.spec.is_path}
    own = {key: value for key, value in own.items() if key not in _MAY_DIFFER}
    own |= {key: f"code with the checksum {function.checksum()[:12]}" for key, function in code.items()}
    own |= {f"the data's {name}": value for name, value in data.items()}
    first, *others = world.gather(own)
    for rank, other in enumerate(others, 1):
        if keys := [key for key in first | other if first.get(key) != other.get(key)]:
            differences = (f"{key}: {first.get(key)!s:.200} and {other.get(key)!s:.200}" for key in keys)
            raise InputError(f"Ranks 0 and {rank} disagree on:\n  " + "\n  ".join(differences))
