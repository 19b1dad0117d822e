"""How this program was started, so that the commands which it prints can be pasted."""

import shlex
import shutil
import sys
from pathlib import Path

from trainer.commands.gluoncv.aliases import RECIPES


def program() -> str:
    """Such as `python train.py` or `gluon-train`."""
    script = sys.argv[0]
    if Path(script).name in RECIPES:  # a link with such a name would bring its recipe along
        script = str(Path(script).resolve())
    if script.endswith(".py"):
        return shlex.join([sys.orig_argv[0], script])
    name = Path(script).name
    return shlex.quote(name if shutil.which(name) == script else script)
