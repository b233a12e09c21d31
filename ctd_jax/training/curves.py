"""A stage's learning curves: named values for each seed at each validation."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ctd_jax.errors import UserError

# The columns that all curves have. A snapshot of format 1 holds just these, in this order.
CURVES = ("train_task_loss", "train_channel_loss", "validation_task_loss", "validation_channel_loss", "validation_acc")
RESTARTS = "restarts"  # A further column, in a stage that starts a failed seed again.
Value = TypeVar("Value")


class Curves:
    """`columns` holds `[seeds, validations]` values, and `sums` each seed's logs since the last validation."""

    def __init__(self, stops: Sequence[int], columns: Mapping[str, np.ndarray], sums: Mapping[str, np.ndarray]) -> None:
        self._stops, self.sums = stops, dict(sums)
        self.columns = {name: np.array(values) for name, values in columns.items()}

    def add(self, logs: Mapping[str, np.ndarray]) -> None:
        """Takes a burst's `[seeds, steps]` values."""
        with np.errstate(invalid="ignore"):
            self.sums = {
                name: self.sums.get(name, 0) + values.sum(axis=1, dtype=float) for name, values in logs.items()
            }

    def mark(self, step: int, validated: Mapping[str, np.ndarray]) -> None:
        """Enters a validation's values, and the means of the training steps since the one before."""
        index = self._stops.index(step)
        row = {f"train_{name}": sums / (step - self._stops[index - 1]) for name, sums in self.sums.items()}
        for name, values in (row | {f"validation_{name}": values for name, values in validated.items()}).items():
            self.columns.setdefault(name, np.full((len(values), len(self._stops)), np.nan))[:, index] = values
        self.sums = {}

    def lines(self, step: int, seeds: Sequence[int], rows: slice) -> Iterator[dict[str, Any]]:
        """Yields a line for each validation up to `step`, of each seed in `rows`."""
        names = [*CURVES, *sorted(self.columns.keys() - set(CURVES))]
        blank = np.full((len(seeds), len(self._stops)), np.nan)
        table = np.stack([self.columns.get(name, blank)[rows] for name in names], axis=-1)
        for index, stop in enumerate(stop for stop in self._stops if stop <= step):
            for seed, values in zip(seeds[rows], table[:, index], strict=True):
                texts = (f"{value:.6g}" if np.isfinite(value) else "" for value in values)
                yield {"seed": seed, "step": stop, **dict(zip(names, texts, strict=True))}


def as_columns(values: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Refuses a name that comes twice, or that would not do in a table's header."""
    columns: dict[str, Value] = {}
    for name, value in values:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_]{1,64}", name):
            raise UserError(f"A logged value is named {name!r}; use letters, digits and underscores.")
        if name in columns:
            raise UserError(f"Two logged values are named {name}; rename yours.")
        columns[name] = value
    return columns
