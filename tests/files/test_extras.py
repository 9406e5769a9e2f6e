import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from boxview.files import extras
from boxview.model.errors import BoxviewError


def test_the_packages_are_those_that_the_project_declares():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for name, (_, oldest) in extras.EXTRAS.items():
        packages = [f"{package}>={version}" for package, version in oldest.items()]
        assert packages == project["optional-dependencies"][name]


@pytest.mark.parametrize(
    ("mark", "has_pip", "command"),
    [
        ("pyvenv.cfg", True, '"/my tools/python" -m pip install'),
        ("uv-receipt.toml", False, 'uv pip install --python "/my tools/python"'),
        ("pipx_metadata.json", True, "pipx inject boxview"),
    ],
)
def test_the_command_suits_the_environment(tmp_path, monkeypatch, mark, has_pip, command):
    (prefix := tmp_path / "boxview").mkdir()
    (prefix / mark).touch()
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    monkeypatch.setattr(extras, "find_spec", lambda name: has_pip)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BoxviewError) as caught:
        extras.from_extra("arrow", "pyarrow")
    assert str(caught.value).endswith(f'with: {command} "pyarrow>=18"')


def test_an_old_library_is_named_with_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", found := SimpleNamespace(__version__="1.9.0"))
    with pytest.raises(BoxviewError, match=r"onnxruntime 1\.9\.0 is too old.*onnxruntime>=1\.28"):
        extras.from_extra("models", "onnxruntime")
    found.__version__ = "1.28.0.dev1"
    assert extras.from_extra("models", "onnxruntime") is found


def test_a_bundle_names_no_command(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BoxviewError, match=r"“arrow”\. This bundle cannot take it"):
        extras.from_extra("arrow", "pyarrow")


def test_a_library_that_is_there_but_broken_gives_its_cause(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ImportError('DLL load failed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BoxviewError, match="broken, which does not load: DLL load failed"):
        extras.from_extra("models", "broken")
