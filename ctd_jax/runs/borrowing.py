"""Takes a stage's checkpoint from the run that `compose.init_from` names."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.code import check_code
from ctd_jax.runs.folder import RunFolder, differences
from ctd_jax.runs.store import read_selected
from ctd_jax.runs.upgrade import has_earlier_splits
from ctd_jax.settings import Json, Settings
from ctd_jax.training.plan import Plan
from ctd_jax.training.state import shape_difference, sizes_of, take


def borrow(
    plan: Plan, settings: Settings, same_data: Callable[[Mapping[str, Json]], bool], keys: Sequence[str]
) -> dict[str, PyTree]:
    """Returns this run's seeds from the checkpoint of `plan`'s stage in the run that `compose.init_from` names.

    `keys` are those that decide what the agents compute, though they may leave every shape alone.
    """
    path, stage = Path(settings.compose.init_from), plan.stage.name
    source = RunFolder.lending(settings.compose.init_from, stage)
    if not source.checkpoint(stage).is_dir():
        raise UserError(f"compose.init_from is {path}, which holds no {stage.upper()} checkpoint; give a run's folder.")
    description = source.description()
    config = description["config"]
    if has_earlier_splits(description) and not same_data(description["data"]):  # No change of keys would mend that.
        raise other_data(source)
    selected = read_selected(source.checkpoint(stage), plan.trainer.agents)
    if shape := shape_difference(take(selected.pair(), 0), plan.trainer.shapes):
        changes = differences(
            config, settings.to_dict(), only=(*keys, "game.", "agents.", "channel.", f"{settings.world}.")
        )
        raise UserError(
            f"The checkpoint in {path} has another shape: {shape}. Use the settings that it was trained with"
            + (f": {changes}." if changes else ".")
        )
    if changes := differences(config, settings.to_dict(), only=tuple(keys)):
        raise UserError(f"The checkpoint in {path} does not fit this run: {changes}. Give those keys its values.")
    if (held := sizes_of(selected.agents)) != (wanted := plan.stage.members.sizes):
        raise UserError(
            f"The checkpoint in {path} has population.senders={held[0]} and population.receivers={held[1]}, and this "
            f"run has {wanted[0]} and {wanted[1]}. Use the same numbers."
        )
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
    check_code(source.path, description, settings.training.allow_changed_code)
    return take(selected.to_arrays(), rows)
