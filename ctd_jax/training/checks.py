"""Finds the mistakes in what a user hands to `fit`, before any training."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from ctd_jax.channels import Channel, Turn
from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Interaction
from ctd_jax.settings.schema import LANGUAGE_KEYS

if TYPE_CHECKING:
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage

COLUMNS = ("phrase", "message", "correct", "speakers", "choice", "regime", "seed", "diverged")
SCORES = ("acc", "task_loss", "channel_loss", "message_length", *LANGUAGE_KEYS)


def check_setup(agents: "Modules", data: Mapping[str, PyTree], stages: Sequence["Stage"]) -> None:
    """Refuses a channel's option that it does not read. Warns of an unused set, and of an agent frozen untrained."""
    warn = logging.getLogger(__name__).warning
    for modules in (agents, *(stage.agents for stage in stages)):
        for module in modules.values() if isinstance(modules, Mapping) else ():
            if isinstance(module, Channel):
                module.check_options()
    used = [name for stage in stages for name in (stage.rounds, stage.validation, *stage.regimes.values())]
    for name in data if isinstance(data, Mapping) else ():
        if name not in used:
            warn("warning: no stage uses the set %s. To score it, give a stage regimes={'NAME': '%s'}.", name, name)
    for stage in stages[1:]:
        if stage.freeze and not stage.start:
            warn("warning: the stage %s has no start, so it freezes a random %s.", stage.name, stage.freeze[0])


def set_of(data: Mapping[str, PyTree], name: str) -> PyTree:
    """Returns one of the sets of `data`, which must be there and be made of arrays."""
    if not isinstance(data, Mapping) or name not in data:
        raise UserError(f'The data have no set {name!r}; give a dict such as {{"train": x, "validation": y}}.')
    check_arrays(f"The set {name}", data[name])
    return data[name]


def check_arrays(subject: str, arrays: PyTree) -> None:
    """Refuses what JAX cannot take, and whole numbers that it would change in silence."""
    for part in jax.tree.leaves(arrays, is_leaf=lambda part: isinstance(part, list)):
        is_numbers = isinstance(part, list) and not hasattr(next(iter(part), None), "dtype")
        if is_numbers or hasattr(part, "iloc") or getattr(part, "dtype", np.dtype(float)).kind in "OUSM":
            raise UserError(f"{subject} must be an array of numbers, or a tuple or a dict of such arrays.")
    for part in jax.tree.leaves(arrays):
        if isinstance(part, np.ndarray) and part.dtype.kind in "iu" and part.itemsize == 8 and part.size:
            limits = np.iinfo(jax.dtypes.canonicalize_dtype(part.dtype))
            if part.min() < limits.min or part.max() > limits.max:
                raise UserError(f"{subject} has whole numbers beyond JAX's {limits.bits} bits; number them from 0.")
    if not any(np.size(part) for part in jax.tree.leaves(arrays)):
        raise UserError(f"{subject} is empty.")


def check_interaction(game: str, interaction: Interaction, sent: Sequence[Turn]) -> None:
    """Refuses a record that could not be scored, or that leaves out one of the turns that were `sent`."""
    for channel in {turn.channel for turn in sent}:
        calls, listed = (sum(turn.channel == channel for turn in turns) for turns in (sent, interaction.turns))
        if calls > listed:
            raise UserError(
                f"{game}.play lists {listed} of the {calls} turns on the channel {channel}; list each in its "
                "Interaction. For a message that is no turn, call the channel's `send` and `read`."
            )
    rounds = len(interaction.task_loss)
    fields = [
        ("correct", interaction.correct, (1,), jnp.bool_, "[rounds] booleans, and put a share among the values"),
        ("scores", interaction.scores, (2,), jnp.number, "[rounds, candidates] numbers"),
        ("phrases", interaction.phrases, (1, 2), jnp.integer, "[rounds, attributes] whole numbers"),
        *((f"the value {name}", x, (1,), jnp.generic, "[rounds] numbers") for name, x in interaction.values.items()),
    ]
    for name, array, axes, kind, wanted in fields:
        if array is None:
            continue
        shape, dtype = jnp.shape(array), jnp.result_type(array)
        if len(shape) not in axes or shape[0] != rounds or not jnp.issubdtype(dtype, kind):
            raise UserError(f"{game}.play gave {name} as {dtype} of shape {shape} for {rounds} rounds; give {wanted}.")
    for name, array in interaction.columns.items():
        if jnp.shape(array)[:1] != (rounds,):
            raise UserError(f"{game}.play gave the column {name} of shape {jnp.shape(array)} for {rounds} rounds.")
    for name in (*interaction.values, *interaction.columns):
        if name in (*COLUMNS, *SCORES) or re.fullmatch(r"(\w+_)?turn_\d+", name):
            raise UserError(f"A game's value is named {name}, as a score or a column of the transcript is; rename it.")
