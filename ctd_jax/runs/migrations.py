"""Reads what earlier releases stored as if it were of today's format. Nothing on disk is rewritten. Imports no JAX.

Format 1 kept all of a game's variables in one tree, with one Adam for all, and its results did not list their stages.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ctd_jax.settings import RESNET

FORMAT_VERSION = 2
REMADE_DATA = 7  # The revision from which users' data are read and split as today, and each seed finds its concepts.
# The columns that all curves have. A snapshot of format 1 holds just these, in this order.
CURVES = ("train_task_loss", "train_channel_loss", "validation_task_loss", "validation_channel_loss", "validation_acc")
RESTARTS = "restarts"  # A further column, in a stage that starts a failed seed again.
_SCORED_IN_FORMAT_1 = {
    "D": ("decompose", "single"),
    "CtD-ZS": ("decompose", "composite"),
    "CtD": ("compose", "composite"),
    "C/D": ("scratch", "composite"),
}

Arrays = dict[str, Any]
Deal = Callable[[Arrays], Arrays]  # From a game's variables to the `params` and `stats` of each owner.


def stages_of(results: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns each stage's `name`, `start`, `reset` and `regimes`. Format 1 may list a stage that it did not train."""
    if "stages" in results:
        return results["stages"]
    scored = {regime: _SCORED_IN_FORMAT_1.get(regime, ("compose", regime)) for regime in results["regimes"]}
    return [
        {"name": name, "start": "decompose" if name == "compose" else None, "reset": []}
        | {"regimes": {regime: rounds for regime, (stage, rounds) in scored.items() if stage == name}}
        for name in ("decompose", "compose", "scratch")
    ]


def config_of(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the config of a run or a record, in today's terms.

    Until revision 3, all named a backbone and only COCO read it. Until 7, DIFF selected by its ranking accuracy.
    """
    config, revision = stored["config"], stored.get("revision", 1)
    if revision < 7 and config.get("game", {}).get("kind") == "diff" and config["training"]["select_by"] == "accuracy":
        config = config | {"training": config["training"] | {"select_by": "ranking"}}
    if revision >= 3 or config.get("world") == "coco" or "data" not in config:
        return config
    if config["world"] != "custom" and config["data"].get("backbone") != RESNET:
        return config
    return config | {"data": config["data"] | {"backbone": ""}}


def upgrade_arrays(arrays: Arrays, version: int, deal: Deal) -> Arrays:
    """Takes a checkpoint or a snapshot."""
    if version >= 2:
        return arrays
    return _snapshot(arrays, deal) if "state" in arrays else _checkpoint(arrays, deal)


def _checkpoint(arrays: Arrays, deal: Deal) -> Arrays:
    return {"owners": deal(arrays["variables"])} | {key: arrays[key] for key in ("step", "loss", "diverged")}


def _snapshot(arrays: Arrays, deal: Deal) -> Arrays:
    """Each owner's Adam gets the count of steps, and the moments of its own parameters."""
    state = arrays["state"]
    owners, moments = deal(state["variables"]), [deal({"params": state["moments"][key]}) for key in ("mu", "nu")]
    for name, owner in owners.items():
        count = state["step"] if name == "codebook" else state["step"][:, None]
        leaves = [count, *(leaf for moment in moments for leaf in _leaves(moment[name]["params"]))]
        owner["optimiser"] = {str(number): leaf for number, leaf in enumerate(leaves)}
    return {
        "state": {"owners": owners, "step": state["step"], "key": state["key"]},
        "best": _checkpoint(arrays["best"], deal),
        "curves": dict(zip(CURVES, np.moveaxis(arrays["curves"], -1, 0), strict=True)),
        "sums": dict(zip(("task_loss", "channel_loss"), arrays["loss_sums"].T, strict=True)),
    }


def _leaves(tree: Arrays) -> Iterator[np.ndarray]:
    for _, value in sorted(tree.items()):
        yield from _leaves(value) if isinstance(value, dict) else [value]
