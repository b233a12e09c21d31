"""Reads a sweep's folder as a table, and shows it as one page. Imports no JAX."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ctd_jax.config.systems import Score
from ctd_jax.errors import UserError
from ctd_jax.files import accessible, user_path, write_text
from ctd_jax.reports.page import template, write_report
from ctd_jax.reports.scores import main_scores, scores_of
from ctd_jax.reports.spread import format_spread
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.results import Results, frame
from ctd_jax.sweeps.tidy import TEXT, is_a_sweep, read_tidy

if TYPE_CHECKING:
    from pandas import DataFrame


@accessible()
def read_results(folder: str | Path) -> "DataFrame":
    """Returns the scores in a finished run's folder or in a sweep's, with a row per regime and seed.

    A sweep's rows also have their `cell`, the swept keys, `status`, `error` and `warning`.

    Args:
        folder: a run's or a sweep's.
    """
    if not is_a_sweep(path := user_path(folder)):
        return Results(RunFolder(path).results()).to_frame()
    return frame(read_tidy(path)[1], TEXT)


@accessible()
def report(folders: str | Path | Sequence[str | Path], out: str | Path | None = None) -> Path:
    """Writes one offline HTML page of a finished run, of several side by side, or of a sweep. Returns its path.

    Args:
        folders: one or more runs' folders, or one sweep's.
        out: the page; by default the folder's report.html, or comparison.html for several.
    """
    paths = list(map(user_path, [folders] if isinstance(folders, str | os.PathLike) else folders))
    page = (
        user_path(out) if out else paths[0].absolute() / "report.html" if len(paths) == 1 else Path("comparison.html")
    )
    if page.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out is {page}; give a file name that ends in .html.")
    if not paths or (len(paths) > 1 and any(map(is_a_sweep, paths))):
        raise UserError("A report shows one sweep or at least one run. A sweep's runs are in its folder runs/.")
    if is_a_sweep(paths[0]):
        write_overview(paths[0], page)
    else:
        write_report(list(map(RunFolder, paths)), page)
    return page


def write_overview(folder: Path, page: Path) -> None:
    """Shows each cell's means over its seeds, in a table for each regime.

    Args:
        folder: the sweep's.
        page: the HTML file to write.
    """
    from ctd_jax.sweeps.pictures import plots_of  # Matplotlib takes a while to load.

    keys, rows = read_tidy(folder)
    groups: dict[str, dict[str, list[dict[str, Any]]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for row in rows:
        groups[row.get("regime") or ""][row["cell"]].append(row)
    runs = (RunFolder(folder / "runs" / cell) for cell in dict.fromkeys(row["cell"] for row in rows))
    shown: dict[str, Score] = {}
    regime = ""
    for run in (run for run in runs if run.finished):
        results, regime = run.results(), regime or run.main_regime()
        shown |= {key: scores_of(results)[key] for key in main_scores(results)}

    def line(cell: str, cell_rows: list[dict[str, Any]]) -> dict[str, Any]:
        notes = collections.Counter(note for row in cell_rows for note in (row["status"], row.get("warning")) if note)
        link = os.path.relpath(RunFolder(folder / "runs" / cell).report, page.absolute().parent)
        return {
            "values": [cell_rows[0][key] for key in keys],
            "link": "./" + quote(link),
            "seeds": notes.pop("finished", 0),
            "scores": [format_spread(row.get(key) for row in cell_rows) for key in shown],
            "notes": cell_rows[0]["error"] or ", ".join(f"{count} {note}" for note, count in notes.items()),
        }

    tables = {regime: [line(*cell) for cell in cells.items()] for regime, cells in groups.items()}
    context = {
        "name": folder.absolute().name,
        "keys": keys,
        "scores": list(shown.values()),
        "regime": regime,
        "plots": plots_of(keys, list(groups[regime].values()), shown) if regime else {},
        "missing": tables.pop("", []),
    }
    write_text(page, template("sweep.html").render(**context, tables=tables))
