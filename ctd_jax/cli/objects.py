"""The objects that a command is given: pictures, folders of them, arrays, concepts, or a table of measurements."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ctd_jax
from ctd_jax.errors import UserError
from ctd_jax.files import user_path


class Objects(NamedTuple):
    """The objects on a command line.

    Attributes:
        objects: each one as loaded agents take it: a path, a text or a row of measurements.
        names: each one's name, as it was typed.
        within: each one's name within its folder or table, if only one was given. Otherwise the same as `names`.
    """

    objects: list[ArrayLike | Path]
    names: list[str]
    within: list[str]


def gather(arguments: Sequence[str], run: "ctd_jax.TrainedRun") -> Objects:
    """Expands a command's arguments into objects: a folder into its pictures, and a table into its rows.

    Args:
        arguments: paths, or concepts between commas.
        run: the run whose agents will see them.

    Returns:
        The objects and their names.
    """
    from ctd_jax.data.readers.dataset import open_table, read_measurements
    from ctd_jax.data.table import Selection

    data, found = run.results["data"], Objects([], [], [])
    for argument in arguments:
        path = user_path(argument)
        if data["input_kind"] in ("pictures", "photographs") and path.is_dir():
            within = _pictures_in(argument)
            objects: Sequence[ArrayLike | Path] | np.ndarray = [path / name for name in within]
            names = list(map(str, objects))
        elif "features" in data and path.suffix != ".npy":
            measured = data["features"]["names"]
            *_, table = open_table(argument, Selection(only=measured, named=measured))
            objects, within = read_measurements(table, measured, run.settings.data.missing), list(map(str, table.lines))
            names = [f"{argument}:{line}" for line in within]
        else:
            objects = names = within = [argument]
        found.objects.extend(objects)
        found.names.extend(names)
        found.within.extend(within if len(arguments) == 1 else names)
    return found


def _pictures_in(folder: str) -> list[str]:
    """A picture that cannot be read is passed over, so that one broken file does not cost the rest their labels."""
    from ctd_jax.data.readers.folders import CONVERT, list_folder
    from ctd_jax.data.readers.pictures import open_picture

    listing, readable = list_folder(user_path(folder)), []
    if listing.unreadable:
        logging.getLogger(__name__).warning(
            "warning: %d pictures such as %s are left out. %s", len(listing.unreadable), listing.unreadable[0], CONVERT
        )
    for name in listing.pictures:
        try:
            open_picture(user_path(folder) / name, 1)
            readable.append(name)
        except UserError as error:
            logging.getLogger(__name__).warning("warning: %s It is left out.", error)
    if not readable:
        raise UserError(f"No picture in {folder} can be read.")
    return readable
