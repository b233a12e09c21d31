"""The geometry of the report's line charts, which page.html draws as SVG."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.ticker import MaxNLocator

LEFT, RIGHT, TOP, BOTTOM = 44, 250, 10, 130


def line_chart(lines: Mapping[str, Sequence[tuple[Any, Any]]], level: float | None = None) -> dict[str, Any]:
    """Returns the lines' points, the axes' ticks and a `level`, in pixels. A point without a value is left out."""
    kept = {name: [(x, y) for x, y in points if y is not None] for name, points in lines.items()}
    across = round_ticks([x for points in lines.values() for x, _ in points])
    up = round_ticks([y for points in kept.values() for _, y in points] + [level or 0])

    def placed(value: float, ticks: list[float], start: int, end: int) -> float:
        return round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    return {
        "lines": {
            name: " ".join(f"{placed(x, across, LEFT, RIGHT)},{placed(y, up, BOTTOM, TOP)}" for x, y in points)
            for name, points in kept.items()
        },
        "level": None if level is None else placed(level, up, BOTTOM, TOP),
        "across": {f"{tick:g}": placed(tick, across, LEFT, RIGHT) for tick in across},
        "up": {f"{tick:g}": placed(tick, up, BOTTOM, TOP) for tick in up},
    }


def round_ticks(values: Sequence[float]) -> list[float]:
    """Returns a few round numbers that span `values` and 0."""
    low, high = min([0, *values]), max([0, *values])
    ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high + (high == low))
    return [float(f"{tick:z.12g}") for tick in ticks]
