"""What a team shares about a dataset: logs in its .boxview folder, one JSON object a line.

A log only grows, and each line has its time, of which the latest counts. So a key press costs one
small write, and git merges two people's copies by keeping the lines of both, in any order.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from boxview.files.commit import is_writable
from boxview.files.dataset_state import dataset_folder
from boxview.files.paths import is_inside
from boxview.files.plan import OWN_FOLDER, make_shared
from boxview.files.stamp import read_stamped
from boxview.files.state import cache_folder
from boxview.model import limits
from boxview.model.errors import BoxviewError, WrittenByNewerVersion, cause

Line = dict[str, Any]

LOG_VERSION = 2  # 1 was the review's alone: per user, with no times

_FOR_GIT = {".gitattributes": "*.jsonl merge=union\n", ".gitignore": "removed/\nsave*\n*.part\n"}


class SharedLog:
    """Where the dataset cannot be written to, the lines go into this user's own log."""

    def __init__(self, home: str, root: str, name: str) -> None:
        """Home is the whole dataset's folder. The user's own log is filed under root."""
        self.shared = Path(home, OWN_FOLDER, name)
        self._home, self._root = home, root
        self._own = dataset_folder(root, only_reading=True) / name
        self._seen: list[tuple[int, int] | None] = [None, None]
        self._latest = 0.0

    @property
    def changed(self) -> bool:
        """Whether anyone else has written since the last reading."""
        return self._status() != self._seen

    def read(self) -> list[Line]:
        """Return the lines, the earliest first. Blank and damaged ones are passed over."""
        status, lines = self._status(), [*self._lines(self._own), *self._lines(self.shared)]
        lines.sort(key=lambda line: line.get("time", 0))
        self._seen, self._latest = status, lines[-1].get("time", 0) if lines else 0
        return lines

    def append(self, lines: Iterable[Line], *, share: bool = True) -> None:
        """With share off, it starts no folder in the dataset."""
        # Later than all that was seen, even if a colleague's clock is ahead.
        self._latest = round(max(time.time(), self._latest + 0.001), 3)
        stamped = [{"version": LOG_VERSION, "time": self._latest, **line} for line in lines]
        file, unchanged = self._own, not self.changed
        try:
            if (share or self.shared.exists()) and self._can_share():
                file = self.shared
                stamped = [*self._start_sharing(), *stamped]
            else:
                dataset_folder(self._root).mkdir(parents=True, exist_ok=True)
            text = "".join(json.dumps(line) + "\n" for line in stamped).encode()
            with open(file, "ab+") as log:
                log.seek(max(log.tell() - 1, 0))
                cut_short = log.read(1) not in (b"", b"\n")  # by a crash
                log.write(b"\n" + text if cut_short else text)
        except OSError as error:
            advice = "" if file == self.shared else " Set BOXVIEW_HOME to a writable folder."
            raise BoxviewError(f"Cannot write to {file}: {cause(error)}.{advice}") from error
        if unchanged:
            self._seen = self._status()

    def _can_share(self) -> bool:
        """An archive's copy in the cache is gone tomorrow, and a link may lead anywhere."""
        places = Path(self._home), self.shared.parent, self.shared
        if is_inside(self._home, str(cache_folder())) or any(p.is_symlink() for p in places[1:]):
            return False
        return os.path.isdir(self._home) and all(is_writable(str(p)) for p in places if p.exists())

    def _start_sharing(self) -> list[Line]:
        """Make the folder. Return the user's own lines, if the dataset has yet to get them."""
        make_shared(self.shared.parent)
        for name, text in _FOR_GIT.items():
            with suppress(FileExistsError), open(self.shared.with_name(name), "x") as file:
                file.write(text)
        if not self.shared.exists():
            self.shared.touch()
            with suppress(OSError):  # so that a colleague on the same drive can add to it
                os.chmod(self.shared, self.shared.parent.stat().st_mode & 0o666)
        own = self._lines(self._own)
        known = set(map(json.dumps, self._lines(self.shared))) if own else set()
        return [line for line in own if json.dumps(line) not in known]

    def _status(self) -> list[tuple[int, int] | None]:
        found = (file.stat() if os.path.exists(file) else None for file in (self._own, self.shared))
        return [status and (status.st_size, status.st_mtime_ns) for status in found]

    def _lines(self, file: Path) -> list[Line]:
        try:
            raw = read_stamped(str(file), limits.JSON_FILE_BYTES)[0]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise BoxviewError(f"Cannot read {file}: {cause(error)}.") from error
        lines = []
        for place, text in enumerate(raw.splitlines()):
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                if (line := json.loads(text))["version"] > LOG_VERSION:
                    raise WrittenByNewerVersion(file)
                line["time"] = float(line.get("time", place))
                lines.append(line)
        return lines


class SharedValues:
    """A log that stands for a dict of texts."""

    def __init__(self, log: SharedLog, older: Mapping[str, str]) -> None:
        """Older values were stored per user before there were logs. Any line overrules them."""
        self._log, self._older = log, older

    def read(self) -> dict[str, str]:
        return {key: value for key, value in {**self._older, **self._logged()}.items() if value}

    def write(self, values: Mapping[str, str], *, share: bool = True) -> None:
        logged = self._logged()
        wanted = dict.fromkeys([*self._older, *logged], "") | dict(values)
        changed = (key for key in wanted if wanted[key] != logged.get(key))
        if lines := [{"key": key, "value": wanted[key]} for key in changed]:
            self._log.append(lines, share=share)

    def _logged(self) -> dict[str, str]:
        return {str(line.get("key")): str(line.get("value", "")) for line in self._log.read()}
