"""The fingerprint of data that is code: a built-in name, or the user's function."""

import hashlib

from trainer.base.user_code import ORIGIN_FILE, split_reference
from trainer.tasks.task import Task


def identity_of(task: Task, key: str) -> str:
    """Of what the setting `key` names. It is the same for a file that has moved, such as the run's own copy."""
    if (code := task.user_code().get(key)) is None:
        return task.config[key]
    contents = [content for name, content in sorted(code.files.items()) if name != ORIGIN_FILE]
    return hashlib.sha256(b"\0".join([split_reference(code.reference)[1].encode(), *contents])).hexdigest()
