"""Estimates how long a cell takes on two CPU cores, from the times that benchmarks/costs.py writes to costs.csv."""

import csv
import functools
import importlib.resources
from collections.abc import Mapping
from typing import Any

from ctd_jax.config import to_settings
from ctd_jax.studies.cells import Cell
from ctd_jax.systems import system_of
from ctd_jax.systems.unread import LSTM_CHANNELS


@functools.cache
def _measured() -> dict[tuple[str, str], dict[str, dict[str, str]]]:
    """Returns the rows of each config and family of channels, by their kind of rounds."""
    rows: dict[tuple[str, str], dict[str, dict[str, str]]] = {}
    for row in csv.DictReader((importlib.resources.files(__package__) / "costs.csv").read_text("utf-8").splitlines()):
        rows.setdefault((row["config"], row["family"]), {})[row["rounds"]] = row
    return rows


def family_of(channel: str) -> str:
    """The channels of a family take about as long as each other."""
    return "network" if channel in LSTM_CHANNELS else "plain"


def estimate(cell: Cell, config: Mapping[str, Any], borrows: bool = False) -> float:
    """Returns seconds. A variant that was not measured counts as its world's fast recipe.

    Only seeds and steps are read from `config`, and not its batches or message length.
    """
    settings, family = to_settings(config), family_of(cell.channel)
    rows = _measured().get((f"{cell.world}:{cell.variant}", family)) or _measured()[f"{cell.world}:", family]
    stages = system_of(cell.world).curriculum(settings)[int(borrows) :]
    training = sum(stage.steps * float(rows[stage.rounds]["milliseconds"]) for stage in stages) / 1000
    return settings.num_seeds * training + max(float(row["start_seconds"]) for row in rows.values())


def in_words(seconds: float) -> str:
    """Rounds an estimate.

    >>> in_words(20), in_words(250), in_words(5400), in_words(90_000)
    ('about 1 min', 'about 4 min', 'about 1.5 h', 'about 25 h')
    """
    if seconds < 3570:
        return f"about {max(1, round(seconds / 60))} min"
    return f"about {seconds / 3600:,.{int(seconds < 36_000)}f} h"
