"""A sweep's results as one tidy table."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ctd_jax.files import write_text
from ctd_jax.reports.cautions import cautions
from ctd_jax.training.sweep import GridCell


def as_text(value: Any) -> Any:
    """Keeps a spreadsheet from reading text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def write_tidy(path: Path, cells: Sequence[GridCell], failures: Mapping[Path, str]) -> None:
    """Writes a row per cell, regime and seed with a column per metric. A cell without results has one row."""
    rows = [
        {"cell": cell.folder.path.name, **cell.values, **row}
        for cell in cells
        for row in _rows(cell, failures.get(cell.folder.path, ""))
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: as_text(value) for key, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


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
