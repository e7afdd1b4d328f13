"""Painting shapes as SVG with real text. It needs no library."""

from html import escape

from actgraph.figures.figure import Figure
from actgraph.figures.lettering import is_measured, printable
from actgraph.figures.shapes import PAGE_WIDTH, PAPER, Box, Line, Page, Text


def to_svg(figure: Figure) -> bytes:
    return page_svg(figure.whole(), figure.title).encode()


def page_svg(page: Page, title: str) -> str:
    size = f"{PAGE_WIDTH:.0f}", f"{page.height:.0f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{size[0]}pt" height="{size[1]}pt" '
        f'viewBox="0 0 {size[0]} {size[1]}" aria-label="{escape(printable(title))}" '
        "font-family=\"Arial, Helvetica, 'Liberation Sans', sans-serif\" "
        'text-rendering="geometricPrecision">',
        f'<rect width="{size[0]}" height="{size[1]}" fill="{PAPER}"/>',
    ]
    for down, block in page.blocks:
        for shape in block.shapes:
            if isinstance(shape, Line):
                parts.append(_line(shape, down))
            else:
                parts.append(_text(shape, down) if isinstance(shape, Text) else _box(shape, down))
    return "\n".join([*parts, "</svg>\n"])


def _text(text: Text, down: float) -> str:
    bold = ' font-weight="bold"' * text.bold
    fit = f' textLength="{text.width:.1f}" lengthAdjust="spacingAndGlyphs"' * is_measured(text.text)
    return (
        f'<text x="{text.x:.1f}" y="{text.y + down:.1f}" font-size="{text.size:g}" '
        f'fill="{text.colour}"{bold}{fit}>{escape(text.text, quote=False)}</text>'
    )


def _box(box: Box, down: float) -> str:
    stroke = f' stroke="{box.stroke}" stroke-width="0.6"' * bool(box.stroke)
    stroke += ' stroke-dasharray="2 1.5"' * box.dashed
    end = f"><title>{escape(printable(box.tip), quote=False)}</title></rect>" if box.tip else "/>"
    return (
        f'<rect x="{box.x:.1f}" y="{box.y + down:.1f}" width="{box.width:.1f}" '
        f'height="{box.height:.1f}" rx="{box.radius:g}" fill="{box.fill}"{stroke}{end}'
    )


def _line(line: Line, down: float) -> str:
    shaft, head = line.outline(down)
    dashes = ' stroke-dasharray="{:.1f} {:.1f}"'.format(*line.dashes) if line.dashed else ""
    path = '<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" '.format(*shaft)
    path += f'stroke="{line.colour}" stroke-width="{line.width:.2f}"{dashes}/>'
    if head:
        path += '<path d="M{:.1f} {:.1f}L{:.1f} {:.1f} {:.1f} {:.1f}Z" '.format(*head)
        path += f'fill="{line.colour}"/>'
    return f'<g data-edge="{line.edge}">{path}</g>' if line.edge >= 0 else path
