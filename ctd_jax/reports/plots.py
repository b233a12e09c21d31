"""Matplotlib plots of scores over seeds. Each shows every seed, the mean, and its 95% Student's t interval."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from ctd_jax.reports.spread import confidence_interval, mean_and_sd, score_range

Seeds = Sequence[float | None]  # One score for each seed.
# Names are users' text, in which a dollar sign begins no formula. Publishers want TrueType fonts in a PDF.
STYLE: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
MAX_LABELLED_CELLS = 49
MAX_TICKS = 12


def styled() -> AbstractContextManager:
    """Returns the context in which to make and save a figure."""
    return mpl.rc_context(STYLE)


def draw_scores(axes: Axes, key: str, conditions: Sequence[Seeds], published: Sequence[float | None] = ()) -> None:
    """Draws a row for each condition, from the top. A `published` value is a cross."""
    for row, values in enumerate(conditions):
        defined = [value for value in values if value is not None]
        axes.plot(defined, row + np.linspace(0.15, 0.3, len(defined)), ".", color="C0", alpha=0.5, markersize=4)
        draw_interval(axes, row, mean_and_sd(values)[0], confidence_interval(values, score_range(key)))
    for row, value in enumerate(published):
        if value is not None:
            axes.plot(value, row, "x", color="C3")
    axes.set_ylim(len(conditions) - 0.4, -0.5)
    axes.grid(axis="x", alpha=0.3)


def draw_interval(axes: Axes, row: int, mean: float | None, interval: Sequence[float] | None) -> None:
    if interval:
        axes.plot(interval, [row, row], "|-", color="black", linewidth=1.2)
    if mean is not None:
        axes.plot(mean, row, "o", color="black", markersize=4)


def draw_line(axes: Axes, key: str, places: Sequence[float], values: Sequence[Seeds], number: int = 0) -> Line2D:
    """Draws a score along a number, such as the step. `values` has each place's seeds, which keep their order."""
    color, style = f"C{number % 10}", ("-", "--", ":", "-.")[number // 10 % 4]
    for seed in range(max(map(len, values))):
        own = np.array([seeds[seed] if seed < len(seeds) else None for seeds in values], float)
        axes.plot(places, own, ".-", color=color, alpha=0.3, linewidth=0.6, markersize=3)
    bounds = [confidence_interval(seeds, score_range(key)) or (math.nan, math.nan) for seeds in values]
    axes.fill_between(places, *np.transpose(bounds), color=color, alpha=0.15, linewidth=0)
    means = np.array([mean_and_sd(seeds)[0] for seeds in values], float)
    axes.grid(alpha=0.3)
    return axes.plot(places, means, "o", linestyle=style, color=color, markersize=3 * (len(places) < MAX_TICKS))[0]


def draw_heat_map(
    axes: Axes, cells: Mapping[tuple[int, int], Seeds], rows: Sequence[str], columns: Sequence[str]
) -> None:
    """Colours each `(row, column)` by its mean. Where there is room, it writes the mean and half its interval."""
    means = np.full((len(rows), len(columns)), np.nan)
    for place, seeds in cells.items():
        means[place] = mean_and_sd(seeds)[0]
    image = axes.imshow(means, cmap="Blues", aspect="auto")
    axes.figure.colorbar(image, ax=axes)
    for (row, column), seeds in cells.items() if len(cells) <= MAX_LABELLED_CELLS else ():
        if not math.isnan(mean := means[row, column]):
            interval = confidence_interval(seeds)
            text = f"{mean:z.2f}" + (f"\n±{interval[1] - mean:.2f}" if interval else "")
            color = "white" if np.greater(image.norm(mean), 0.6) else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=color)
    label_ticks(axes.xaxis, columns)
    label_ticks(axes.yaxis, rows)


def label_ticks(axis: Axis, labels: Sequence[str], most: int = MAX_TICKS) -> None:
    """Labels the places 0, 1 and so on, or of many an evenly spaced few."""
    step = math.ceil(len(labels) / most)
    axis.set_ticks(range(0, len(labels), step), labels[::step])
