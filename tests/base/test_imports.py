import shlex
import sys

import pytest

from tests.support import ROOT
from trainer.base import imports
from trainer.base.errors import InputError


def advice():
    with pytest.raises(InputError, match="This needs absent_library") as raised:
        imports.import_extra("absent_library", "onnx")
    return shlex.split(str(raised.value).splitlines()[-1])


def test_a_missing_extra_is_installed_from_the_clone_or_else_by_the_installed_name(monkeypatch, tmp_path):
    pip = [sys.executable, "-m", "pip", "install"]
    assert advice() == [*pip, "--editable", f"{ROOT}[onnx]"]
    monkeypatch.setattr(imports, "_ROOT", tmp_path)
    assert advice() == [*pip, "gluon-train[onnx]"]
