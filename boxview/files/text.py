"""Text seen as UTF-8, and changed in its own encoding."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable

from msgspec import Struct

from boxview.files.paths import shared_start
from boxview.files.splicing import Splice
from boxview.files.stamp import read_stamped
from boxview.model.errors import BoxviewError

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_LINE_END = re.compile(rb"\r\n?|\n")
# One dataset often mixes UTF-8 with the encoding that the user names, and some East Asian words
# are valid UTF-8 by chance. Real UTF-8 nearly always has one of these.
_SURELY_UTF8 = re.compile(
    rb"[\xe0-\xf4]|[A-Za-z][\xc2-\xdf]|[\x80-\xbf][A-Za-z]|(?:[\xc2-\xdf][\x80-\xbf]){3}"
)


class NotText(ValueError):
    """The message is the cause alone, without the file's name."""


class Text(Struct, frozen=True):
    utf8: bytes  # without a byte-order mark
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def string(self) -> str:
        return self.utf8.decode()

    def line_end(self) -> bytes:
        match = _LINE_END.search(self.utf8)
        return match[0] if match else b"\n"

    def can_hold(self, text: str) -> bool:
        try:
            return text.encode(self.encoding).decode(self.encoding) == text
        except UnicodeError:
            return False

    def onto_file(self, splices: Iterable[Splice]) -> list[Splice]:
        """Translate splices on utf8 into splices on the file's own bytes."""
        if self.encoding == "utf-8":
            return [Splice(a + len(self.bom), b + len(self.bom), data) for a, b, data in splices]
        position, offset, result = 0, len(self.bom), []
        for start, end, data in splices:
            offset += len(self._encoded(self.utf8[position:start]))
            length = len(self._encoded(self.utf8[start:end]))
            result.append(Splice(offset, offset + length, self._encoded(data)))
            position, offset = end, offset + length
        return result

    def become(self, utf8: bytes) -> list[Splice]:
        """Return splices on the file that give it a new text, sparing the lines that stay."""
        old, new = self.utf8.splitlines(keepends=True), utf8.splitlines(keepends=True)
        first = shared_start(old, new)
        last = shared_start(old[first:][::-1], new[first:][::-1])
        start, end = sum(map(len, old[:first])), sum(map(len, old[: len(old) - last]))
        middle = b"".join(new[first : len(new) - last])
        return self.onto_file([Splice(start, end, middle)] if middle or end > start else [])

    def _encoded(self, utf8: bytes) -> bytes:
        try:
            return utf8.decode().encode(self.encoding)
        except UnicodeError:
            lines = utf8.decode(errors="replace").splitlines()
            line = next((each for each in lines if not self.can_hold(each)), lines[0])
            raise BoxviewError(
                f"A file of the dataset is in {self.encoding}, which cannot hold “{line.strip()}”. "
                "Nothing was saved. Change that name, or export the dataset."
            ) from None


def decode(raw: bytes, encoding: str | None = None) -> Text:
    """Decode UTF-8, unless the file or the user names another encoding. Raises NotText."""
    if raw.isascii() and b"\0" not in raw:
        return Text(raw)
    bom, named = next((each for each in _BOMS if raw.startswith(each[0])), (b"", None))
    named = named or declared_encoding(raw) or (encoding or "utf-8").removesuffix("-sig")
    body = raw[len(bom) :]
    if not bom and _SURELY_UTF8.search(raw) and raw.decode(errors="ignore").encode() == raw:
        named = "utf-8"
    if named in ("utf-16", "utf-32") and not bom:
        named += "-le"
    try:
        string = body.decode(named)
        # Splices are placed by encoded length, so that must come out the same.
        if "\0" not in string and len(string.encode(named)) == len(body):
            return Text(string.encode(), named, bom)
    except UnicodeError:
        pass
    raise NotText(f"it is not {named.upper()} text; if it is text, name its encoding (--encoding)")


def read_text(path: str, limit: int, encoding: str | None) -> Text:
    """Raises OSError or NotText."""
    return decode(read_stamped(path, limit)[0], encoding)


def declared_encoding(raw: bytes) -> str | None:
    """Return the code page that an XML file says it is in; None for Unicode."""
    try:
        name = codecs.lookup(match[1].decode()).name if (match := _DECLARED.match(raw)) else "utf"
        "a".encode(name if name != "utf" else "ascii")
    except (LookupError, ValueError):
        return None
    return None if name.startswith("utf") else "gb18030" if name == "gb2312" else name
