"""The objects that a command is given: files, folders, tables, arrays, texts or concepts."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import ctd_jax
from ctd_jax.data.concepts import DataRecord
from ctd_jax.data.delimited import lines_of
from ctd_jax.data.inputs import read_array
from ctd_jax.data.media import BY_INPUT_KIND, SOUNDS, TEXTS, Medium
from ctd_jax.data.readers.collection import Pictures, in_threads
from ctd_jax.data.readers.dataset import TABLE_SUFFIXES
from ctd_jax.data.readers.folders import CONVERT, list_folder
from ctd_jax.data.readers.new_objects import Found, read_new_objects, split_array
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.readers.texts import EXCERPT, shortened
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings


class Objects(NamedTuple):
    """The objects on a command line.

    Attributes:
        objects: each one as loaded agents take it: a path, a text or an array.
        names: each one's name, as it was typed.
        within: each one's name within its folder or table, if only one was given. Otherwise it is the same as in
            `names`, except that a text is whole.
    """

    objects: list[ArrayLike | Path]
    names: list[str]
    within: list[str]


def gather(arguments: Sequence[str], run: "ctd_jax.TrainedRun") -> Objects:
    """Expands a command's arguments into objects: a folder into its files, and a table or an array into its rows.

    Args:
        arguments: paths, texts, or concepts between commas.
        run: the run whose agents will see them.

    Returns:
        The objects and their names.
    """
    data, gathered = run.results["data"], Objects([], [], [])
    for argument in arguments:
        objects, within = _expand(argument, data, run.settings.data)
        if data["input_kind"] == TEXTS.input_kind and isinstance(objects[0], str):
            names = [shortened(text, EXCERPT) for text in within]
        else:
            pairs = zip(objects, within, strict=True)
            names = [str(item) if isinstance(item, str | Path) else f"{argument}:{row}" for item, row in pairs]
            within = within if len(arguments) == 1 else names
        gathered.objects.extend(objects)
        gathered.names.extend(names)
        gathered.within.extend(within)
    return gathered


def _expand(argument: str, data: DataRecord, settings: DataSettings) -> Found:
    path, medium = user_path(argument), BY_INPUT_KIND.get(data["input_kind"])
    suffix = path.suffix.lower()
    if _is_no_path(argument, data["input_kind"]):
        return Found([argument], [argument])
    if suffix == ".npy":
        rows = split_array(array := read_array(path), data)
        if rows is not None and not len(rows):
            raise UserError(f"{argument} has the shape {array.shape}, and so holds no object.")
        return Found([argument], [argument]) if rows is None else Found(rows, list(map(str, range(len(rows)))))
    if medium == TEXTS and path.is_dir():
        raise UserError(f"{argument} is a folder; give texts, a table of them, or a .txt file with one on each line.")
    if medium == TEXTS and suffix == ".txt" and not settings.source.lower().endswith(".txt"):  # Else it is a table too.
        return _lines(path)
    if medium is None or medium == TEXTS:
        is_table = medium or "features" in data or suffix in TABLE_SUFFIXES
        return read_new_objects(path, data, settings) if is_table else Found([argument], [argument])
    if path.is_dir():
        return _readable(_files_in(path, medium), medium, argument)
    if suffix in TABLE_SUFFIXES:
        return _readable(read_new_objects(path, data, settings), medium, argument)
    return Found([argument], [argument])


def _is_no_path(argument: str, input_kind: str) -> bool:
    """Tells a text or a list of concepts from a path. One word that ends as a table's name does is a mistyped path."""
    if input_kind == "concepts":
        return not os.path.isfile(user_path(argument))
    is_mistyped = " " not in argument and argument.lower().endswith(TABLE_SUFFIXES)
    return input_kind == TEXTS.input_kind and not (os.path.exists(os.path.expanduser(argument)) or is_mistyped)


def _lines(path: Path) -> Found:
    try:
        texts = list(filter(None, map(str.strip, lines_of(path.read_bytes()))))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if not texts:
        raise UserError(f"{path} is empty; give a file with a text on each line.")
    return Found(texts, texts)


def _files_in(folder: Path, medium: Medium) -> Found:
    listing = list_folder(folder, medium)
    if lost := listing.unreadable:
        logging.getLogger(__name__).warning(
            "warning: %d %s such as %s are left out. %s", len(lost), medium.plural, lost[0], CONVERT[medium]
        )
    return Found([folder / name for name in listing.files], listing.files)


def _readable(found: Found, medium: Medium, argument: str) -> Found:
    """A file that cannot be read is passed over, so that it does not cost the rest their labels."""
    if isinstance(found.objects, np.ndarray):
        return found
    sounds, pictures = Sounds(found.objects, found.names), Pictures(found.objects, found.names)

    def fault(row: int) -> UserError | None:
        try:
            sounds.open(row) if medium == SOUNDS else pictures.open(row, 1)
        except UserError as error:
            return error
        return None

    faults = list(in_threads(fault, range(len(found.names))))
    if all(faults):
        raise UserError(f"No {medium.noun} in {argument} can be read. {faults[0]}")
    for error in filter(None, faults):
        logging.getLogger(__name__).warning("warning: %s It is left out.", error)
    rows = [row for row, error in enumerate(faults) if not error]
    return Found([found.objects[row] for row in rows], [found.names[row] for row in rows])
