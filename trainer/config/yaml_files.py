"""Reading a settings file: a recipe's name, YAML as people type it, or a Caffe solver."""

import codecs
import glob
import re
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.user_code import is_reference
from trainer.base.yaml_text import parse_yaml
from trainer.config.caffe import read_solver
from trainer.config.keys import flatten
from trainer.config.schema import SETTINGS

MAX_BYTES = 1024 * 1024
_AS_SAVED = re.compile(rb"task: .*\r?\nseed: \d+\r?\ndata:\r?\n  source: ")  # how the file that a run writes starts


def recipes() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.parent.as_posix() in (".", "configs") and (recipe := recipes().get(path.name.removesuffix(".yaml"))):
        return recipe
    raise InputError(f"There is no config file '{name}', nor a recipe of that name. Recipes: {', '.join(recipes())}.")


def read_settings(path: Path) -> dict[str, Any]:
    """The file's settings by dotted key, checked, with relative paths found from the file's folder."""
    try:
        text = read_text(path)
        values = read_solver(text) if path.suffix.lower() == ".prototxt" else parse_yaml(text)
        if not isinstance(values, dict | None):
            raise InputError("it must hold settings as 'name: value' lines.")
        flat = flatten(values or {})
        for key, value in flat.items():
            SETTINGS[key].convert(value)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    return {key: anchored(key, value, path.parent) for key, value in flat.items()}


def anchored(key: str, value: Any, folder: Path) -> Any:
    """`value` with its path made absolute, if it names something that exists from `folder`."""
    if SETTINGS[key].spec.repeatable:
        return [_anchored(key, item, folder) for item in SETTINGS[key].convert(value)]
    return _anchored(key, value, folder)


def _anchored(key: str, value: Any, folder: Path) -> Any:
    if not isinstance(value, str | Path) or key.startswith("mode."):
        return value
    text = str(value)
    file, colon, function = text.rpartition(":") if is_reference(text) and ":" in text else (text, "", "")
    # A bare word may be a data set's name, which a folder of the same name must not replace.
    is_word = key == "data.source" and re.fullmatch(r"[\w-]+", file)
    path = folder / Path(file).expanduser()
    spellings = path, Path(f"{path}.index")  # a TensorFlow checkpoint goes by the prefix of its files
    if (SETTINGS[key].spec.is_path or colon) and not is_word and any(map(Path.exists, spellings)):
        return f"{path.absolute()}{colon}{function}"
    pattern = str(Path(glob.escape(str(folder.absolute()))) / Path(text).expanduser())  # of shards
    if SETTINGS[key].spec.is_path and glob.escape(text) != text and any(glob.iglob(pattern, recursive=True)):  # noqa: PTH207
        return pattern
    return text


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
        if is_saved := _AS_SAVED.match(raw):  # with its classes, what a run writes can have any length
            raw += file.read()
    if len(raw) > MAX_BYTES and not is_saved:
        raise InputError(f"it is larger than the {MAX_BYTES // 1024} kB that a config file may have.")
    for encoding in (
        ["utf-16"] if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ["utf-8-sig", "cp1252"]
    ):
        try:
            text = raw.decode(encoding)
            # A no-break space comes from copying out of a web page, and looks like indentation.
            return text if is_saved else text.replace("\N{NO-BREAK SPACE}", " ")
        except UnicodeDecodeError:
            continue
    raise InputError("it is not text. Save it as UTF-8.")
