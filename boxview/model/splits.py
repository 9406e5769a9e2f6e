"""Names of splits, and comparing and ordering file names."""

import re
import unicodedata

_SPLIT = re.compile(
    r"(?:obj_)?(?:(?P<trainval>trainval)|(?P<train>train(?:ing)?)"
    r"|(?P<val>(?:mini|e)?val(?:id(?:ation|ate)?)?)|(?P<test>test(?:ing|-dev)?))"
    r"(?:[-_ ]?\d+|[-_ ]?(?:set|data))?",
    re.IGNORECASE,
)
_RANKS = {"train": 0, "val": 1, "test": 2, "trainval": 3}
_WORD_BREAK = re.compile(r"[_ .]|-(?!dev)")
_ZEROS = str.maketrans("123456789", "0" * 9)
_DIGITS = re.compile(r"[0-9]+")


def split_role(name: str) -> str | None:
    """Return train, val, test or trainval for names such as "valid" or "train2017"."""
    match = _SPLIT.fullmatch(name)
    return match.lastgroup if match else None


def split_words(name: str) -> tuple[str, str]:
    """Take a name apart: "cars-train" gives "train" and "cars"; "cars" gives "" and "cars"."""
    words = _WORD_BREAK.split(name)
    splits = [word for word in words if split_role(word)]
    return "".join(splits[-1:]), " ".join(word for word in words if word not in splits)


def split_order(name: str) -> tuple[int, str]:
    """Sort train, val, test, then other splits, then images in none."""
    return _RANKS.get(split_role(name) or "", 4 if name else 5), natural_key(name)


def matching_splits(wanted: str, names: list[str]) -> list[str]:
    """Return the splits that a typed name means: itself, or else those with its role."""
    exact = [name for name in names if name.casefold() == wanted.casefold()]
    role = split_role(wanted)
    if exact or role is None or _DIGITS.search(wanted):
        return exact
    return [name for name in names if split_role(name) == role]


def folded(name: str) -> str:
    """Ignore letter case, and whether accents are stored apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_key(name: str) -> str:
    """Sort "img2" before "img10", whatever the letter case."""
    return _DIGITS.sub(lambda digits: digits[0].rjust(24, "0"), name.casefold())


def natural_keys(names: list[str]) -> list[str]:
    """Return keys that sort like natural_key; quick for names such as frame_000123.jpg."""
    if names and "\0".join(names).translate(_ZEROS) == "\0".join(
        [names[0].translate(_ZEROS)] * len(names)
    ):
        return names
    return [natural_key(name) for name in names]
