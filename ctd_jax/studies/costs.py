"""Estimates how long a cell takes on two CPU cores, from the times that benchmarks/costs.py writes to costs.csv."""

import csv
import functools
import importlib.resources
from collections.abc import Mapping
from typing import Any

from ctd_jax.config import to_settings
from ctd_jax.settings import flatten
from ctd_jax.studies.cells import Cell
from ctd_jax.systems import system_of
from ctd_jax.systems.unread import LSTM_CHANNELS


@functools.cache
def _measured() -> list[dict[str, str]]:
    return list(csv.DictReader((importlib.resources.files(__package__) / "costs.csv").read_text("utf-8").splitlines()))


def family_of(channel: str) -> str:
    """The channels of a family take about as long as each other."""
    return "network" if channel in LSTM_CHANNELS else "plain"


def estimate(cell: Cell, config: Mapping[str, Any], borrows: bool = False) -> float:
    """Returns seconds. A variant that was not measured counts as its world's fast recipe.

    A row that was measured with a `change`, such as raven.values=30, serves the configs that have it. Other changes to
    batches or sizes are not allowed for.
    """
    settings = to_settings(config)
    rows = {row["rounds"]: row for row in _rows_for(cell, config)}
    stages = system_of(cell.world).curriculum(settings)[int(borrows) :]
    training = sum(stage.steps * float(rows[stage.rounds]["milliseconds"]) for stage in stages) / 1000
    return settings.num_seeds * training + max(float(row["start_seconds"]) for row in rows.values())


def _rows_for(cell: Cell, config: Mapping[str, Any]) -> list[dict[str, str]]:
    for name in (f"{cell.world}:{cell.variant}", f"{cell.world}:"):
        rows = [row for row in _measured() if (row["config"], row["family"]) == (name, family_of(cell.channel))]
        if rows:
            break
    held = {f"{key}={value}" for key, value in flatten(config).items()}
    return [row for row in rows if row["change"] in held] or [row for row in rows if not row["change"]]


def in_words(seconds: float) -> str:
    """Rounds an estimate.

    >>> in_words(20), in_words(250), in_words(5400), in_words(90_000)
    ('about 1 min', 'about 4 min', 'about 1.5 h', 'about 25 h')
    """
    if seconds < 3570:
        return f"about {max(1, round(seconds / 60))} min"
    return f"about {seconds / 3600:,.{int(seconds < 36_000)}f} h"
