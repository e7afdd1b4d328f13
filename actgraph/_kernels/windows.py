"""Window sums: one row gather and one multiply-add per edge."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from actgraph._arrays import CACHE_LINE, aligned, round_up
from actgraph._kernels.jit import integer, kernel, reads, writes
from actgraph._kernels.simd import (
    LANES,
    blend,
    broadcast,
    flush,
    fma,
    load,
    maximum,
    prefetch,
    registers,
    splat,
    store,
)


def window_sums(
    slabs: Sequence[np.ndarray],
    shape: tuple[int, int, int],
    edges: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    starts: np.ndarray,
    *,
    highest: bool = False,
) -> np.ndarray:
    """Sums as ``(patients, windows, filters)``, with the last axis padded by arbitrary numbers.

    A slab is a flat ``(pairs, depth, filters)`` matrix and one more cache line. ``shape`` is
    ``(steps, depth, filters in a slab)``, ``edges`` is ``(offsets, step, pair, v)`` in step order,
    and ``starts`` ascends. With ``highest`` there is one window: the largest sum of each filter.
    """
    steps, depth, filters = shape
    width, sums = round_up(filters, LANES), _specialised(depth, filters)
    size = (len(edges[0]) - 1, 1 if highest else len(starts), len(slabs) * width)
    out, ended = aligned(math.prod(size), zero=False).reshape(size), aligned(steps * width)
    for number, weights in enumerate(slabs):
        sums(weights, *edges, starts + depth - 1, ended, out, number * width)
    return out


@functools.cache
def _specialised(depth: int, filters: int) -> Callable[..., Any]:
    size = depth * filters
    width = round_up(filters, LANES)
    room = depth * width
    span = size if size % CACHE_LINE == 0 else size + CACHE_LINE - 1
    ahead = min(64, max(2, 4608 // size))  # keeps about 18 kB of rows on their way from memory

    @kernel(
        reads("float32"),
        reads("int64"),
        reads("uint16"),
        reads("uint32"),
        reads("float32"),
        reads("int64"),
        writes("float32"),
        writes("float32", 3),
        integer,
    )
    def sums(
        weights: Any,
        offsets: Any,
        step: Any,
        pair: Any,
        v: Any,
        ends: Any,
        ended: Any,
        out: Any,
        column: Any,
    ) -> None:
        # ``open_`` holds the windows that contain the current step, by the offset it has in them.
        # At each new step they move up by one, and the last has its final sum in ``ended``.
        open_ = registers(room)
        zero = splat(0)
        last = pair.size - 1
        for patient in range(out.shape[0]):
            edge = offsets[patient]
            stop = offsets[patient + 1]
            first = np.int64(step[np.uint64(edge)]) if edge < stop else ends[-1] + 1
            now = first - 1
            for at in range(0, room, LANES):
                store(open_, at, zero)
            while edge < stop or now < ends[-1]:
                row, value, moved = 0, zero, -1  # a step without edges adds nothing
                if edge < stop and step[np.uint64(edge)] <= now + 1:
                    coming = pair[np.uint64(edge + ahead if edge + ahead < last else last)] * size
                    for line in range(0, span, CACHE_LINE):
                        prefetch(weights, coming + line)
                    row = pair[np.uint64(edge)] * size
                    value = flush(broadcast(v, edge))
                    moved = now - step[np.uint64(edge)]
                    edge += 1
                now -= moved
                for k in range(0, width, LANES):
                    below = zero
                    total = zero
                    for offset in range(depth):
                        own = load(open_, offset * width + k)
                        weight = load(weights, row + offset * filters + k)
                        total = fma(value, weight, blend(moved, below, own))
                        store(open_, offset * width + k, total)
                        below = own
                    store(ended, now * width + k, total)
            every = out.shape[1] == ends.size
            for k in range(0, width, LANES):
                best = splat(-np.inf)
                for window in range(ends.size - 1, -1, -1):
                    end = ends[np.uint64(window)]
                    total = load(ended, end * width + k) if end >= first else zero
                    best = maximum(best, total)
                    if every:
                        store(
                            out, (patient * ends.size + window) * out.shape[2] + column + k, total
                        )
                    elif end < first:  # this window and all earlier ones hold only padding
                        break
                if not every:
                    store(out, patient * out.shape[2] + column + k, best)

    return sums
