"""Charts as SVG text. They hold numbers only, never a user's text."""

import math
from collections.abc import Callable, Mapping, Sequence
from xml.etree import ElementTree

import leather
from leather import theme

WIDTH, HEIGHT = 480, 270
BLUE, ORANGE = "#3f80cc", "#d9772b"
Points = Sequence[tuple[float, float]]

theme.default_series_colors = [BLUE, ORANGE, "#3d9150", "#8a55b0", "#b8433f"]
theme.background_color, theme.margin = "#ffffff", 0.035
theme.tick_color, theme.zero_color, theme.label_color = "#e9ecf0", "#b9c0c9", "#5b6572"
theme.tick_font_family = theme.axis_title_font_family = theme.legend_font_family = "sans-serif"
theme.tick_font_size = theme.axis_title_font_size = theme.legend_font_size = 12
theme.tick_font_char_width = 9
theme.axis_title_gap, theme.axis_title_color = 15, "#5b6572"


def _svg(chart: leather.Chart) -> str:
    root = ElementTree.Element(
        "svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img"
    )
    root.append(chart.to_svg_group(WIDTH, HEIGHT))
    return ElementTree.tostring(root, "unicode")


def _power(exponent: int, *_: object) -> str:
    return f"{10 ** (exponent % 3)}{' kMGTPE'[exponent // 3]}".strip()


def _percent(value: float, *_: object) -> str:
    return f"{value:g}%"


def _decades(largest: float) -> list[int]:
    return list(range(max(math.ceil(math.log10(largest)), 1) + 1))


def _over_ranks(
    points: Points, ticks: list[int], label: Callable[..., str], x_name: str, y_name: str
) -> str:
    chart, decades = leather.Chart(), _decades(points[-1][0])
    chart.add_x_scale(0, decades[-1])
    chart.add_x_axis(decades, _power, x_name)
    chart.add_y_scale(0, ticks[-1])
    chart.add_y_axis(ticks, label, y_name)
    placed = [(round(math.log10(rank), 4), round(y, 4)) for rank, y in points]
    if len(placed) > 1:
        chart.add_line(placed, stroke_color=BLUE)
    else:
        chart.add_dots(placed, fill_color=BLUE)
    return _svg(chart)


def rank_frequency(counts: Points) -> str:
    logs = [(rank, math.log10(count)) for rank, count in counts]
    return _over_ranks(logs, _decades(counts[0][1]), _power, "rank of the word", "count")


def coverage(shares: Points) -> str:
    percents = [(rank, 100 * share) for rank, share in shares]
    names = "most frequent words", "share of all words"
    return _over_ranks(percents, [0, 25, 50, 75, 100], _percent, *names)


def lengths(shares: Sequence[float], y_name: str, colour: str) -> str:
    """shares[0] is of the tokens of one byte, and the last is of all that are longer still."""
    names = [*map(str, range(1, len(shares))), f"{len(shares)}+"]
    step = next(step for step in (2, 5, 10, 15, 20, 25) if 100 * max(shares) <= 4 * step + 1e-9)
    chart = leather.Chart()
    chart.add_x_axis(name="bytes in the token")
    chart.add_y_scale(0, 4 * step)
    chart.add_y_axis(list(range(0, 5 * step, step)), _percent, y_name)
    percents = [round(100 * share, 3) for share in shares]
    chart.add_columns(list(zip(names, percents, strict=True)), fill_color=colour)
    return _svg(chart)


def by_size(lines: Mapping[str, Points], y_name: str) -> str:
    """A line for each algorithm, over vocabulary sizes."""
    chart = leather.Chart()
    chart.add_x_axis(tick_formatter=lambda size, *_: f"{size:,.0f}", name="vocabulary size")
    chart.add_y_axis(name=y_name)
    for name, points in lines.items():
        chart.add_line([(size, round(y, 4)) for size, y in points], name=name)
    return _svg(chart)
