"""What differs on Windows and macOS, imitated."""

import ntpath
import os
from types import SimpleNamespace

import pytest

from boxview import BoxviewError
from boxview.files import folder_writer, paths, transaction
from boxview.formats.discovery import roles
from boxview.model.progress import Progress
from tests.samples import write


def test_folders_above_are_found_on_any_drive(monkeypatch):
    for module in (roles, paths):
        monkeypatch.setattr(module, "os", SimpleNamespace(path=ntpath, sep="\\"))
    assert roles.ancestors(r"D:\data\images") == [r"D:\data\images", r"D:\data", "D:\\"]
    assert roles.ancestors(r"\\nas\share\data") == [r"\\nas\share\data", "\\\\nas\\share\\"]


def test_a_folder_that_windows_marks_read_only_is_writable(tmp_path, monkeypatch):
    (folder := tmp_path / "Pictures").mkdir(0o555)
    monkeypatch.setattr(os, "access", lambda path, mode: True)
    monkeypatch.setattr(transaction, "sys", SimpleNamespace(platform="win32"))
    assert transaction.is_writable(str(folder))


def test_an_export_spares_the_dataset_under_another_spelling(tmp_path):
    own = write(tmp_path / "labels.txt", "mine")
    if not (tmp_path / "LABELS.txt").exists():
        os.link(own, tmp_path / "LABELS.txt")
    files = {"LABELS.txt": lambda: [b"new"]}
    with pytest.raises(BoxviewError, match="belongs to the open dataset"):
        folder_writer.write_folder(
            str(tmp_path), files, {}, overwrite=True, protected=[str(own)], progress=Progress()
        )
