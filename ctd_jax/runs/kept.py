"""A folder's own config wins over defaults that have changed since its run began. Imports no JAX."""

import logging
from collections.abc import Collection, Mapping

from ctd_jax.config.shipped import nearest_recipe
from ctd_jax.runs.claims import check_config
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.upgrade import retuned_keys
from ctd_jax.settings import Json, Settings, flatten
from ctd_jax.settings.keys import LOCATIONS, known_keys


def kept_values(
    folder: RunFolder, settings: Settings, overridden: Collection[str], flag: str = "--workdir"
) -> dict[str, Json]:
    """Returns the folder's values of the keys on which it wins over `settings`.

    It wins on a key that the user left to the shipped recipe, if recipes have changed that key since the run began. So
    a folder that began under today's recipes must match exactly.

    Args:
        folder: a run's folder, which may be new.
        settings: what the user asks for.
        overridden: the keys that the user gave as flags or overrides.
        flag: the flag that named the folder.

    Raises:
        UserError: if the folder differs in any other key, apart from where the data are.
    """
    if not folder.begun:
        return {}
    description, asked = folder.description(), flatten(settings.to_dict())
    stored, retuned = known_keys() | flatten(description["config"]), retuned_keys(description)
    recipe = nearest_recipe(settings)
    left_to_recipe = [key for key in asked if key not in overridden and asked[key] == recipe.get(key)]
    kept = {key: stored[key] for key in left_to_recipe if key.startswith(retuned) and stored[key] != asked[key]}
    check_config(folder, asked, but=(*kept, *LOCATIONS), flag=flag)
    return kept


def warn_of_kept(kept: Mapping[str, Json], holder: str) -> None:
    """Says in one line which values are kept, if any are.

    Args:
        kept: what `kept_values` returned.
        holder: names the run or runs that keep them.
    """
    if kept:
        logging.getLogger(__name__).warning(
            "warning: %s began under an earlier version, and keeps its own %s. Give a new folder for today's defaults.",
            holder,
            ", ".join(f"{key}={value}" for key, value in kept.items()),
        )
