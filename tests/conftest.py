import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from boxview.cli.window import explaining_missing_libraries
from boxview.model.errors import BoxviewError

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import onnxruntime before boxview does

# Qt needs some system libraries even with no display. Without them the rest is still tested.
try:
    with explaining_missing_libraries():
        import PySide6.QtWidgets  # noqa: F401
    no_qt = None
except BoxviewError as error:
    if os.environ.get("BOXVIEW_REQUIRE_QT"):
        raise
    no_qt, collect_ignore = error, ["ui", "e2e"]


def pytest_addoption(pluginmanager):
    if no_qt:
        pluginmanager.unregister(name="pytest-qt")


def pytest_terminal_summary(terminalreporter):
    if no_qt:
        terminalreporter.write_line(f"The window was NOT tested. {no_qt}", yellow=True)


settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(homes, monkeypatch):
    """Give each test its own settings, state and caches."""
    folder = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("BOXVIEW_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
