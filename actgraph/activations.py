"""Window sums and each filter's maximum activation."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from actgraph._arrays import round_up, spans
from actgraph._parallel import Progress, on_threads, thread_count
from actgraph.cohort import AnyCohort, Cohort
from actgraph.edges import Edges
from actgraph.errors import InputError, option
from actgraph.model import Model
from actgraph.stream import Stream

ALPHA = 0.01


def window_sums(
    model: Model,
    cohort: AnyCohort,
    *,
    stride: int | None = None,
    stream: int = 0,
    threads: int | None = None,
) -> np.ndarray:
    """``S[p, k, i] = sum(v[p, i:i+F] * f[k]) + bias[k]``, as ``(patients, filters, windows)``.

    Without ``stride``, the windows are those that the stream was trained with.
    """
    model.check_fits(cohort)
    chosen = model.stream(stream)
    starts = chosen.starts(cohort.steps, stride)
    parts = cohort.map(lambda part, _: _cohort_sums(chosen, part.edges, starts, threads))
    return np.concatenate(list(parts)).transpose(0, 2, 1)


def max_activations(
    model: Model,
    cohort: AnyCohort,
    *,
    alpha: float = ALPHA,
    stride: int | None = None,
    stream: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    client: Any = None,
) -> np.ndarray:
    """``M[p, k] = max over i of leaky_relu(S[p, k, i], alpha)``, as ``(patients, filters)``."""
    model.check_fits(cohort)
    work = partial(maxima_of, model.stream(stream), check_alpha(alpha), stride, threads)
    parts = list(cohort.map(work, progress, client))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def maxima_of(
    stream: Stream,
    alpha: float,
    stride: int | None,
    threads: int | None,
    cohort: Cohort,
    progress: Progress,
) -> np.ndarray:
    """``max_activations`` for one part of a cohort."""
    starts = stream.starts(cohort.steps, stride)
    return _cohort_sums(stream, cohort.edges, starts, threads, progress, alpha)[:, 0]


def _cohort_sums(
    stream: Stream,
    edges: Edges,
    starts: np.ndarray,
    threads: int | None,
    progress: Progress = None,
    alpha: float | None = None,
) -> np.ndarray:
    """The sums or, given alpha, the maximum activation: one slab of filters after another."""
    width, count = stream.slab_width, len(stream.slabs)
    slabs = [stream.slab(number) for number in range(count)]
    # A piece is worth a thread's start, short enough for Ctrl-C, and one of several per thread.
    cost = stream.depth * max(width, 16) + 64
    share = count * int(edges.offsets[-1]) // (16 * thread_count(threads))
    pieces = spans(edges.offsets, min(max(share, 10**7 // cost), 10**8 // cost), 20_000)
    out = np.empty((len(edges), len(starts) if alpha is None else 1, count * width), np.float32)

    def work(task: tuple[int, slice]) -> None:
        number, rows = task
        sums = sums_of(slabs[number], edges.take(rows), starts, highest=alpha is not None)
        columns = slice(number * width, (number + 1) * width)
        out[rows, :, columns] = sums if alpha is None else leaky_relu(sums, alpha)

    tasks = list(itertools.product(range(count), pieces))
    reached = [(number * len(edges) + rows.stop) // count for number, rows in tasks]
    on_threads(work, tasks, threads, progress, np.diff(reached, prepend=0).tolist())
    return np.ascontiguousarray(out[:, :, : stream.n_filters])


def padded_sums(
    stream: Stream, edges: Edges, starts: np.ndarray, *, highest: bool = False
) -> np.ndarray:
    """The kernel's sums: ``(patients, windows, padded filters)``, without the bias."""
    from actgraph._kernels.simd import LANES
    from actgraph._kernels.windows import window_sums

    shape = (edges.steps, stream.depth, stream.slab_width)
    arrays = (edges.offsets, edges.step, edges.pair, stream.values(edges.gap))
    sums = window_sums(stream.flat_slabs, shape, arrays, starts, highest=highest)
    return sums[:, :, : round_up(stream.n_filters, LANES)]


def sums_of(
    stream: Stream, edges: Edges, starts: np.ndarray, *, highest: bool = False
) -> np.ndarray:
    """Window sums as ``(patients, windows, filters)``."""
    sums = padded_sums(stream, edges, starts, highest=highest)[:, :, : stream.n_filters]
    return sums if stream.bias is None else sums + stream.bias


def leaky_relu(x: np.ndarray, alpha: float) -> np.ndarray:
    scaled = alpha * x
    return np.maximum(x, scaled, out=scaled)


def check_alpha(alpha: Any) -> float:
    if not isinstance(alpha, int | float | np.number) or not 0 <= alpha <= 1:
        raise InputError(f"{option('alpha')} must be a slope from 0 to 1, not {alpha!r}")
    return float(alpha)
