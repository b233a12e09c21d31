"""Several processes on one run. Each trains its share of the seeds, and the first alone touches the run folder.

With one process, every function here is a plain call.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils

from ctd_jax.errors import UserError
from ctd_jax.files import accessible

T = TypeVar("T")


def leads() -> bool:
    return jax.process_index() == 0


def from_all(tree: Any) -> list[Any]:
    """Returns every process's `tree` of dicts, lists, arrays and plain values, in the order of the processes."""
    if jax.process_count() == 1:
        return [tree]
    encoded = np.frombuffer(serialization.msgpack_serialize(tree), np.uint8)
    sizes = multihost_utils.process_allgather(np.array(len(encoded)))
    room = 1 << int(sizes.max()).bit_length()  # Each length of buffer is compiled, so lengths are kept few.
    buffers = multihost_utils.process_allgather(np.pad(encoded, (0, room - len(encoded))))
    return [serialization.msgpack_restore(row[:size].tobytes()) for row, size in zip(buffers, sizes, strict=True)]


def from_leader(function: Callable[[], T]) -> T:
    """Calls `function` in the first process, and returns its result or raises its `UserError` in all."""
    if jax.process_count() == 1:
        return function()
    try:
        with accessible():
            outcome = {"result": function() if leads() else None}
    except UserError as error:
        outcome = {"error": str(error)}  # type: ignore[dict-item]
    shared = from_all(outcome)[0]
    if "error" in shared:
        raise UserError(shared["error"])
    return shared["result"]
