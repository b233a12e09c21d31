"""Orbax checkpoints of host arrays, and starting from another run's."""

import dataclasses
import hashlib
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from ctd_jax.errors import UserError
from ctd_jax.folder import RunFolder, SameData, differences
from ctd_jax.settings import Settings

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


class Damaged(UserError):
    """A checkpoint no longer holds what was saved."""


def save(path: Path, arrays: dict[str, Any]) -> None:
    """Writes host arrays, so the checkpoint restores on any devices. It appears whole or not at all."""
    logging.getLogger("absl").addFilter(_not_raised_again)
    try:
        _checkpointer().save(path, {**arrays, "digest": _digest(arrays)})
    except (OSError, ValueError) as error:  # TensorStore reports the system's errors as ValueError.
        cause = getattr(error, "strerror", None) or str(error).split(" [")[0].rpartition(": ")[2]
        raise UserError(
            f"Cannot write the checkpoint {path} ({cause}). The earlier ones are kept: "
            "make room on the disk and run the same command."
        ) from error


def restore(path: Path) -> dict[str, Any]:
    """Raises `Damaged` only if every file of the checkpoint can be read, and they do not hold what was saved."""
    _check_access(path)
    try:
        arrays = _checkpointer().restore(path)
        digest = arrays.pop("digest")
    except MemoryError:
        raise
    except Exception as error:
        _check_access(path, read=True)
        raise Damaged(f"The checkpoint {path} is damaged ({type(error).__name__}).") from error
    if not np.array_equal(digest, _digest(arrays)):
        raise Damaged(f"The checkpoint {path} is damaged: its numbers are not the ones that were saved.")
    return arrays


def _check_access(path: Path, read: bool = False) -> None:
    """Orbax reports a file that the system refuses as it does one that is broken."""
    try:
        if path.is_dir():
            for entry in path.iterdir():
                _check_access(entry, read)
        else:
            with path.open("rb") as file:
                file.read(-1 if read else 0)
    except OSError as error:
        raise UserError(
            f"{path} cannot be read ({error.strerror}). Nothing was changed: mend that and try again."
        ) from error


def check_shapes(path: Path, variables: Any, shapes: Any) -> None:
    """Makes sure that a checkpoint's variables have `shapes` behind the seed axis."""
    stored, wanted = _shapes(variables, skip=1), _shapes(shapes, skip=0)
    for name in sorted(stored.keys() | wanted.keys()):
        if stored.get(name) != wanted.get(name):
            raise UserError(
                f"The checkpoint {path} has another shape: {name} is {stored.get(name, 'absent')} there and "
                f"{wanted.get(name, 'absent')} here. Use the game, agents and channel settings it was trained with."
            )


def borrow(settings: Settings, same_data: SameData, shapes: Any) -> dict[str, Any]:
    """Returns this run's seeds from the DECOMPOSE checkpoint of the run that `compose.init_from` names."""
    path = Path(settings.compose.init_from)
    source = RunFolder(path.parent.parent if path.parts[-2:] == ("checkpoints", "decompose") else path)
    if not source.checkpoint("decompose").is_dir():
        raise UserError(f"compose.init_from is {path}, which holds no DECOMPOSE checkpoint; give a run's folder.")
    description = source.description()
    config = description["config"]
    selected = restore(source.checkpoint("decompose"))
    check_shapes(source.checkpoint("decompose"), selected["variables"], shapes)
    if changes := differences(config, dataclasses.asdict(settings), only=_MUST_MATCH):
        raise UserError(f"The checkpoint in {path} does not fit this run: {changes}. Use the same settings.")
    if not same_data(description["data"]):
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


def _not_raised_again(record: logging.LogRecord) -> bool:
    """Orbax's threads log a traceback of each error that `save` then reports."""
    return "_SignalingThread.run() raised" not in record.getMessage()


def _checkpointer() -> ocp.Checkpointer:
    """Returns one that waits for no other process, since only the first reads and writes."""
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)


def _digest(arrays: dict[str, Any]) -> np.ndarray:
    """Orbax does not notice a changed byte within an array."""
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(arrays):
        digest.update(np.ascontiguousarray(leaf).data)
    return np.frombuffer(digest.digest(), np.uint8)


def _shapes(tree: Any, skip: int) -> dict[str, tuple[int, ...]]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf.shape[skip:]
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
