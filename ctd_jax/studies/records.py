"""The small record that a finished cell leaves."""

from typing import Any

import numpy as np

from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import describe_lexicon
from ctd_jax.runs.portable import ELSEWHERE, portable
from ctd_jax.runs.stages import stage_of
from ctd_jax.studies.cells import Cell, Record
from ctd_jax.studies.measures import MEASURES
from ctd_jax.studies.numbers import further_numbers
from ctd_jax.systems import system_of
from ctd_jax.training.scoring import by_key

__all__ = ["ELSEWHERE", "make_record", "portable"]


def make_record(folder: RunFolder, cell: Cell) -> Record:
    """Returns a run's results, with what the figures need of its first seed."""
    results = folder.results()
    seed = results["seeds"][0]
    first: dict[str, Any] = {"curves": {}, "lexicons": {}}
    for path in sorted((folder.path / "curves").glob("[a-z]*.csv")):
        rows = [row for row in folder.curves(path.stem) if row["seed"] == seed]
        first["curves"][path.stem] = {key: [row[key] for row in rows] for key in rows[0] if key != "seed"}
    details = system_of(cell.world).record_details(folder, seed) if cell.detailed else {}
    if details is not None:
        first |= details
    else:
        regime = "CtD" if "CtD" in results["regimes"] else "D"
        if regime in results["regimes"] and results["regimes"][regime]["cbm"][0] is not None:
            first["lexicons"][regime] = describe_lexicon(folder, regime, seed)
            words = folder.code_words(regime, seed)
            directions = words / np.linalg.norm(words, axis=1, keepdims=True)
            first["similarities"] = np.rint(100 * directions @ directions.T).astype(int).tolist()
    for regime, scores in results["regimes"].items() if cell.measures else ():
        scores |= _measured(folder, regime, cell.measures)
    results.pop("warnings", None)  # They may name paths.
    return {**results, "config": portable(results["config"]), "first_seed": first}


def _measured(folder: RunFolder, regime: str, name: str) -> dict[str, list[float | None]]:
    if name == "numbers":
        return further_numbers(folder, regime)
    results = folder.results()
    last = {row["seed"]: row for row in folder.curves(stage_of(results, regime)["name"])}
    found = [
        {} if seed in results["diverged"][regime] else MEASURES[name](folder.transcript(regime, seed), last[seed])
        for seed in results["seeds"]
    ]
    return by_key(found, ())
