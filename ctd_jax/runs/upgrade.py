"""Reads what earlier releases stored as if it were of today's format. Nothing on disk is rewritten. Imports no JAX.

A stored file has two numbers. Its `format_version` says how it is laid out, and its `revision` rises whenever a shipped
recipe or the way that data are split changes.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ctd_jax.settings import Json, listed

FORMAT_VERSION = 2
REVISION = 7
# The columns that all curves have. A snapshot of format 1 holds just these, in this order.
CURVES = ("train_task_loss", "train_channel_loss", "validation_task_loss", "validation_channel_loss", "validation_acc")
RESTARTS = "restarts"  # A further column, in a stage that starts a failed seed again.

# The keys, or their beginnings, to which some recipe gave another value up to and including each revision.
_RETUNED = {
    4: (
        *("raven.", "evaluation.reuse", "data.jitter", "decompose.validations", "training.weight_decay"),
        *("agents.self_check", "agents.logit_scale", "agents.lstm_logit_scale", "compose.temperature_factor"),
        *("channel.beta2", "channel.embedding", "channel.baseline_decay"),
    ),
    5: ("scratch.", "decompose.temperature_factor", "training.continuous_share"),
    6: (
        *("data.mirror_distractors", "data.split_mirrors", "training.select_by", "raven.restarts"),
        *("channel.network", "channel.hidden", "channel.entropy_bonus", "channel.diversity_bonus"),
        *("decompose.steps", "decompose.learning_rate"),
        *("compose.steps", "compose.learning_rate", "compose.validations"),
    ),
}
_SCORED_IN_FORMAT_1 = {
    "D": ("decompose", "single"),
    "CtD-ZS": ("decompose", "composite"),
    "CtD": ("compose", "composite"),
    "C/D": ("scratch", "composite"),
}

Arrays = dict[str, Any]
Deal = Callable[[Arrays], Arrays]  # From a game's variables to the `params` and `stats` of each owner.


def upgrade(stored: Mapping[str, Json]) -> dict[str, Json]:
    """Returns a copy of a stored file's content with the keys and meanings of today's.

    Args:
        stored: the content of a config.json, a results.json or a study's record, of any release.
    """
    stored = copy.deepcopy(dict(stored))
    config, revision = stored["config"], stored.setdefault("revision", 1)
    if revision < 3 and config["world"] != "coco":  # Every config named a backbone, which only COCO read.
        config["data"]["backbone"] = ""
    if revision < 7 and config["game"]["kind"] == "diff" and config["training"]["select_by"] == "accuracy":
        config["training"]["select_by"] = "ranking"
    if "stages" not in stored:
        stored["stages"] = _stages_of_format_1(stored)
    if "selected_step" in stored and "untrained" not in stored:
        stored["untrained"] = _untrained_seeds(stored)
    if "first_seed" in stored:  # A record. One without a recipe counts as made with no flags.
        stored.setdefault("recipe", {"quick": False, "changes": {}})
    for part in stored.get("code", {}).values():
        if ":" in part["digest"]:  # A digest of bytecode cannot be compared with one of source.
            part["digest"] = ""
    return stored


def retuned_keys(description: Mapping[str, Json]) -> tuple[str, ...]:
    """Returns the keys, or their beginnings, whose defaults may have changed since a run began.

    Args:
        description: the run's config.json.
    """
    return tuple(key for revision, keys in _RETUNED.items() if description["revision"] <= revision for key in keys)


def has_earlier_splits(description: Mapping[str, Json]) -> bool:
    """Tells whether a run began when data were read and split differently, which would explain another fingerprint.

    Args:
        description: the run's config.json.
    """
    return description["revision"] < 7 and not description.get("started_again")


def _stages_of_format_1(stored: Mapping[str, Json]) -> list[dict[str, Json]]:
    """Returns all three stages that format 1 had, whether or not the run trained them."""
    regimes = stored.get("regimes") or listed(stored["config"]["regimes"])
    scored = {regime: _SCORED_IN_FORMAT_1.get(regime, ("compose", regime)) for regime in regimes}
    return [
        {"name": name, "start": "decompose" if name == "compose" else None, "reset": []}
        | {"regimes": {regime: rounds for regime, (stage, rounds) in scored.items() if stage == name}}
        for name in ("decompose", "compose", "scratch")
    ]


def _untrained_seeds(results: Mapping[str, Json]) -> dict[str, list[int]]:
    """Returns the seeds that kept step 0 in each scored stage. CtD is left out, since it starts from trained agents."""
    return {
        stage["name"]: [
            seed
            for seed, step in zip(results["seeds"], results["selected_step"][regime], strict=True)
            if step == 0 and seed not in results["diverged"][regime]
        ]
        for stage in results["stages"]
        for regime in stage["regimes"]
        if regime != "CtD"
    }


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
