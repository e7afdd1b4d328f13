"""Painting shapes as PNG and PDF, through cairo."""

import functools
import io
import math
import warnings
from typing import Any

import numpy as np
import png

from actgraph.errors import ActgraphWarning, InputError, MissingDependency, quoted
from actgraph.figures.figure import Figure
from actgraph.figures.shapes import PAGE_WIDTH, Box, Line, Page, Text

try:
    import cairocffi as cairo
except (OSError, ImportError) as error:
    raise MissingDependency(
        "PNG and PDF need the cairo library; SVG and HTML work without it. Linux: 'apt install "
        "libcairo2' or 'dnf install cairo'. macOS: 'brew install cairo'. Windows: install GTK 3 "
        "or MSYS2's cairo and put its bin folder in CAIROCFFI_DLL_DIRECTORIES. conda, on any "
        "system: 'conda install -c conda-forge cairo'"
    ) from error

PIXELS = 1600
_TALLEST = 32_767
_FONTS = (
    "Arial",
    "Liberation Sans",
    "DejaVu Sans",
    "Noto Sans",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)


def to_png(figure: Figure) -> bytes:
    page, scale = figure.whole(), PIXELS / PAGE_WIDTH
    height = math.ceil(page.height * scale)
    if height > _TALLEST:
        raise InputError(f"{figure.title} is too tall for PNG; use PDF or SVG, or the focus view")
    pixels = np.full((height, PIXELS), 0xFFFFFFFF, np.uint32)
    surface = cairo.ImageSurface(
        cairo.FORMAT_RGB24, PIXELS, height, pixels.data.cast("B"), 4 * PIXELS
    )
    context = cairo.Context(surface)
    context.scale(scale)
    _Painter(context).paint(page)
    surface.finish()
    # cairo's own PNG writer takes several times as long as the painting.
    channels = pixels.astype("<u4", copy=False).view(np.uint8).reshape(height, PIXELS, 4)
    rgb = np.empty((height, PIXELS, 3), np.uint8)
    for channel in range(3):
        rgb[:, :, channel] = channels[:, :, 2 - channel]
    out, per_metre = io.BytesIO(), round(scale * 72 / 0.0254)
    png.Writer(
        PIXELS,
        height,
        greyscale=False,
        compression=1,
        x_pixels_per_unit=per_metre,
        y_pixels_per_unit=per_metre,
        unit_is_meter=True,
    ).write_packed(out, (row.data for row in rgb.reshape(height, -1)))
    return out.getvalue()


def to_pdf(figure: Figure) -> bytes:
    out, pages = io.BytesIO(), figure.pages()
    surface = cairo.PDFSurface(out, PAGE_WIDTH, pages[0].height)
    surface.set_metadata(cairo.PDF_METADATA_CREATE_DATE, "2000-01-01T00:00:00Z")  # for equal bytes
    painter = _Painter(cairo.Context(surface))
    for page in pages:
        surface.set_size(PAGE_WIDTH, page.height)
        painter.paint(page)
        surface.show_page()
    surface.finish()
    return out.getvalue()


@functools.lru_cache(1024)
def _rgb(colour: str) -> tuple[float, ...]:
    return tuple(part / 255 for part in bytes.fromhex(colour[1:]))


class _Painter:
    def __init__(self, context: Any) -> None:
        self.context = context
        options = cairo.FontOptions()
        options.set_antialias(cairo.ANTIALIAS_GRAY)
        options.set_hint_style(cairo.HINT_STYLE_NONE)
        options.set_hint_metrics(cairo.HINT_METRICS_OFF)
        context.set_font_options(options)
        self.font = functools.cache(self._font)

    def paint(self, page: Page) -> None:
        for down, block in page.blocks:
            for shape in block.shapes:
                if isinstance(shape, Line):
                    self.line(shape, down)
                elif isinstance(shape, Text):
                    self.text(shape, down)
                else:
                    self.box(shape, down)

    def line(self, line: Line, down: float) -> None:
        context, (shaft, head) = self.context, line.outline(down)
        context.set_source_rgb(*_rgb(line.colour))
        context.set_line_width(line.width)
        context.set_dash(line.dashes)
        context.move_to(*shaft[:2])
        context.line_to(*shaft[2:])
        context.stroke()
        if head:
            context.move_to(*head[:2])
            context.line_to(*head[2:4])
            context.line_to(*head[4:])
            context.fill()

    def box(self, box: Box, down: float) -> None:
        context, radius = self.context, box.radius
        if radius:
            left, right = box.x + radius, box.x + box.width - radius
            top, bottom = box.y + down + radius, box.y + down + box.height - radius
            for turn, centre in enumerate(
                [(right, bottom), (left, bottom), (left, top), (right, top)]
            ):
                context.arc(*centre, radius, turn * math.pi / 2, (turn + 1) * math.pi / 2)
            context.close_path()
        else:
            context.rectangle(box.x, box.y + down, box.width, box.height)
        context.set_source_rgb(*_rgb(box.fill))
        context.fill_preserve()
        if box.stroke:
            context.set_source_rgb(*_rgb(box.stroke))
            context.set_line_width(0.6)
            context.set_dash((2, 1.5) * box.dashed)
            context.stroke()
        context.new_path()

    def text(self, text: Text, down: float) -> None:
        context = self.context
        context.set_scaled_font(self.font(text.text, text.size, text.bold, text.width))
        context.set_source_rgb(*_rgb(text.colour))
        context.move_to(text.x, text.y + down)
        context.show_text(text.text)
        context.new_path()

    def _font(self, text: str, size: float, bold: bool, width: float) -> Any:
        """The first font that has the text's letters, squeezed if it is wider than was planned."""
        context = self.context
        context.set_font_size(size)
        for family in _FONTS:
            context.select_font_face(family, weight=cairo.FONT_WEIGHT_BOLD * bold)
            font = context.get_scaled_font()
            if text.isascii() or all(glyph[0] for glyph in font.text_to_glyphs(0, 0, text, False)):
                break
        else:
            context.select_font_face(_FONTS[0])
            message = f"no font here has every letter of {quoted(text)}; use SVG or HTML"
            warnings.warn(message, ActgraphWarning, stacklevel=2)
        natural = context.text_extents(text)[4]
        if natural > width + 0.5:
            squeeze = math.floor(50 * width / natural) / 50  # in steps, so that few fonts are made
            context.set_font_matrix(cairo.Matrix(xx=size * max(squeeze, 0.02), yy=size))
        return context.get_scaled_font()
