import pytest

from tests.ui.driver import launch

__all__ = ["launch"]


@pytest.fixture(autouse=True)
def no_pause_after_typing(monkeypatch):
    for name in (
        "dialogs.import_base._RETRY_MS",
        "dialogs.export._REPLAN_MS",
        "predictions.mapping._RETRY_MS",
    ):
        monkeypatch.setattr(f"boxview.ui.{name}", 10)
