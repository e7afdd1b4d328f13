"""Number the distinct cells of a text column with a hash table, without Python strings."""

from typing import Any

import numpy as np

from actgraph._arrays import round_up
from actgraph._kernels.jit import integer, kernel, reads, writes


class Numbering:
    """Gives equal byte strings equal numbers, in order of first appearance, across calls."""

    def __init__(self) -> None:
        self._seen = np.zeros(0, "S8")
        self._table = np.zeros(0, np.int32)
        self._count = 0

    @property
    def values(self) -> np.ndarray:
        return self._seen[: self._count].copy()

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        width = max(self._seen.itemsize, round_up(cells.itemsize, 8))
        needed = self._count + len(cells)
        if needed > len(self._seen) or width > self._seen.itemsize:
            known, room = self.values, 1 << needed.bit_length()
            self._seen = np.zeros(room, f"S{width}")
            self._table = np.zeros(2 * room, np.int32)
            self._count = 0
            self._number(known)
        return self._number(cells)

    def _number(self, cells: np.ndarray) -> np.ndarray:
        words = self._seen.itemsize // 8
        new = np.ascontiguousarray(cells, self._seen.dtype).view(np.uint64)
        out = np.empty(len(cells), np.int32)
        self._count = _look_up(
            new, words, self._table, self._seen.view(np.uint64), self._count, out
        )
        return out


@kernel(reads("uint64"), integer, writes("int32"), writes("uint64"), integer, writes("int32"))
def _look_up(cells: Any, words: Any, table: Any, seen: Any, count: Any, out: Any) -> Any:
    mask = np.uint64(table.size - 1)
    for row in range(out.size):
        slot = np.uint64(0)
        for word in range(words):
            slot = (slot ^ cells[row * words + word]) * np.uint64(0x9E3779B97F4A7C15)
            slot ^= slot >> np.uint64(32)
        slot = (slot * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        while True:
            number = table[slot & mask] - 1
            if number < 0:
                number = count
                count += 1
                table[slot & mask] = count
                for word in range(words):
                    seen[number * words + word] = cells[row * words + word]
            equal = True
            for word in range(words):
                equal &= seen[number * words + word] == cells[row * words + word]
            if equal:
                out[row] = number
                break
            slot += np.uint64(1)
    return count
