"""Dealing images into splits: relatives together, every class in every split, and stable."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import chain

import numpy as np

from boxview.model.arrays import Ints, unique
from boxview.model.errors import BoxviewError

_FREE = -1
_ANY = -1  # a class that all groups hold, so that no split stays empty
_MOST_EXCESS = 1.5  # times its share of a class's groups, for all splits but the largest


def check_shares(shares: Sequence[tuple[str, float]], seed: int) -> None:
    total = sum(share for _, share in shares)
    whole = any(math.isclose(total, unit, rel_tol=0.011) for unit in (1, 100))
    names = {name.casefold() for name, share in shares if name.strip() and share >= 0}
    if not whole or len(names) < len(shares) or seed < 0:
        raise BoxviewError(
            "New splits need different names, shares that add up to 1, as in "
            "train=0.8,val=0.2, and a seed of 0 or more."
        )


def deal(
    groups: Ints,
    keys: Sequence[str],
    box_groups: Ints,
    box_labels: Ints,
    shares: Mapping[str, float],
    seed: int,
) -> dict[int, str]:
    """Return the split of each group, given the group of each image and of each box.

    A group's key and the seed alone fix its place on a line, along which each split has a stretch
    and takes the nearest groups. So a new image pushes out only those at a stretch's ends.
    """
    known, sizes = np.unique(groups, return_counts=True)
    names = sorted((name for name in shares if shares[name] > 0), key=lambda name: -shares[name])
    parts = np.array([shares[name] for name in names]) / sum(shares.values())
    places = np.array([_place(keys[group], seed) for group in known.tolist()])
    distances = np.abs(places - (np.cumsum(parts) - parts / 2)[:, None])
    wanted = parts * len(groups)
    distances += sizes > np.ceil(wanted)[:, None]  # a group too large for a split comes last
    pairs = unique(box_labels.astype(np.int64) * len(keys) + known.searchsorted(box_groups))
    label, holder = np.divmod(pairs, len(keys))
    # All groups hold one more class, so that no split stays empty.
    holders = [*np.split(holder, np.flatnonzero(np.diff(label)) + 1), np.arange(len(known))]
    classes_of: list[list[int]] = [[] for _ in known]
    for number, some in enumerate(holders):
        for each in some.tolist():
            classes_of[each].append(number)
    split = _cover(holders, classes_of, distances)
    for index in range(len(names) - 1, 0, -1):
        room = float(wanted[index] - sizes[split == index].sum())
        most = _MOST_EXCESS * wanted[index] / max(len(known), 1)
        allowed = [
            math.ceil(most * len(some)) - int((split[some] == index).sum()) for some in holders
        ]
        free = np.flatnonzero(split == _FREE)
        nearest = free[np.argsort(distances[index, free], kind="stable")]
        for each, size in zip(nearest.tolist(), sizes[nearest].tolist(), strict=True):
            # It must bring the split nearer to its share, and not take most of a rare class.
            if size < 2 * room and all(allowed[number] > 0 for number in classes_of[each]):
                split[each], room = index, room - size
                for number in classes_of[each]:
                    allowed[number] -= 1
    return dict(
        zip(known.tolist(), (names[max(index, 0)] for index in split.tolist()), strict=True)
    )


def rebalance(
    groups: Ints,
    splits: Sequence[str],
    box_groups: Ints,
    box_labels: Ints,
    shares: Mapping[str, float],
    dealt: Mapping[int, str],
    keys: Sequence[str],
    seed: int,
) -> dict[int, str]:
    """Like deal, but start from each image's split, and move as few as that takes.

    The first to go to a split are the groups that are partly there, then those that deal would
    put there. It ends only when no move gains anything, so a second run moves none.
    """
    sizes = Counter(groups.tolist())
    classes_of = {group: {_ANY} for group in sizes}
    for group, label in set(zip(box_groups.tolist(), box_labels.tolist(), strict=True)):
        classes_of[group].add(label)
    total = sum(shares.values())
    excess = {name: -share / total * len(groups) for name, share in shares.items()}
    balance = _Balance(sizes, classes_of, excess)
    members = Counter(zip(groups.tolist(), splits, strict=True))
    for (group, split), _ in members.most_common():
        if split in shares and group not in balance.split_of:
            balance.move(group, split)
    order = sorted(sizes, key=lambda group: _place(keys[group], seed))
    free = [group for group in order if group not in balance.split_of]
    for group in free:
        if excess[dealt[group]] + sizes[group] <= 0.5:
            balance.move(group, dealt[group])
    for group in sorted(free, key=lambda group: -sizes[group]):
        if group not in balance.split_of:
            balance.move(group, min(excess, key=excess.__getitem__))

    def candidates(split: str) -> list[int]:
        return sorted(order, key=lambda g: (-members[g, split] / sizes[g], dealt[g] != split))

    first = {name: candidates(name) for name in shares}
    while balance.cover(first, set(free)) or any(balance.even(first, x) for x in (0.5, math.inf)):
        pass
    return balance.split_of


class _Balance:
    """Groups in splits. No move leaves a class in fewer of them."""

    def __init__(
        self, sizes: Mapping[int, int], classes_of: dict[int, set[int]], excess: dict[str, float]
    ) -> None:
        self.split_of: dict[int, str] = {}
        self._sizes, self._classes_of, self._excess = sizes, classes_of, excess
        self._held = {name: Counter[int]() for name in excess}  # groups, by class
        self._largest = min(excess, key=excess.__getitem__)

    def move(self, group: int, split: str) -> None:
        if (old := self.split_of.get(group)) is not None:
            self._excess[old] -= self._sizes[group]
            self._held[old].subtract(self._classes_of[group])
        self._excess[split] += self._sizes[group]
        self._held[split].update(self._classes_of[group])
        self.split_of[group] = split

    def _is_spare(self, split: str, group: int) -> bool:
        """A class that not every split can have belongs in the largest, where it is learnt."""
        held, there = self._held[self.split_of[group]], self._held[split]
        needed = (label for label in self._classes_of[group] if held[label] < 2)
        return all(split == self._largest and not there[label] for label in needed)

    def cover(self, first: dict[str, list[int]], moving: set[int]) -> bool:
        """Give splits the classes that they lack, the rarest first. Tell whether any moved."""
        everywhere, moved = sum(self._held.values(), Counter[int]()), False
        for split, held in self._held.items():
            for label in sorted(everywhere, key=lambda label: (everywhere[label], label)):
                if held[label] or (everywhere[label] < 2 and split != self._largest):
                    continue
                holders = (group for group in first[split] if label in self._classes_of[group])
                costs = {
                    group: (
                        group not in moving and self._excess[self.split_of[group]] <= 0,
                        self._sizes[group],
                        -sum(not held[other] for other in self._classes_of[group]),
                    )
                    for group in holders
                    if self._is_spare(split, group)
                }
                if costs:
                    self.move(min(costs, key=costs.__getitem__), split)
                    moved = True
        return moved

    def even(self, first: dict[str, list[int]], overshoot: float) -> bool:
        """Move groups from splits with too many to those with too few. Tell whether any moved."""
        excess, moved = self._excess, False
        for split in sorted(excess, key=excess.__getitem__):
            for group in first[split]:
                over, under, size = excess[self.split_of[group]], -excess[split], self._sizes[group]
                if under <= 0:
                    break
                gains = over > 0 and size < over + under - 1e-6
                if gains and size <= min(over, under) + overshoot and self._is_spare(split, group):
                    self.move(group, split)
                    moved = True
        return moved


def _place(key: str, seed: int) -> float:
    digest = blake2b(f"{seed}/{key}".encode(errors="replace"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def _cover(holders: list[Ints], classes_of: list[list[int]], distances: np.ndarray) -> Ints:
    """Give every split a group of every class, as far as its holders go; the rest stay free.

    The class with the least choice picks first. One with too few serves the largest splits.
    """
    count = len(distances)
    split = np.full(distances.shape[1], _FREE)
    free = [len(groups) for groups in holders]
    lacking = [set(range(min(count, number))) for number in free]

    def urgency(label: int) -> tuple[int, int, int]:
        # Coarse, so that one more image seldom changes the order.
        choice = min(max(free[label] - len(lacking[label]), 0).bit_length(), 6)
        return choice, len(lacking[label]), label

    def spoils(each: int, index: int) -> bool:
        return any(
            index not in lacking[other] and 0 < free[other] <= len(lacking[other])
            for other in classes_of[each]
        )

    queue = sorted(map(urgency, range(len(holders))))
    while queue:
        entry = heapq.heappop(queue)
        label = entry[-1]
        if entry != urgency(label) or not (free[label] and lacking[label]):
            continue
        groups, indices = holders[label], sorted(lacking[label])
        groups = groups[split[groups] == _FREE]
        order = np.argsort(distances[np.ix_(indices, groups)], axis=None, kind="stable")
        moves = ((int(groups[n % len(groups)]), indices[n // len(groups)]) for n in order)
        first = next(moves)
        each, index = next((m for m in chain([first], moves) if not spoils(*m)), first)
        split[each] = index
        for other in classes_of[each]:
            free[other] -= 1
            lacking[other].discard(index)
            heapq.heappush(queue, urgency(other))
    return split


def parse_shares(text: str) -> tuple[tuple[str, float], ...]:
    """Read "train=0.8,val=0.2"."""
    try:
        pairs = [part.split("=") for part in text.split(",")]
        return tuple((name.strip(), float(share)) for name, share in pairs)
    except ValueError:
        raise BoxviewError(f"Cannot read the splits {text!r}. Write train=0.8,val=0.2.") from None
