"""From finished runs to the table and the figures of a paper. Imports no JAX."""

import collections
import itertools
import logging
import math
import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ctd_jax import metrics
from ctd_jax.errors import UserError, suggest
from ctd_jax.files import accessible, as_text, replacing, user_path, writable, write_text
from ctd_jax.reports import plots
from ctd_jax.reports.latex import tabular
from ctd_jax.reports.scores import main_scores, scores_of, with_exact
from ctd_jax.reports.spread import UNDEFINED, confidence_interval, mean_and_sd, score_range
from ctd_jax.runs.stages import label, stage_of
from ctd_jax.settings import listed
from ctd_jax.sweeps.conditions import Condition, caveats, conditions_in

CAPTION = (
    "Means over seeds, with 95% Student's t intervals in brackets. A difference has Welch's interval or, between two "
    "regimes of one run, the paired one. No interval is corrected for multiple comparisons."
)
LABEL_WIDTH = 40  # Characters on a line of a figure.


@accessible()
def compare(
    folders: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    scores: Sequence[str] | None = None,
    regimes: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Compares runs, the cells of a sweep, or the regimes of one run, over their seeds.

    Args:
        folders: finished runs' folders, or one sweep's.
        out: a folder for table.tex, for the figures `scores`, `differences` and `curves` as PDF and PNG, and for
            their numbers as CSV. By default nothing is written.
        scores: keys of results.json; by default the main ones. CBM always brings `exact`.
        regimes: by default all of a lone run's, or else each run's most advanced.
        names: what to call each run.

    Returns:
        A row for each `score` and `condition`, with its number of `seeds`, its `mean`, and the `low` and `high` ends
        of its 95% interval. Then a row for each pair, whose `mean` is the `condition` `minus` an earlier one.
    """
    paths = list(map(user_path, [folders] if isinstance(folders, str | os.PathLike) else folders))
    conditions = conditions_in(paths, listed(regimes) if isinstance(regimes, str) else regimes, names)
    headings = _headings(conditions, listed(scores) if isinstance(scores, str) else scores)
    table = pd.DataFrame([*_means(conditions, headings), *_differences(conditions, headings)])
    table = table.astype(dict.fromkeys(("mean", "low", "high"), float))
    notes = list(dict.fromkeys(caveats(conditions)))
    for note in notes:
        logging.getLogger(__name__).warning("warning: %s", note)
    if out is not None:
        with writable(out := user_path(out)), plots.styled():
            _write(out, conditions, headings, table, notes)
    return table


def _headings(conditions: Sequence[Condition], keys: Sequence[str] | None) -> dict[str, str]:
    """Returns the heading of each score to show."""
    known = {key: score.heading for one in conditions for key, score in scores_of(one.results).items()}
    defined = {
        key: known.get(key, key)
        for one in conditions
        for key, values in one.results["regimes"][one.regime].items()
        if any(value is not None for value in values)
    }
    if absent := [key for key in keys or () if key not in defined]:
        raise UserError(
            f"No condition has the score {absent[0]}.{suggest(absent[0], defined)} They have {', '.join(defined)}."
        )
    keys = with_exact(keys or [key for one in conditions for key in main_scores(one.results)])
    if not (headings := {key: defined[key] for key in keys if key in defined}):
        raise UserError(
            f"These runs have none of the main scores; name some of theirs: {', '.join(defined) or 'none'}."
        )
    return headings


def _means(conditions: Sequence[Condition], keys: Mapping[str, str]) -> Iterator[dict]:
    for key, one in itertools.product(keys, conditions):
        values = [value for value in one.scores(key) if value is not None]
        low, high = confidence_interval(values, score_range(key)) or (None, None)
        row = {"score": key, "condition": one.name, "minus": "", "seeds": len(values)}
        yield row | {"mean": mean_and_sd(values)[0], "low": low, "high": high}


def _differences(conditions: Sequence[Condition], keys: Mapping[str, str]) -> Iterator[dict]:
    for key, (earlier, later) in itertools.product(keys, itertools.combinations(conditions, 2)):
        sides, paired = [one.scores(key) for one in (later, earlier)], earlier.folder.path == later.folder.path
        if paired:
            sides = [[pair[side] for pair in zip(*sides, strict=True) if None not in pair] for side in (0, 1)]
        first, second = ([value for value in side if value is not None] for side in sides)
        seeds = min(len(first), len(second))
        found: Sequence[float | None] = (None, None, None)
        if seeds > 1:
            found = metrics.compare(first, second, paired=paired)
        elif seeds:
            found = sum(first) / len(first) - sum(second) / len(second), None, None
        row = {"score": key, "condition": later.name, "minus": earlier.name, "seeds": seeds}
        yield row | dict(zip(("mean", "low", "high"), found, strict=True))


def _write(
    out: Path, conditions: Sequence[Condition], headings: Mapping[str, str], table: pd.DataFrame, notes: list[str]
) -> None:
    means, against_first = (table[table["minus"] == name] for name in ("", conditions[0].name))
    header = ["Condition", "Seeds", *headings.values()]
    write_text(out / "table.tex", tabular(header, _rows(means), _rows(against_first), notes=[CAPTION, *notes]))
    seeds = pd.DataFrame(
        {"condition": one.name, "regime": one.regime, "seed": seed} | {key: one.scores(key)[row] for key in headings}
        for one in conditions
        for row, seed in enumerate(one.results["seeds"])
    )
    for name, frame in {"intervals": table, "seeds": seeds}.items():
        write_text(out / f"{name}.csv", frame.map(as_text).to_csv(index=False, lineterminator="\n"))
    figures = {"scores": _scores(conditions, headings), "curves": _curves(conditions)}
    figures["differences"] = _gaps(against_first, headings) if len(conditions) > 1 else None
    for (name, figure), suffix in itertools.product(figures.items(), ("pdf", "png")):
        (out / f"{name}.{suffix}").unlink(missing_ok=True)  # An earlier comparison's would pass for this one's.
        if figure:
            with replacing(out / f"{name}.{suffix}") as draft:
                figure.savefig(draft, format=suffix, dpi=200)


def _rows(table: pd.DataFrame) -> list[list[str]]:
    def cell(mean: float, low: float, high: float) -> str:
        text = UNDEFINED if math.isnan(mean) else f"{mean:z.3f}"
        return (text if math.isnan(low) else f"{text} [{low:z.3f}, {high:z.3f}]").replace("-", "−")

    return [
        [
            f"{name} − {other}" if other else name,
            str(rows["seeds"].max()),
            *map(cell, rows["mean"], rows["low"], rows["high"]),
        ]
        for (name, other), rows in table.groupby(["condition", "minus"], sort=False)
    ]


def _panels(titles: Sequence[str], rows: Sequence[str]) -> tuple[Figure, Sequence]:
    labels = [textwrap.fill(row, LABEL_WIDTH) for row in rows]
    height = 0.9 + len(rows) * (0.2 + 0.15 * max(label.count("\n") + 1 for label in labels))
    figure = Figure(
        (0.08 * min(max(map(len, rows)), LABEL_WIDTH) + 0.4 + 2.1 * len(titles), height), layout="constrained"
    )
    panels = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    panels[0].set_yticks(range(len(rows)), labels)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_xlabel(title)
        axes.locator_params("x", nbins=4)
    return figure, panels


def _scores(conditions: Sequence[Condition], headings: Mapping[str, str]) -> Figure:
    figure, panels = _panels(list(headings.values()), [one.name for one in conditions])
    for axes, key in zip(panels, headings, strict=True):
        plots.draw_scores(axes, key, [one.scores(key) for one in conditions])
    return figure


def _gaps(table: pd.DataFrame, headings: Mapping[str, str]) -> Figure:
    figure, panels = _panels(list(headings.values()), names := list(dict.fromkeys(table["condition"])))
    for axes, (_, rows) in zip(panels, table.groupby("score", sort=False), strict=True):
        axes.axvline(0, color="gray", linewidth=0.8)
        for place, row in enumerate(rows.itertuples()):
            plots.draw_interval(axes, place, row.mean, (row.low, row.high))
        axes.set_ylim(len(names) - 0.5, -0.5)
    figure.suptitle(textwrap.fill(f"Difference from {table['minus'].iloc[0]}", 2 * LABEL_WIDTH), fontsize=9)
    return figure


def _curves(conditions: Sequence[Condition]) -> Figure | None:
    """Has a panel for each stage that led to some condition's agents."""
    by_stage: dict[str, dict[Path, Condition]] = collections.defaultdict(dict)
    for one in conditions:
        stages, lineage = {stage["name"]: stage for stage in one.results["stages"]}, [stage_of(one.results, one.regime)]
        while lineage[0]["start"]:
            lineage.insert(0, stages[lineage[0]["start"]])
        for earlier in lineage:
            if earlier["steps"] and one.folder.has_curves(earlier["name"]):
                by_stage[earlier["name"]].setdefault(one.folder.path, one)
    if not by_stage:
        return None
    runs = list(dict.fromkeys(one.folder.path for one in conditions))
    names = {one.folder.path: one.name.removesuffix(f", {one.regime}") for one in conditions}
    figure = Figure((max(5, 0.6 + 3 * len(by_stage)), 2.6 + 0.18 * len(runs) * (len(runs) > 1)), layout="constrained")
    lines = {}
    for axes, (stage, trained) in zip(
        figure.subplots(1, len(by_stage), squeeze=False)[0], by_stage.items(), strict=True
    ):
        curves = {path: pd.DataFrame(one.folder.curves(stage), dtype=float) for path, one in trained.items()}
        has_accuracy = all(frame["validation_acc"].notna().any() for frame in curves.values())
        key, title = ("acc", "ACC") if has_accuracy else ("task_loss", "task loss")
        for path, frame in curves.items():
            wide = frame.pivot(index="step", columns="seed", values=f"validation_{key}")
            values = wide.astype(object).where(wide.notna(), None).to_numpy().tolist()
            lines[path] = plots.draw_line(axes, key, list(wide.index), values, runs.index(path))
        axes.set(title=label(stage), xlabel="step", ylabel=f"validation {title}")
    if len(runs) > 1:
        figure.legend(lines.values(), [names[path] for path in lines], loc="outside lower center", frameon=False)
    return figure
