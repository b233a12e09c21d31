"""A cell: one run that the paper's tables and figures draw on, and the small record that it leaves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctd_jax.folder import RunFolder
from ctd_jax.reports.lexicon import describe_lexicon
from ctd_jax.reports.problems import likeliest_words
from ctd_jax.settings import RAVEN

Record = dict[str, Any]
ELSEWHERE = "FOLDER"  # Stands in a record for a path on the user's machine.


@dataclass(frozen=True)
class Cell:
    """A world's config with some keys changed. Tables that ask for the same cell share its run.

    Attributes:
        name: the name of its record and of its run folder.
        changes: dotted keys and their values.
        needs: the data folder, `coco` or `mnist`, without which the cell cannot run.
        borrows: the name of a cell that trains the same DECOMPOSE, whose checkpoint spares this one the work.
        detailed: whether the record holds the lexicon, and the code words' cosine similarities in percent. For
            rule-RAVEN it holds Table 6 instead.
    """

    name: str
    world: str
    channel: str
    changes: Mapping[str, Any]
    variant: str = ""
    needs: str = ""
    borrows: str = ""
    detailed: bool = False


def portable(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a config without the paths that tie it to one machine."""
    source = config["data"]["source"]
    return {
        **config,
        "data": {**config["data"], "source": source if source in ("", "sample", "tfds") else ELSEWHERE},
        "compose": {**config["compose"], "init_from": ""},
    }


def make_record(folder: RunFolder, cell: Cell) -> Record:
    """Returns a run's results, with what the figures need of its first seed."""
    results = folder.results()
    seed = results["seeds"][0]
    first: dict[str, Any] = {"curves": {}, "lexicons": {}}
    for path in sorted((folder.path / "curves").glob("[a-z]*.csv")):
        rows = [row for row in folder.curves(path.stem) if row["seed"] == seed]
        first["curves"][path.stem] = {key: [row[key] for row in rows] for key in rows[0] if key != "seed"}
    if cell.detailed and cell.world == RAVEN:
        if results["regimes"]["ID"]["cbm"][0] is not None:
            first["likeliest_words"] = likeliest_words(folder.transcript("ID", seed), results["data"]["concepts"])
    elif cell.detailed:
        regime = "CtD" if "CtD" in results["regimes"] else "D"
        if regime in results["regimes"] and results["regimes"][regime]["cbm"][0] is not None:
            first["lexicons"][regime] = describe_lexicon(folder, regime, seed)
            words = folder.code_words(regime, seed)
            directions = words / np.linalg.norm(words, axis=1, keepdims=True)
            first["similarities"] = np.rint(100 * directions @ directions.T).astype(int).tolist()
    return {**results, "config": portable(results["config"]), "first_seed": first}
