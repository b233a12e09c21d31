"""Orbax checkpoints of host arrays."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from ctd_jax.errors import UserError
from ctd_jax.runs.upgrade import FORMAT_VERSION, Deal, upgrade_arrays
from ctd_jax.training.state import AgentStates, shape_difference, take


class Damaged(UserError):
    """A checkpoint no longer holds what was saved."""


def save(path: Path, arrays: dict[str, Any]) -> None:
    """Writes host arrays, so the checkpoint restores on any devices. It appears whole or not at all."""
    logging.getLogger("absl").addFilter(_not_raised_again)
    arrays = {**arrays, "format_version": np.array([FORMAT_VERSION])}
    try:
        _checkpointer().save(path, {**arrays, "digest": _digest(arrays)})
    except (OSError, ValueError) as error:  # TensorStore reports the system's errors as ValueError.
        cause = getattr(error, "strerror", None) or str(error).split(" [")[0].rpartition(": ")[2]
        raise UserError(
            f"Cannot write the checkpoint {path} ({cause}). The earlier ones are kept: "
            "make room on the disk and run the same command."
        ) from error


def restore(path: Path, deal: Deal | None = None) -> dict[str, Any]:
    """Returns the arrays as they were stored or, with `deal`, in today's format.

    Raises `Damaged` only if every file of the checkpoint can be read, and they do not hold what was saved.
    """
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
    if (version := int(arrays.pop("format_version", [1])[0])) > FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, newer than {FORMAT_VERSION}; upgrade ctd-jax.")
    return upgrade_arrays(arrays, version, deal) if deal else arrays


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


def check_shapes(path: Path, pair: AgentStates, shapes: AgentStates) -> None:
    """Makes sure that a checkpoint's agents have `shapes` behind the seed axis."""
    if difference := shape_difference(take(pair, 0), shapes):
        raise UserError(
            f"The checkpoint {path} has another shape: {difference}. "
            "Use the game, agents and channel settings it was trained with."
        )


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
