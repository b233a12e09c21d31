"""The conditions of a comparison: runs, the cells of a sweep, or the regimes of one run. Imports no JAX."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctd_jax.errors import UserError
from ctd_jax.reports.cautions import cautions
from ctd_jax.runs.folder import RunFolder
from ctd_jax.sweeps.tidy import is_a_sweep, read_tidy

MAX_CONDITIONS = 60


class Condition(NamedTuple):
    """One regime of one finished run."""

    name: str
    folder: RunFolder
    results: dict[str, Any]
    regime: str

    def scores(self, key: str) -> list[float | None]:
        """Returns a value for each seed."""
        return self.results["regimes"][self.regime].get(key) or [None] * len(self.results["seeds"])

    def caveats(self) -> Iterator[str]:
        if diverged := self.results["diverged"][self.regime]:
            yield f"{self.name}: {len(diverged)} of {len(self.results['seeds'])} seeds diverged, and count in no mean."
        yield from (f"{self.name}: {one.text}" for one in cautions(self.results) if self.regime in one.regimes)


def conditions_in(paths: Sequence[Path], regimes: Sequence[str] | None, names: Sequence[str] | None) -> list[Condition]:
    """Returns what to compare.

    Args:
        paths: runs' folders, or one sweep's.
        regimes: those to take of each run. By default that is all of a lone run's, or each run's most advanced.
        names: one for each run, in place of its folder's name or its swept keys.
    """
    runs = _cells(paths[0]) if len(paths) == 1 and is_a_sweep(paths[0]) else _runs(paths)
    if names is not None:
        if not len(names) == len(set(names)) == len(runs):
            raise UserError(f"There are {len(runs)} runs and {len(set(names))} different names; give one for each.")
        runs = dict(zip(names, runs.values(), strict=True))
    found = []
    for name, folder in runs.items():
        results = folder.results()
        wanted = regimes or (list(results["regimes"]) if len(runs) == 1 else [folder.main_regime()])
        if not (present := [regime for regime in wanted if regime in results["regimes"]]):
            raise UserError(f"{folder.path} has no regime {wanted[0]}; it has {', '.join(results['regimes'])}.")
        found += [Condition(name, folder, results, regime) for regime in present]
        if len(found) > MAX_CONDITIONS:
            raise UserError(f"A comparison takes up to {MAX_CONDITIONS} conditions; name fewer runs or regimes.")
    if absent := set(regimes or ()) - {one.regime for one in found}:
        raise UserError(f"No run has the regime {min(absent)}; leave it out.")
    if len({one.regime for one in found}) == 1:
        return found
    return [one._replace(name=f"{one.name}, {one.regime}" if len(runs) > 1 or names else one.regime) for one in found]


def caveats(conditions: Sequence[Condition]) -> Iterator[str]:
    """Says what a reader of the comparison must know."""
    for condition in conditions:
        yield from condition.caveats()
    if len({one.results["data"]["fingerprint"] for one in conditions}) > 1:
        yield "The conditions differ in their data or in their splits."
    splits = {one.results["config"]["evaluation"]["split"] for one in conditions}
    if "validation" in splits:
        yield f"{'Some' if len(splits) > 1 else 'All'} scores are on validation rounds, which also chose the agents."


def _runs(paths: Sequence[Path]) -> dict[str, RunFolder]:
    if not paths or any(map(is_a_sweep, paths)):
        raise UserError("A comparison takes one sweep, or at least one run. A sweep's runs are in its folder runs/.")
    folders = list(map(RunFolder, paths))
    base = os.path.commonpath([folder.path.parent for folder in folders])
    runs = {str(folder.path.relative_to(base)): folder for folder in folders}
    if len(runs) < len(folders):
        raise UserError("A folder is named twice; name each run once.")
    return runs


def _cells(sweep: Path) -> dict[str, RunFolder]:
    keys, rows = read_tidy(sweep)
    if lacking := [row["cell"] for row in rows if not row.get("regime")]:
        raise UserError(
            f"The cell {lacking[0]} of {sweep} has no results. Give the sweep's command again, or name the finished "
            "runs in its folder runs/."
        )
    return {", ".join(f"{key}={row[key]}" for key in keys): RunFolder(sweep / "runs" / row["cell"]) for row in rows}
