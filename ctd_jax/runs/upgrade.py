"""Reads what earlier releases stored as if it were of today's format. Nothing on disk is rewritten. Imports no JAX.

A stored file has two numbers. Its `format_version` says how it is laid out, and its `revision` rises whenever a shipped
recipe or the way that data are split changes.
"""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ctd_jax.settings import Json, listed
from ctd_jax.training.curves import CURVES

FORMAT_VERSION = 3
REVISION = 9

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
# The same for the config `custom` alone, which had the paper's game up to and including revision 7.
_RETUNED_IN_CUSTOM = (
    *("game.kind", "channel.kind", "agents.encoder", "agents.latent", "agents.centre", "training.schedule"),
    *("decompose.", "compose.validations", "compose.freeze", "evaluation.validation_rounds"),
)
# And for the configs that had Adam up to and including revision 8.
_RETUNED_FOR_MUON = (
    *("training.optimiser", "training.continuous_share", "data.shift", "channel.beta2", "scratch."),
    "evaluation.validation_rounds",
    *("agents.layers", "agents.latent", "agents.logit_scale", "agents.lstm_logit_scale"),
    *(
        f"{stage}.{key}"
        for stage in ("decompose", "compose")
        for key in ("steps", "learning_rate", "rounds", "sender_pool", "receiver_pool", "validations")
    ),
)
_RETUNED_IN: dict[str, dict[int, tuple[str, ...]]] = {"custom": {7: _RETUNED_IN_CUSTOM}}
_RETUNED_IN |= {world: {8: _RETUNED_FOR_MUON} for world in ("thing", "mnist", "shape", "raven")}
_SCORED_IN_FORMAT_1 = {
    "D": ("decompose", "single"),
    "CtD-ZS": ("decompose", "composite"),
    "CtD": ("compose", "composite"),
    "C/D": ("scratch", "composite"),
}

Arrays = dict[str, Any]
Deal = Callable[[Arrays], Arrays]  # From a game's variables to the `params` and `stats` of each agent.
Path = tuple[str, ...]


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
    if config["world"] != "raven":  # Every config had this section, which only that world could change.
        config.pop("raven", None)
    if "text_column" not in config["data"] and _has_attribute_text(stored):
        config["data"]["text_column"] = "none"
    config.get("discovery", {}).pop("crispness", None)  # A key of an earlier search for concepts.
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
    retuned = _RETUNED | _RETUNED_IN.get(description["config"]["world"], {})
    return tuple(key for revision, keys in retuned.items() if description["revision"] <= revision for key in keys)


def has_earlier_splits(description: Mapping[str, Json]) -> bool:
    """Tells whether a run began when data were read and split differently, which would explain another fingerprint.

    Args:
        description: the run's config.json.
    """
    return description["revision"] < 7 and not description.get("started_again")


def _has_attribute_text(stored: Mapping[str, Json]) -> bool:
    """Tells whether a column `text` was an attribute only because no column of that name was the input yet."""
    data, named = stored.get("data", {}), listed(stored["config"]["data"].get("attributes", ""))
    has_it = any(concept.startswith("text=") for concept in data.get("concepts", ()))
    return has_it and data.get("input_kind", "concepts") == "concepts" and "text" not in named


def _stages_of_format_1(stored: Mapping[str, Json]) -> list[dict[str, Json]]:
    """Returns all three stages that format 1 had, whether or not the run trained them."""
    regimes = stored.get("regimes") or listed(stored["config"]["regimes"])
    scored = {regime: _SCORED_IN_FORMAT_1.get(regime, ("compose", regime)) for regime in regimes}
    steps = {name: stored["config"][name]["steps"] for name in ("decompose", "compose")}
    steps["scratch"] = sum(steps.values())
    return [
        {"name": name, "steps": steps[name], "start": "decompose" if name == "compose" else None, "reset": []}
        | {"regimes": {regime: rounds for regime, (stage, rounds) in scored.items() if stage == name}}
        for name in steps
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
    """Returns a checkpoint or a snapshot in today's format.

    Format 1 kept all of a game's variables in one tree, with one Adam for all. Format 2 gave each agent its share of
    that tree, in which its own layers were still under its name, with those that the game added beside them.
    """
    if version == FORMAT_VERSION:
        return arrays
    if "state" in arrays:
        upgraded = _snapshot_of_format_1(arrays, deal) if version == 1 else arrays
        state = upgrade_arrays(arrays["state"], 2, deal) if version == 2 else upgraded["state"]
        return upgraded | {"state": state, "best": upgrade_arrays(arrays["best"], version, deal)}
    if version == 1:
        return {"owners": _dealt(arrays["variables"], deal)} | {k: arrays[k] for k in ("step", "loss", "diverged")}
    owners = arrays["owners"]
    return arrays | {"owners": owners | {name: _agent_of_format_2(owners[name]) for name in ("sender", "receiver")}}


def _within_agent(path: Path) -> Path:
    """Returns where an agent now keeps a variable of the game's tree."""
    if path[0] in ("sender", "receiver"):
        return path[1:]
    return (
        path if path[0] in ("channel", "threshold", "decoder", "decoder_hidden", "decoder_output") else ("judge", *path)
    )


def _agent_of_format_2(stored: Arrays) -> Arrays:
    """Wherever the optimiser's numbered leaves follow the parameters, they are put in those parameters' new order."""
    agent = {name: _nested({_within_agent(p): x for p, x in _flat(stored[name])}) for name in ("params", "stats")}
    paths, shapes = [path for path, _ in _flat(stored["params"])], [leaf.shape for _, leaf in _flat(stored["params"])]
    order = sorted(range(len(paths)), key=lambda number: _within_agent(paths[number]))
    leaves, start = [leaf for _, leaf in sorted(stored.get("optimiser", {}).items(), key=lambda x: int(x[0]))], 0
    while paths and start < len(leaves):
        stretch = leaves[start : start + len(paths)]
        if follows := [leaf.shape for leaf in stretch] == shapes:
            leaves[start : start + len(paths)] = [stretch[number] for number in order]
        start += len(paths) if follows else 1
    return agent | {"optimiser": {str(number): leaf for number, leaf in enumerate(leaves)}}


def _dealt(variables: Arrays, deal: Deal) -> Arrays:
    """In format 1, what the game itself learned stood beside the agents."""

    def moved(collection: str, *path: str) -> Path:
        beside = path[0] not in ("sender", "receiver", "channel")
        return collection, *(("receiver", *_within_agent(path)) if beside else path)

    return deal(_nested({moved(*path): leaf for path, leaf in _flat(variables)}))


def _snapshot_of_format_1(arrays: Arrays, deal: Deal) -> Arrays:
    """Each agent's Adam gets the count of steps, and the moments of its own parameters."""
    state = arrays["state"]
    agents = _dealt(state["variables"], deal)
    moments = [_dealt({"params": state["moments"][key]}, deal) for key in ("mu", "nu")]
    for name, agent in agents.items():
        count = state["step"] if name == "codebook" else state["step"][:, None]
        leaves = [count, *(leaf for moment in moments for _, leaf in _flat(moment[name]["params"]))]
        agent["optimiser"] = {str(number): leaf for number, leaf in enumerate(leaves)}
    return {
        "state": {"owners": agents, "step": state["step"], "key": state["key"]},
        "curves": dict(zip(CURVES, np.moveaxis(arrays["curves"], -1, 0), strict=True)),
        "sums": dict(zip(("task_loss", "channel_loss"), arrays["loss_sums"].T, strict=True)),
    }


def _flat(tree: Arrays, path: Path = ()) -> Iterator[tuple[Path, np.ndarray]]:
    """Yields the leaves in JAX's order."""
    for name, value in sorted(tree.items()):
        yield from _flat(value, (*path, name)) if isinstance(value, dict) else [((*path, name), value)]


def _nested(leaves: Mapping[Path, np.ndarray]) -> Arrays:
    tree: Arrays = {}
    for (*branches, name), leaf in leaves.items():
        functools.reduce(lambda node, branch: node.setdefault(branch, {}), branches, tree)[name] = leaf
    return tree
