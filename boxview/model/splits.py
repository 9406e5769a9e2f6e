"""Names of splits."""

import re

from boxview.model.names import natural_key

_SPLIT = re.compile(
    r"(?:obj_)?(?:(?P<trainval>trainval)|(?P<train>train(?:ing)?)"
    r"|(?P<val>(?:mini|e)?val(?:id(?:ation|ate)?)?)|(?P<test>test(?:ing|-dev)?))"
    r"(?:[-_ ]?\d+|[-_ ]?(?:set|data))?",
    re.IGNORECASE,
)
_RANKS = {"train": 0, "val": 1, "test": 2, "trainval": 3}
_WORD_BREAK = re.compile(r"[_ .]|-(?!dev)")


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
    if exact or role is None or any(map(str.isdigit, wanted)):
        return exact
    return [name for name in names if split_role(name) == role]
