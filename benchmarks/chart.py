"""Draws docs/ratios.svg from the first table of docs/benchmarks.md."""

import math
import re

import leather

from benchmarks.harness import HERE
from tokenizer_core.reporting.plots import BLUE, ORANGE

DOCS = HERE.parent / "docs"


def run(_options):
    table = re.search(r"^\| Job .*?\n\n", (DOCS / "benchmarks.md").read_text("utf-8"), re.S | re.M)
    rows = [
        [cell.strip(" *") for cell in line.split("|")[1:]] for line in table[0].split("\n")[2:-2]
    ]
    bars = [(math.log2(float(row[4][:-1])), f"{row[0]}, {row[1]}") for row in rows]
    chart = leather.Chart("tokmill's speed over the fastest peer's")
    chart.add_x_scale(-2, 7)
    chart.add_x_axis(list(range(-2, 8)), lambda power, *_: f"{2.0**power:g}x")
    chart.add_bars(bars, fill_color=lambda bar: BLUE if bar.x >= 0 else ORANGE)
    chart.to_svg(str(DOCS / "ratios.svg"), 860, 22 * len(bars) + 90)
