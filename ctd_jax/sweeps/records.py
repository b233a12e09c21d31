"""The small record that a finished cell leaves."""

from typing import Any

import numpy as np

from ctd_jax.config.systems import system_of
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import describe_lexicon
from ctd_jax.runs.portable import portable
from ctd_jax.sweeps.studies import Cell, Record


def make_record(folder: RunFolder, cell: Cell) -> Record:
    """Returns a run's results, with what the figures need of its first seed.

    Args:
        folder: the finished run's.
        cell: the cell that it is a run of.
    """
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
    if cell.measure:
        for regime, scores in results["regimes"].items():
            scores |= cell.measure(folder, regime)
    results.pop("warnings", None)  # They may name paths.
    return {**results, "config": portable(results["config"]), "first_seed": first}
