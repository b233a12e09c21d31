"""A folder of cells: `cells/` holds each finished cell's record, and `runs/` the run folders behind them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctd_jax.config import SMOKE_RECIPE, load_config
from ctd_jax.errors import UserError
from ctd_jax.files import writable, write_text
from ctd_jax.folder import RunFolder, differences, read_json
from ctd_jax.reports.cells import Cell, Record, make_record, portable
from ctd_jax.settings import flatten

_QUICK_COCO = {"decompose.targets": 1, "compose.targets": 1}


class Notebook:
    """`changes` apply to every cell, and `sources` gives the data that some cells need."""

    def __init__(self, out: Path, changes: Mapping[str, Any], sources: Mapping[str, str], quick: bool) -> None:
        self._out, self._changes, self._sources, self._quick = out, changes, sources, quick

    def pending(self, cells: list[Cell]) -> list[Cell]:
        """Returns the cells that have their data but no record, borrowers last. Refuses a record of another config."""
        cells = [cell for cell in cells if not cell.needs or self._sources[cell.needs]]
        records = self.records(cells)
        for cell in cells:
            config = portable(self.config(cell))
            if cell.name in records and (changes := differences(records[cell.name]["config"], config)):
                raise UserError(f"{self._record_path(cell)} is of a different run: {changes}. Give a new --out.")
        return sorted((cell for cell in cells if cell.name not in records), key=lambda cell: bool(cell.borrows))

    def config(self, cell: Cell) -> dict[str, Any]:
        changes = dict(cell.changes)
        if self._quick:
            changes |= SMOKE_RECIPE | (_QUICK_COCO if cell.world == "coco" else {})
        changes |= self._changes
        if cell.needs:
            changes["data.source"] = self._sources[cell.needs]
        config = load_config(f"{cell.world}:{cell.variant}", changes).to_dict()
        config["compose"]["init_from"] = self._checkpoint_to_borrow(cell, config)
        return config

    def workdir(self, cell: Cell) -> Path:
        return self._out / "runs" / cell.name

    def record(self, cell: Cell) -> None:
        """Writes the record of a cell whose run has finished, with one line per top-level key."""
        record = make_record(RunFolder(self.workdir(cell)), cell)
        lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items())
        write_text(self._record_path(cell), "{" + ",\n ".join(lines) + "}\n")

    def records(self, cells: list[Cell]) -> dict[str, Record]:
        with writable(self._out):
            self._out.mkdir(parents=True, exist_ok=True)
        paths = {cell.name: self._record_path(cell) for cell in cells}
        return {name: read_json(path, ("config", "regimes")) for name, path in paths.items() if path.exists()}

    def _checkpoint_to_borrow(self, cell: Cell, config: Mapping[str, Any]) -> str:
        """Borrowing changes no result. A cell that has already started keeps the choice it made then."""
        if (self.workdir(cell) / "config.json").exists():
            return RunFolder(self.workdir(cell)).description()["config"]["compose"]["init_from"]
        lender = RunFolder(self._out / "runs" / cell.borrows)
        if not (cell.borrows and lender.finished):
            return ""
        theirs, ours = flatten(lender.description()["config"]), flatten(config)
        same_otherwise = all(theirs.get(key) == value for key, value in ours.items() if key not in cell.changes)
        return str(lender.path) if same_otherwise else ""

    def _record_path(self, cell: Cell) -> Path:
        return self._out / "cells" / f"{cell.name}.json"
