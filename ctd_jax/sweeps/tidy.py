"""A sweep's results as one tidy table."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ctd_jax.errors import UserError
from ctd_jax.files import as_text, write_text
from ctd_jax.reports.cautions import cautions
from ctd_jax.settings.keys import known_keys
from ctd_jax.sweeps.jobs import GridCell

TEXT = ("cell", "status", "error", "regime", "warning")


def as_written(column: str, text: str, swept: bool) -> Any:
    """Returns the value behind a cell of the table. An added part's key takes the type that its text looks like."""
    if column in TEXT or isinstance(known_keys().get(column), str):
        return text[1:] if as_text(text[1:]) == text and text else text
    try:
        return {"": None, "True": True, "False": False}[text] if text in ("", "True", "False") else json.loads(text)
    except ValueError:
        if not swept:
            raise
        return text


def tidy_rows(cells: Sequence[GridCell], failures: Mapping[Path, str]) -> list[dict[str, Any]]:
    """Returns a row per cell, regime and seed with a column per metric. A cell without results has one row."""
    return [
        {"cell": cell.folder.path.name, **cell.values, **row}
        for cell in cells
        for row in _rows(cell, failures.get(cell.folder.path, ""))
    ]


def write_tidy(path: Path, cells: Sequence[GridCell], failures: Mapping[Path, str]) -> None:
    rows = tidy_rows(cells, failures)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: as_text(value) for key, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def is_a_sweep(path: Path) -> bool:
    return (path / "results.csv").is_file() and not (path / "config.json").exists()


def read_tidy(folder: Path) -> tuple[list[str], list[dict[str, Any]]]:
    """Returns the swept keys, and the rows of results.csv."""
    try:
        with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
            names = list((reader := csv.DictReader(file)).fieldnames or ())
            keys = names[names.index("cell") + 1 : names.index("status")]
            return keys, [{name: as_written(name, row[name], name in keys) for name in names} for row in reader]
    except (ValueError, TypeError, csv.Error) as error:
        raise UserError(
            f"{folder / 'results.csv'} is not as a sweep wrote it; give the sweep's command again."
        ) from error


def _rows(cell: GridCell, failure: str) -> Iterator[dict[str, Any]]:
    if not cell.folder.finished:
        yield {"status": "failed" if failure else "unfinished", "error": failure}
        return
    results = cell.folder.results()
    flagged = cautions(results)
    for regime, scores in results["regimes"].items():
        for row, seed in enumerate(results["seeds"]):
            status = "diverged" if seed in results["diverged"][regime] else "finished"
            labels = {"status": status, "error": "", "regime": regime, "seed": seed}
            warning = ", ".join(one.label for one in flagged if regime in one.regimes and seed in one.seeds)
            yield labels | {key: values[row] for key, values in scores.items()} | {"warning": warning}
