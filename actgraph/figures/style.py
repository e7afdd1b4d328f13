"""How an edge looks. Strength is width and darkness, and sign is a dash, so hue is never needed."""

import functools
from typing import NamedTuple

import numpy as np

from actgraph.figures.shapes import INK, LEFT, MUTED, PAPER, SMALL, Block, Box, Line

_RED = ((240, 168, 156), (214, 64, 48), (140, 0, 14))
_BLUE = ((160, 194, 228), (52, 124, 190), (8, 56, 128))
_LEVELS = 32
_QUIET = 0.3  # edges that are not numbered keep to this much of the scale
BADGE = 10.0


class Stroke(NamedTuple):
    colour: str
    width: float
    dashed: bool


ZERO = Stroke("#cfcfcf", 0.4, False)


@functools.cache
def _stroke(level: int, blue: bool) -> Stroke:
    if not level:
        return ZERO
    strength = (abs(level) - 1) / (_LEVELS - 1)
    ramp = np.array(_BLUE if blue and level < 0 else _RED).T
    rgb = bytes(round(np.interp(strength, (0, 0.45, 1), channel)) for channel in ramp)
    return Stroke("#" + rgb.hex(), round(0.55 + 3.0 * strength**1.3, 2), level < 0)


def strokes(activation: np.ndarray, numbered: np.ndarray, blue: bool) -> list[Stroke]:
    """A stroke per edge. The ``numbered`` rows have the top of the scale to themselves."""
    size = np.abs(activation, dtype=float)
    size /= size.max(initial=0) or 1
    strength = _QUIET * size
    strength[numbered] = 0.4 + 0.6 * size[numbered]
    levels = np.sign(activation).astype(int) * (1 + np.rint(strength * (_LEVELS - 1)).astype(int))
    return [_stroke(level, blue) for level in levels.tolist()]


def badge(block: Block, x: float, y: float, number: int, colour: str) -> None:
    """A numbered disc with its centre here."""
    half = BADGE / 2
    block.shapes.append(Box(x - half, y - half, BADGE, BADGE, PAPER, colour, half))
    block.text(x, y - 0.6 * SMALL, str(number), colour=INK, bold=True, align=0.5)


def legend(activation: np.ndarray, names: tuple[str, str], blue: bool) -> Block:
    """Samples of the kinds of edge that occur. ``names`` say what positive and negative mean."""
    kinds = [
        ((activation > 0).any(), (_LEVELS, 3), names[0]),
        ((activation < 0).any(), (-_LEVELS, -3), names[1]),
        ((activation == 0).any(), (0,), "zero"),
    ]
    block, x = Block(14.0), LEFT
    for occurs, levels, name in kinds:
        for level in levels * bool(occurs):
            block.shapes.append(Line(x, 4.5, x + 22, 4.5, *_stroke(level, blue), True))
            x += 25
        if occurs:
            x += (
                block.text(x + 1, 0, name + " (strongly, weakly)" * (len(levels) > 1), colour=MUTED)
                + 14
            )
    return block
