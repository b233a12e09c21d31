"""Pictures that suit any study, and any sweep."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctd_jax.config.systems import Score
from ctd_jax.reports import plots
from ctd_jax.reports.scores import NAMES
from ctd_jax.sweeps.studies import Records, Study

MAX_ROWS = 40  # Of a sweep over three keys or more.
CellRows = Sequence[Mapping[str, Any]]  # One cell's rows of results.csv.


def every_seed(figure: Figure, study: Study, records: Records) -> None:
    """Draws a panel for each of a study's scores, with a row for each of its settings.

    Args:
        figure: an empty one.
        study: what to draw.
        records: those of the finished cells.
    """
    figure.set_size_inches(9, 1.5 + 0.35 * len(study.rows))
    panels = figure.subplots(1, len(study.keys), sharey=True, squeeze=False)[0]
    scores: list[dict] = [
        records[row.cell.name]["regimes"][row.regime] if row.cell.name in records else {} for row in study.rows
    ]
    for axes, key in zip(panels, study.keys, strict=True):
        plots.draw_scores(
            axes, key, [own.get(key, []) for own in scores], [(row.paper or {}).get(key) for row in study.rows]
        )
        axes.set(xlim=(-0.04, 1.04), title={**NAMES, **study.headings}.get(key, key))
    panels[0].set_yticks(range(len(study.rows)), [str(row.setting) for row in study.rows])
    crosses = " A cross is the published value." * any(row.paper for row in study.rows)
    figure.supxlabel(f"Small dots are seeds. A bar is the mean with its 95% interval.{crosses}", fontsize=9)


def plots_of(keys: Sequence[str], cells: Sequence[CellRows], scores: Mapping[str, Score]) -> dict[str, str]:
    """Returns a PNG in base 64 for each score, by its heading: a line for one swept key, and a heat map for two.

    Args:
        keys: those that were swept.
        cells: the rows of one regime.
        scores: what to draw.
    """
    values = {key: list(dict.fromkeys(rows[0][key] for rows in cells)) for key in keys}
    values = {key: sorted(own) if _are_numbers(own) else own for key, own in values.items()}
    values = {key: own for key, own in values.items() if len(own) > 1}
    if not values or (len(values) > 2 and len(cells) > MAX_ROWS):
        return {}
    pictures = {}
    for name, score in scores.items():
        by_cell = {tuple(rows[0][key] for key in values): [row.get(name) for row in rows] for rows in cells}
        with plots.styled():
            figure = Figure((4.2, 3 if len(values) < 3 else 1 + 0.22 * len(cells)), layout="constrained")
            _draw_sweep(figure.subplots(), name, values, by_cell)
            figure.suptitle(score.label, fontsize=10)
            figure.savefig(png := io.BytesIO(), dpi=150)
        pictures[score.heading] = base64.b64encode(png.getvalue()).decode()
    return pictures


def _draw_sweep(axes: Axes, name: str, values: Mapping[str, list], by_cell: Mapping[tuple, plots.Seeds]) -> None:
    """A line's values stand evenly spaced, so that a grid of powers of ten can be read too."""
    (first, along), *others = values.items()
    if not others and _are_numbers(along):
        plots.draw_line(axes, name, range(len(along)), [by_cell[value,] for value in along])
        plots.label_ticks(axes.xaxis, list(map(str, along)))
        axes.set_xlabel(first)
    elif len(others) == 1:
        second, across = others[0]
        places = {(along.index(row), across.index(column)): seeds for (row, column), seeds in by_cell.items()}
        plots.draw_heat_map(axes, places, list(map(str, along)), list(map(str, across)))
        axes.set(ylabel=first, xlabel=second)
    else:
        plots.draw_scores(axes, name, list(by_cell.values()))
        plots.label_ticks(axes.yaxis, [", ".join(map(str, cell))[-MAX_ROWS:] for cell in by_cell], MAX_ROWS)
        axes.set_ylabel("\n".join(values))


def _are_numbers(values: Sequence[object]) -> bool:
    return all(type(value) in (int, float) for value in values)
