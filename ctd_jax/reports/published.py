"""The paper's figures, from published.csv (Carmeli, Meir and Belinkov, "CtD: Composition through Decomposition")."""

import csv
import functools
import importlib.resources

LABELS = ("source", "world", "channel", "regime", "setting")


@functools.cache
def _rows() -> dict[tuple[str, ...], dict[str, float]]:
    lines = (importlib.resources.files(__package__) / "published.csv").read_text("utf-8").splitlines()
    return {
        tuple(row[label] for label in LABELS): {k: float(v) for k, v in row.items() if v and k not in LABELS}
        for row in csv.DictReader(lines)
    }


def published(source: str, world: str, channel: str, regime: str, setting: str = "") -> dict[str, float]:
    """Returns one row of the paper under our result keys; it is empty if the paper has none."""
    return _rows().get((source, world, channel, regime, setting), {})


def counterpart(world: str, game: str, channel: str, regime: str) -> dict[str, float]:
    """Returns the paper's row for a run: from Table 2, which averages five seeds, or else from Table 4 or 5."""
    sources = {"mref": ("table2", "table4"), "diff": ("table5",)}.get(game, ())
    return next((row for source in sources if (row := published(source, world, channel, regime))), {})
