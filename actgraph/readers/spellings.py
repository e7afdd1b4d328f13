"""Group a column's values by how they are spelled, so each spelling is examined once."""

from collections.abc import Iterator

import numpy as np

from actgraph._arrays import changes, round_up

_DIGITS_AS_NINE = np.frombuffer(bytes(range(256)).lower(), np.uint8).copy()
_DIGITS_AS_NINE[ord("0") : ord("9")] = ord("9")


def spellings(values: np.ndarray) -> Iterator[tuple[bytes, np.ndarray, np.ndarray]]:
    """Each pattern (lower case, every digit a 9), the values' positions, and their bytes."""
    if not len(values):
        return
    characters = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    patterns = _DIGITS_AS_NINE[characters].view(values.dtype).ravel()
    if (patterns == patterns[0]).all():
        yield patterns[0], np.arange(len(values)), characters
        return
    # Sorting by a short hash is many times faster. A collision only splits a group.
    words = (
        patterns.astype(f"S{round_up(patterns.itemsize, 8)}")
        .view(np.uint64)
        .reshape(len(values), -1)
    )
    mixed = np.zeros(len(values), np.uint64)
    for word in words.T:
        mixed = (mixed ^ mixed >> np.uint64(29) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort((mixed >> np.uint64(48)).astype(np.uint16), kind="stable")
    for rows in np.split(order, np.flatnonzero(changes(patterns[order]))[1:]):
        yield patterns[rows[0]], rows, characters[rows]


def digits(characters: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The number that each value has between these places."""
    number = np.zeros(len(characters), np.int64)
    for place in range(start, stop):
        number *= 10
        number += characters[:, place] - ord("0")
    return number
