"""A grid over config keys, as cells and the teams that share a job. Imports no JAX: only the jobs do."""

import collections
import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ctd_jax.config import load_config, to_settings
from ctd_jax.errors import UserError
from ctd_jax.folder import RunFolder, differences
from ctd_jax.revisions import announce_kept
from ctd_jax.settings import flatten, program_of
from ctd_jax.training.jobs import GridCell, Job, make_executor, run_teams

__all__ = ["GridCell", "Job", "expand", "make_executor", "run_teams", "teams"]

MAX_CELLS = 10_000
MAX_TOGETHER = 16  # Cells in one job. More would save little compilation, and leave a cluster idle.


def expand(config: str, overrides: Mapping[str, Any], grid: Mapping[str, Sequence[Any]], out: Path) -> list[GridCell]:
    """Returns every combination of the grid's values, each checked, and each with a folder named after them."""
    if both := grid.keys() & overrides.keys():
        raise UserError(f"{min(both)} is both fixed and swept; leave one out.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
        raise UserError(f"The grid has {count:,} cells; split it into sweeps of at most {MAX_CELLS:,}.")
    cells, all_kept = {}, dict[str, Any]()
    for point in itertools.product(*grid.values()):
        resolved = load_config(config, {**overrides, **dict(zip(grid, point, strict=True))}).to_dict()
        values = {key: flatten(resolved)[key] for key in grid}
        folder = RunFolder(out / "runs" / _folder_name(values))
        if kept := folder.kept_defaults(resolved):
            resolved = load_config(config, flatten(resolved) | kept).to_dict()
            all_kept |= kept
        if (folder.path / "config.json").exists() and (
            changes := differences(folder.description()["config"], resolved)
        ):
            raise UserError(f"{folder.path} holds a different run: {changes}. Give a new --out.")
        cells[folder.path] = GridCell(config, values, resolved, folder)
    announce_kept(all_kept, f"each earlier run in {out}")
    return list(cells.values())


def teams(cells: Sequence[GridCell]) -> list[list[GridCell]]:
    """Groups the unfinished cells that can share one compiled program."""
    groups = collections.defaultdict(list)
    for cell in cells:
        if not cell.folder.finished:
            groups[json.dumps(program_of(to_settings(cell.config)))].append(cell)
    return [group[n : n + MAX_TOGETHER] for group in groups.values() for n in range(0, len(group), MAX_TOGETHER)]


def _folder_name(values: Mapping[str, Any]) -> str:
    """Is readable, and ends in a digest that keeps apart values which read alike."""
    label = ",".join(f"{key}={value}" for key, value in sorted(values.items()))
    return f"{re.sub(r'[^A-Za-z0-9_.,=-]', '_', label)[:120]}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
