"""Group a column's values by how they are spelled, so each spelling is examined once."""

from collections.abc import Iterator

import numpy as np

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
    order = np.argsort(patterns, kind="stable")
    ordered = patterns[order]
    for rows in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        yield patterns[rows[0]], rows, characters[rows]
