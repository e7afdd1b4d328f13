"""Window sums: one row gather and one multiply-add per edge."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from actgraph._arrays import aligned, round_up
from actgraph._kernels.jit import integer, kernel, reads, writes
from actgraph._kernels.simd import (
    LANES,
    broadcast,
    flush,
    fma,
    load,
    maximum,
    prefetch,
    splat,
    store,
)

_LINE = 16  # float32 numbers in a cache line


def window_sums(
    weights: np.ndarray,
    shape: tuple[int, int, int],
    edges: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    starts: np.ndarray,
    *,
    highest: bool = False,
) -> np.ndarray:
    """Sums as ``(patients, windows, filters)``, with the last axis padded by arbitrary numbers.

    ``weights`` is the flat ``(pairs, depth, filters)`` matrix and one more cache line. ``shape``
    is ``(steps, depth, filters)``, ``edges`` is ``(offsets, step, pair, v)`` in step order, and
    ``starts`` ascends. With ``highest`` there is one window: the largest sum of each filter.
    """
    steps, depth, filters = shape
    width = round_up(filters, LANES)
    out = np.empty((len(edges[0]) - 1, 1 if highest else len(starts), width), np.float32)
    scratch = aligned((steps + depth - 1) * width)
    _specialised(depth, filters)(weights, *edges, steps - 1 - starts, steps, scratch, out)
    return out


@functools.cache
def _specialised(depth: int, filters: int) -> Callable[..., Any]:
    size = depth * filters
    width = round_up(filters, LANES)
    span = size if size % _LINE == 0 else size + _LINE - 1
    ahead = min(64, max(2, 4608 // size))  # keeps about 18 kB of rows on their way from memory

    @kernel(
        reads("float32"),
        reads("int64"),
        reads("uint16"),
        reads("uint32"),
        reads("float32"),
        reads("int64"),
        integer,
        writes("float32"),
        writes("float32", 3),
    )
    def sums(
        weights: Any,
        offsets: Any,
        step: Any,
        pair: Any,
        v: Any,
        slots: Any,
        steps: Any,
        scratch: Any,
        out: Any,
    ) -> None:
        # ``scratch`` holds the window that starts at step i in slot ``steps - 1 - i``. In that
        # order an edge's windows lie side by side, just as its weights do.
        last = pair.size - 1
        windows = slots.size
        for patient in range(out.shape[0]):
            used = 0
            for edge in range(offsets[patient], offsets[patient + 1]):
                coming = pair[np.uint64(edge + ahead if edge + ahead < last else last)] * size
                for line in range(0, span, _LINE):
                    prefetch(weights, coming + line)
                row = pair[np.uint64(edge)] * size
                at = (steps - 1 - step[np.uint64(edge)]) * width
                used = at + depth * width if at + depth * width > used else used
                value = flush(broadcast(v, edge))
                for offset in range(depth):
                    for k in range(0, filters, LANES):
                        to = at + offset * width + k
                        weight = load(weights, row + offset * filters + k)
                        store(scratch, to, fma(value, weight, load(scratch, to)))
            for k in range(0, width, LANES):
                if out.shape[1] == windows:
                    for window in range(windows):
                        total = load(scratch, slots[np.uint64(window)] * width + k)
                        store(out, (patient * windows + window) * width + k, total)
                else:
                    best = splat(-np.inf)
                    for window in range(windows - 1, -1, -1):
                        at = slots[np.uint64(window)] * width
                        best = maximum(best, load(scratch, at + k))
                        if at >= used:  # this window and all earlier ones hold only padding
                            break
                    store(out, patient * width + k, best)
            for at in range(0, used, LANES):
                store(scratch, at, splat(0))

    return sums
