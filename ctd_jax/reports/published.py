"""The papers' figures, from published.csv.

They are by Carmeli, Meir and Belinkov ("CtD: Composition through Decomposition") and, for the world `raven`, by Guo et
al. ("Emergent Communication for Rules Reasoning").
"""

import csv
import functools
import importlib.resources
from collections.abc import Mapping
from typing import Any

from ctd_jax.settings import RAVEN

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


def raven_counterpart(length: int, vocabulary: int, values: int, regime: str) -> dict[str, float]:
    return published("table5", RAVEN, "reinforce", regime, f"M={length} V={vocabulary} N={values}")


def counterpart_of(results: Mapping[str, Any], regime: str) -> dict[str, float]:
    """Returns the published row for a regime of a run. A control of rule-RAVEN has none."""
    config, data = results["config"], results["data"]
    if config["world"] != RAVEN:
        return counterpart(config["world"], config["game"]["kind"], config["channel"]["kind"], regime)
    usual = config["channel"]["kind"] == "reinforce" and config["raven"]["distractors"] == "rules"
    if not (usual and config["decompose"]["steps"]) or "Expo-ood-L1" in config["regimes"]:
        return {}
    return raven_counterpart(data["message_length"], data["vocabulary"], config["raven"]["values"], regime)
