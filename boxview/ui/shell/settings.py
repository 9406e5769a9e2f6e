"""What the window remembers between runs, such as the datasets that were open lately."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert
from msgspec.structs import asdict

from boxview.document.document import Document
from boxview.files.state import read_record, state_folder, write_record
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError, counted

SETTINGS_VERSION = 1

Value = TypeVar("Value")
_MOST_RECENT = 12


class Settings:
    """JSON values by name. Losing them is harmless, so failures pass in silence."""

    def __init__(self, *, persistent: bool = True) -> None:
        self.persistent = persistent
        self._path = state_folder() / "window.json" if persistent else None
        self._stored: dict[str, Any] = {}
        self._changed: dict[str, Any] = {}
        if self._path is not None:
            with suppress(BoxviewError):
                self._stored = read_record(self._path, SETTINGS_VERSION)

    def get(self, name: str, default: Value) -> Value:
        """Return the value, if it has the default's type."""
        value = self._changed.get(name, self._stored.get(name))
        return value if isinstance(value, type(default)) else default

    def set(self, name: str, value: object) -> None:
        self._changed[name] = value

    def write(self) -> None:
        """Store what this window changed, over what other windows stored meanwhile."""
        if self._path is not None and self._changed:
            with suppress(BoxviewError):
                record = {**read_record(self._path, SETTINGS_VERSION), **self._changed}
                write_record(self._path, SETTINGS_VERSION, record)
                self._stored, self._changed = record, {}


class LastExport(Struct, frozen=True):
    """What the Export panel starts on after a first export."""

    format: str
    layout: str
    shares: str  # as typed
    destination: str


class RecentDataset(Struct, frozen=True):
    path: str
    summary: str
    image: str  # the path of the last image shown
    given: dict[str, Any]

    def options(self) -> Options:
        """Return how it was opened, unless a folder named there has gone."""
        try:
            return Options.checked(**self.given)
        except TypeError:
            return Options()
        except BoxviewError:
            return Options(format=self.given.get("format"))


def recent_datasets(settings: Settings) -> list[RecentDataset]:
    datasets = []
    for entry in settings.get("recent", list[object]()):
        with suppress(ValidationError):
            datasets.append(convert(entry, RecentDataset))
    return datasets


def remember_dataset(settings: Settings, document: Document, image: int | None) -> None:
    images, request = document.data.images, document.request
    latest = RecentDataset(
        request.path,
        f"{document.source.reading.description} · {counted(images.count, 'image')}",
        "" if image is None else images.paths[image],
        request.options.given(),
    )
    others = [each for each in recent_datasets(settings) if each.path != request.path]
    settings.set("recent", [asdict(each) for each in (latest, *others)][:_MOST_RECENT])
    settings.write()


def last_image(settings: Settings, document: Document) -> str | None:
    path = document.request.path
    return next((each.image for each in recent_datasets(settings) if each.path == path), None)
