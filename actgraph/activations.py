"""Window sums and each filter's maximum activation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from actgraph._arrays import spans
from actgraph._parallel import Progress, on_threads, thread_count
from actgraph.cohort import AnyCohort, Cohort
from actgraph.edges import Edges
from actgraph.errors import InputError, option
from actgraph.model import Model, Stream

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
    work = partial(sums_of, chosen, starts=chosen.starts(cohort.steps, stride))
    parts = cohort.map(lambda part, _: _in_pieces(work, chosen, part.edges, threads))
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
    return np.concatenate(list(cohort.map(work, progress, client)))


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

    def work(edges: Edges) -> np.ndarray:
        return leaky_relu(sums_of(stream, edges, starts, highest=True)[:, 0], alpha)

    return _in_pieces(work, stream, cohort.edges, threads, progress)


def _in_pieces(
    work: Callable[[Edges], np.ndarray],
    stream: Stream,
    edges: Edges,
    threads: int | None,
    progress: Progress = None,
) -> np.ndarray:
    # A piece is worth a thread's start, short enough for Ctrl-C, and one of several per thread.
    cost = stream.depth * max(stream.n_filters, 16) + 64
    share = int(edges.offsets[-1]) // (8 * thread_count(threads))
    pieces = spans(edges.offsets, min(max(share, 10**7 // cost), 10**8 // cost), 20_000)
    results = []
    for result in on_threads(lambda rows: work(edges.take(rows)), pieces, threads):
        results.append(result)
        if progress:
            progress(len(result))
    return np.concatenate(results)


def padded_sums(
    stream: Stream, edges: Edges, starts: np.ndarray, *, highest: bool = False
) -> np.ndarray:
    """The kernel's sums: ``(patients, windows, padded filters)``, without the bias."""
    from actgraph._kernels.windows import window_sums

    shape = (edges.steps, stream.depth, stream.n_filters)
    arrays = (edges.offsets, edges.step, edges.pair, stream.values(edges.gap))
    return window_sums(stream.flat, shape, arrays, starts, highest=highest)


def sums_of(
    stream: Stream, edges: Edges, starts: np.ndarray, *, highest: bool = False
) -> np.ndarray:
    """Window sums as ``(patients, windows, filters)``."""
    sums = padded_sums(stream, edges, starts, highest=highest)[:, :, : stream.n_filters]
    return sums if stream.bias is None else sums + stream.bias


def leaky_relu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.maximum(x, alpha * x)


def check_alpha(alpha: Any) -> float:
    if not isinstance(alpha, int | float | np.number) or not 0 <= alpha <= 1:
        raise InputError(f"{option('alpha')} must be a slope from 0 to 1, not {alpha!r}")
    return float(alpha)
