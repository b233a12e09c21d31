"""A folder of cells: `cells/` holds each finished cell's record, and `runs/` the run folders behind them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctd_jax.config import SMOKE_RECIPE
from ctd_jax.config.loading import load_config
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.unread import unread_keys
from ctd_jax.errors import UserError
from ctd_jax.files import writable, write_text
from ctd_jax.runs.folder import RunFolder, differences, read_upgraded
from ctd_jax.runs.portable import portable
from ctd_jax.settings import flatten
from ctd_jax.settings.keys import known_keys
from ctd_jax.sweeps.records import make_record
from ctd_jax.sweeps.studies import Cell, Record

_QUICK_COCO = {"decompose.targets": 1, "compose.targets": 1}


class ResultStore:
    """The records and runs of the studies' cells.

    Args:
        out: the folder.
        changes: dotted keys and their values, for every cell.
        sources: the `data.source` for each value of `Cell.needs`, or "" if the user has none.
        quick: whether cells get only a few steps.
    """

    def __init__(self, out: Path, changes: Mapping[str, Any], sources: Mapping[str, str], quick: bool) -> None:
        self._out, self._changes, self._sources, self._quick = out, changes, sources, quick

    def pending(self, cells: list[Cell], remake: bool = False) -> list[Cell]:
        """Returns the cells that have their data but no record, or with `remake` an outdated one. Borrowers come last.

        Args:
            cells: those that are wanted.
            remake: whether an outdated record counts as none.

        Raises:
            UserError: if other flags asked for a record that is there.
        """
        cells = [cell for cell in cells if not cell.needs or self._sources[cell.needs]]
        records = self.records(cells)
        for cell in cells:
            if cell.name in records and (changes := self._asked_otherwise(cell, records[cell.name])):
                raise UserError(f"{self._record_path(cell)} is of a different run: {changes}. Give a new --out.")
        done = {name for name, record in records.items() if not (remake and record["outdated"])}
        return sorted((cell for cell in cells if cell.name not in done), key=lambda cell: bool(cell.borrows))

    def config(self, cell: Cell) -> dict[str, Any]:
        """Returns the config that trains `cell`."""
        config = self._asked_for(cell)
        config["compose"]["init_from"] = self._checkpoint_to_borrow(cell, config)
        return config

    def workdir(self, cell: Cell) -> Path:
        """Returns the run folder of `cell`. One that is remade gets a new one, named after its config."""
        first, config = self._out / "runs" / cell.name, portable(self._asked_for(cell))
        if not (self._record_path(cell).exists() and (first / "config.json").exists()):
            return first
        same = not differences(portable(RunFolder(first).description()["config"]), config)
        return (
            first if same else first.with_name(f"{cell.name}-{hashlib.sha256(repr(config).encode()).hexdigest()[:8]}")
        )

    def record(self, cell: Cell) -> None:
        """Writes the record of a cell whose run has finished, with one line per top-level key."""
        record = make_record(RunFolder(self.workdir(cell)), cell)
        changes = {key: flatten(record["config"])[key] for key in self._changes}
        record["recipe"] = {"name": f"{cell.world}:{cell.variant or 'fast'}", "quick": self._quick, "changes": changes}
        lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items())
        write_text(self._record_path(cell), "{" + ",\n ".join(lines) + "}\n")

    def records(self, cells: list[Cell]) -> dict[str, Record]:
        """Returns the cells' records. Each gains `outdated`: which keys that it reads have changed since, in words."""
        with writable(self._out):
            self._out.mkdir(parents=True, exist_ok=True)
        records = {}
        for cell in cells:
            if self._record_path(cell).exists():
                records[cell.name] = record = read_upgraded(self._record_path(cell), ("config", "regimes"))
                today = self._as_if_made_today(cell, record)
                unread = unread_keys(to_settings(today)) if differences(record["config"], today) else {}
                record["outdated"] = differences(
                    record["config"], today, places=("in the record", "today"), but=(*unread,)
                )
        return records

    def _asked_otherwise(self, cell: Cell, record: Record) -> str:
        return differences(self._as_if_made_today(cell, record), portable(self._asked_for(cell)))

    def _as_if_made_today(self, cell: Cell, record: Record) -> dict[str, Any]:
        source = {"data.source": record["config"]["data"]["source"]} if cell.needs else {}
        return portable(_config(cell, record["recipe"]["quick"], record["recipe"]["changes"] | source))

    def _asked_for(self, cell: Cell) -> dict[str, Any]:
        source = {"data.source": self._sources[cell.needs]} if cell.needs else {}
        return _config(cell, self._quick, {**self._changes, **source})

    def _checkpoint_to_borrow(self, cell: Cell, config: Mapping[str, Any]) -> str:
        """Borrowing changes no result. A cell that has already started keeps the choice it made then."""
        if (self.workdir(cell) / "config.json").exists():
            return RunFolder(self.workdir(cell)).description()["config"]["compose"]["init_from"]
        ours = {key: value for key, value in flatten(config).items() if key not in cell.changes}
        places = (self._out / "runs").glob(f"{cell.borrows}-{'[0-9a-f]' * 8}")
        for lender in map(RunFolder, [self._out / "runs" / cell.borrows, *places] if cell.borrows else []):
            if lender.finished and ours.items() <= (known_keys() | flatten(lender.description()["config"])).items():
                return str(lender.path)
        return ""

    def _record_path(self, cell: Cell) -> Path:
        return self._out / "cells" / f"{cell.name}.json"


def _config(cell: Cell, quick: bool, flags: Mapping[str, Any]) -> dict[str, Any]:
    shortened = SMOKE_RECIPE | (_QUICK_COCO if cell.world == "coco" else {}) if quick else {}
    return load_config(f"{cell.world}:{cell.variant}", {**cell.changes, **shortened, **flags}).to_dict()
