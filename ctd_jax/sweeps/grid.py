"""A grid over config keys, as cells and the teams that share a job. Imports no JAX: only the jobs do."""

import collections
import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from ctd_jax.config.loading import Config, changed, load_config, overridden_keys
from ctd_jax.config.overrides import to_settings, with_data_held
from ctd_jax.errors import UserError
from ctd_jax.runs.claims import check_config
from ctd_jax.runs.code import warn_of_changed_code
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.kept import kept_values, warn_of_kept
from ctd_jax.settings import flatten
from ctd_jax.settings.keys import program_of
from ctd_jax.sweeps.jobs import GridCell

MAX_CELLS = 10_000
MAX_TOGETHER = 16  # Cells in one job. More would save little compilation, and leave a cluster idle.


def expand(
    config: Config, overrides: Mapping[str, Any], grid: Mapping[str, Sequence[Any]], out: Path
) -> list[GridCell]:
    """Returns every combination of the grid's values, each checked, and each with a folder named after them.

    Args:
        config: a config, or what `load_config` takes.
        overrides: keys that are fixed for all cells.
        grid: dotted keys, each with its values.
        out: the sweep's folder.
    """
    if both := grid.keys() & overrides.keys():
        raise UserError(f"{min(both)} is both fixed and swept; leave one out.")
    for key, axis in grid.items():
        if isinstance(axis, str) or not isinstance(axis, Sized) or not len(axis):
            raise UserError(f"The grid has {axis!r} for {key}; give a list of at least one value.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
        raise UserError(f"The grid has {count:,} cells; split it into sweeps of at most {MAX_CELLS:,}.")
    origin = str(config) if isinstance(config, str | Path) else ""
    config = load_config(origin) if origin else config
    base, overridden = to_settings(config), {*overridden_keys(config), *flatten(with_data_held(overrides)), *grid}
    cells, all_kept = {}, dict[str, Any]()
    for point in itertools.product(*grid.values()):
        settings = changed(base, {**overrides, **dict(zip(grid, point, strict=True))})
        resolved = settings.to_dict()
        values = {key: flatten(resolved)[key] for key in grid}
        folder = RunFolder(out / "runs" / _folder_name(values))
        if kept := kept_values(folder, settings, overridden, flag="--out"):
            resolved = changed(settings, kept).to_dict()
            all_kept |= kept
        if folder.begun:  # A finished cell loads no data, so it cannot tell moved data from other data.
            check_config(folder, resolved, flag="--out")
        if folder.finished:  # The others are told when they resume.
            warn_of_changed_code(folder.path, folder.description())
        cells[folder.path] = GridCell(origin, values, resolved, folder)
    warn_of_kept(all_kept, f"each earlier run in {out}")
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
