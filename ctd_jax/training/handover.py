"""What a stage starts from: new weights, an earlier stage's, or those of another run."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.runs import checkpoints
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.code import check_code
from ctd_jax.runs.folder import RunFolder, differences
from ctd_jax.runs.store import read_selected
from ctd_jax.runs.upgrade import has_earlier_splits
from ctd_jax.settings import Settings
from ctd_jax.training.loop import Plan
from ctd_jax.training.state import sizes_of, take


def inherited(plan: Plan, before: PyTree) -> dict[tuple[str, ...], PyTree]:
    """Returns those of an earlier stage's Flax variables that a stage has too, and does not reset."""
    wanted, owner_of = flatten_dict(plan.trainer.variable_shapes), plan.trainer.learner.game.owner_of

    def is_reset(path: tuple[str, ...]) -> bool:
        return (owner := owner_of(path)) in plan.stage.reset or f"{owner}/{path[0]}" in plan.stage.reset

    return {path: leaf for path, leaf in flatten_dict(before).items() if path in wanted and not is_reset(path[1:])}


def has_new_weights(plan: Plan, before: PyTree) -> bool:
    return len(inherited(plan, before)) < len(flatten_dict(plan.trainer.variable_shapes))


def starting_variables(plan: Plan, before: PyTree) -> PyTree:
    """Returns every seed's Flax variables at the start of a stage. What it does not inherit is new."""
    variables = inherited(plan, before)
    if has_new_weights(plan, before):
        variables = flatten_dict(plan.trainer.initial_variables(plan.stage.weight_stream)) | variables
    variables = {"params": {}, "stats": {}} | unflatten_dict(variables)
    if difference := checkpoints.shape_difference(take(variables, 0), plan.trainer.variable_shapes):
        raise UserError(
            f"The stage {plan.stage.name} cannot start from {plan.stage.start}: {difference}. Reset that part."
        )
    return variables


def borrow(plan: Plan, settings: Settings, same_data: Callable[[Any], bool], keys: Sequence[str]) -> dict[str, Any]:
    """Returns this run's seeds from the checkpoint of `plan`'s stage in the run that `compose.init_from` names.

    `keys` are those that decide what the agents compute, though they may leave every shape alone.
    """
    path, stage = Path(settings.compose.init_from), plan.stage.name
    source = RunFolder.lending(settings.compose.init_from, stage)
    if not source.checkpoint(stage).is_dir():
        raise UserError(f"compose.init_from is {path}, which holds no {stage.upper()} checkpoint; give a run's folder.")
    description = source.description()
    config = description["config"]
    selected = read_selected(source.checkpoint(stage), plan.trainer.learner.game)
    if shape := checkpoints.shape_difference(take(selected.variables, 0), plan.trainer.variable_shapes):
        changes = differences(config, settings.to_dict(), only=(*keys, "game.", "agents.", "channel.", "raven."))
        raise UserError(
            f"The checkpoint in {path} has another shape: {shape}. Use the settings that it was trained with"
            + (f": {changes}." if changes else ".")
        )
    if changes := differences(config, settings.to_dict(), only=tuple(keys)):
        raise UserError(f"The checkpoint in {path} does not fit this run: {changes}. Give those keys its values.")
    if (held := sizes_of(selected.owners)) != (wanted := plan.trainer.population_of(plan.stage).sizes):
        raise UserError(
            f"The checkpoint in {path} has population.senders={held[0]} and population.receivers={held[1]}, and this "
            f"run has {wanted[0]} and {wanted[1]}. Use the same numbers."
        )
    if not same_data(description["data"]):
        if has_earlier_splits(description):
            raise other_data(source)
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
    check_code(source.path, description, settings.training.allow_changed_code)
    return take(selected.to_arrays(), rows)
