import os

import pytest

from tests.ui.driver import launch

__all__ = ["launch"]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
