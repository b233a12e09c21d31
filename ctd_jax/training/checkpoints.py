"""Orbax checkpoints of each seed's selected state, and starting from another run's."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from ctd_jax.errors import UserError
from ctd_jax.folder import RunFolder, differences
from ctd_jax.settings import Settings
from ctd_jax.training.loop import Selected

# The keys that give a checkpoint its meaning, though they may leave its shapes alone.
_MUST_MATCH = (
    "world",
    "data.seed",
    "data.strict_holdout",
    "agents.encoder",
    "agents.layers",
    "agents.similarity",
    "channel.kind",
    "channel.distance",
)


def save(path: Path, selected: Selected) -> None:
    """Writes host arrays, so the checkpoint restores on any devices. It appears whole or not at all."""
    ocp.PyTreeCheckpointer().save(path, selected._asdict())


def restore(path: Path, shapes: Any) -> Selected:
    """Reads a checkpoint whose variables must have `shapes` behind the seed axis."""
    try:
        selected = Selected(**ocp.PyTreeCheckpointer().restore(path))
    except Exception as error:
        raise UserError(f"The checkpoint {path} is damaged ({type(error).__name__}); train it again.") from error
    stored, wanted = _shapes(selected.variables, skip=1), _shapes(shapes, skip=0)
    for name in sorted(stored.keys() | wanted.keys()):
        if stored.get(name) != wanted.get(name):
            raise UserError(
                f"The checkpoint {path} has another shape: {name} is {stored.get(name, 'absent')} there and "
                f"{wanted.get(name, 'absent')} here. Use the game, agents and channel settings it was trained with."
            )
    return selected


def borrow(settings: Settings, fingerprint: str, shapes: Any) -> Selected:
    """Returns this run's seeds from the DECOMPOSE checkpoint of the run that `compose.init_from` names."""
    path = Path(settings.compose.init_from)
    source = RunFolder(path.parent.parent if path.parts[-2:] == ("checkpoints", "decompose") else path)
    if not source.checkpoint("decompose").is_dir():
        raise UserError(f"compose.init_from is {path}, which holds no DECOMPOSE checkpoint; give a run's folder.")
    description = source.description()
    config = description["config"]
    selected = restore(source.checkpoint("decompose"), shapes)
    if changes := differences(config, dataclasses.asdict(settings), only=_MUST_MATCH):
        raise UserError(f"The checkpoint in {path} does not fit this run: {changes}. Use the same settings.")
    if description["data"]["fingerprint"] != fingerprint:
        raise UserError(
            f"The checkpoint in {path} was trained on other data ({description['data']['source']}) and may have seen "
            "this run's test images; use the same data settings."
        )
    rows = np.array(settings.seeds) - config["first_seed"]
    if rows.min() < 0 or rows.max() >= config["num_seeds"]:
        last = config["first_seed"] + config["num_seeds"] - 1
        raise UserError(
            f"The checkpoint in {path} holds seeds {config['first_seed']} to {last}; "
            "set first_seed and num_seeds within those."
        )
    return jax.tree.map(lambda leaf: leaf[rows], selected)


def _shapes(tree: Any, skip: int) -> dict[str, tuple[int, ...]]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf.shape[skip:]
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
