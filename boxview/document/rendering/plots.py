"""Charts as inline SVG."""

from __future__ import annotations

import math
from html import escape

import numpy as np

from boxview.analysis.statistics import Bar, Chart
from boxview.model.arrays import Ints
from boxview.model.errors import counted

_WIDTH = 520
_ROW = 22
_LONGEST_LABEL = 22
_HEAT_RAMP = np.array(
    [(21, 23, 46), (74, 40, 130), (190, 60, 120), (250, 140, 60), (252, 244, 170)]
)


def bar_chart(chart: Chart) -> str:
    """Draw categories as labelled rows."""
    left, right = 160, 64
    most = max((bar.count for bar in chart.bars), default=0) or 1
    parts = []
    for index, bar in enumerate(chart.bars):
        y, length = index * _ROW, bar.count / most * (_WIDTH - left - right)
        label = bar.label if len(bar.label) <= _LONGEST_LABEL else bar.label[:_LONGEST_LABEL] + "…"
        fill = f' style="fill:{bar.colour}"' if bar.colour else ""
        parts.append(
            f"<g>{_tip(chart, bar)}{_text(left - 8, y + 15, label, 'end', 'name')}"
            f'<rect x="{left}" y="{y + 4}" width="{max(length, bool(bar.count)):.1f}" '
            f'height="14" rx="3"{fill}/>{_text(left + length + 6, y + 15, f"{bar.count:,}")}</g>'
        )
    return _svg(chart.title, max(len(chart.bars), 1) * _ROW, parts)


def histogram(chart: Chart) -> str:
    """Draw ranges as columns over a count axis."""
    left, top, bottom = 56, 8, 178
    step = _round_step(max((bar.count for bar in chart.bars), default=0))
    ticks = range(0, max((bar.count for bar in chart.bars), default=0) + step, step)
    scale = (bottom - top) / (ticks[-1] or 1)
    parts = []
    for tick in ticks:
        y = bottom - tick * scale
        parts.append(f'<line x1="{left}" x2="{_WIDTH}" y1="{y:.1f}" y2="{y:.1f}"/>')
        parts.append(_text(left - 6, y + 4, f"{tick:,}", "end"))
    slot = (_WIDTH - left) / max(len(chart.bars), 4)
    slanted = any(len(bar.label) * 6.5 > slot for bar in chart.bars)
    for index, bar in enumerate(chart.bars):
        x, height = left + index * slot, max(bar.count * scale, bool(bar.count))
        label = _text(0, 0, bar.label, "end" if slanted else "middle")
        turn = " rotate(-40)" if slanted else ""
        parts.append(
            f'<g>{_tip(chart, bar)}<rect x="{x + 1.5:.1f}" y="{bottom - height:.1f}" '
            f'width="{slot - 3:.1f}" height="{height:.1f}" rx="2"/>'
            f'<g transform="translate({x + slot / 2 + 4 * slanted:.1f} {bottom + 14}){turn}">'
            f"{label}</g></g>"
        )
    parts.append(_text((left + _WIDTH) / 2, bottom + 66, chart.axis, "middle"))
    return _svg(chart.title, bottom + 72, parts)


def heat_map(title: str, counts: Ints) -> str:
    """Draw a square grid of box counts over the image's area, with its scale."""
    left, cell, most = 130, 9, int(counts.max())
    side = cell * len(counts)
    parts = [_patch(left, 8, side, side, 0)]
    for row, column in np.argwhere(counts).tolist():
        count = int(counts[row, column])
        patch = _patch(left + column * cell, 8 + row * cell, cell, cell, count / most)
        parts.append(f"<g><title>{counted(count, 'box')}</title>{patch}</g>")
    key = left + side + 20
    parts += [_patch(key, 8 + side - (s + 1) * 5, 12, 5, s * 5 / side) for s in range(side // 5)]
    parts += [_text(key + 18, 18, counted(most, "box")), _text(key + 18, side + 8, "0")]
    parts += [_text(left - 6, 18, "top", "end"), _text(left - 6, side + 8, "bottom", "end")]
    parts += [_text(left, side + 23, "left"), _text(left + side, side + 23, "right", "end")]
    return _svg(title, side + 28, parts)


def _patch(x: int, y: int, width: int, height: int, share: float) -> str:
    stops = np.linspace(0, 1, len(_HEAT_RAMP))
    colour = "".join(f"{round(np.interp(math.sqrt(share), stops, c)):02x}" for c in _HEAT_RAMP.T)
    return (
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}" style="fill:#{colour}" '
        'shape-rendering="crispEdges"/>'
    )


def _round_step(most: int) -> int:
    """Return 1, 2 or 5 times a power of ten, so that an axis has at most five steps."""
    power: int = 10 ** max(len(str(most)) - 2, 0)
    return next(power * each for each in (1, 2, 5, 10, 20) if power * each * 5 >= most)


def _tip(chart: Chart, bar: Bar) -> str:
    terms = f"\nFilter: {bar.terms}" if bar.terms else ""
    return f"<title>{escape(f'{bar.label}: {counted(bar.count, chart.counts)}{terms}')}</title>"


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    styled = f' class="{style}"' if style else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{styled}>{escape(text)}</text>'


def _svg(title: str, height: int, parts: list[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
    )
