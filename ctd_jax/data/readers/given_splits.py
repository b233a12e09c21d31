"""Reads the splits and groups that a user gave the objects."""

from collections.abc import Sequence

import numpy as np

from ctd_jax.data.readers import folders
from ctd_jax.data.readers.cells import YES, are_flags, texts_of
from ctd_jax.data.readers.split_names import NUMBERED, describe, find_split_folders, split_of, splits_of
from ctd_jax.data.spelling import folded
from ctd_jax.data.splits import SPLITS, TEST, TRAIN, SplitIds
from ctd_jax.data.table import Table
from ctd_jax.errors import UserError


def read_groups(table: Table, name: str, splits: SplitIds | None) -> np.ndarray:
    """Numbers the groups. None of them may lie in two splits."""
    texts = _required_texts(table, name, "data.group")
    forms = {text: folded(text) for text in set(texts)}
    _, firsts, groups = np.unique(list(map(forms.__getitem__, texts)), return_index=True, return_inverse=True)
    if splits is not None and (conflicts := np.flatnonzero(splits != splits[firsts[groups]])).size:
        row = int(conflicts[0])
        cause = f"its {name} is in another split at {table.place(firsts[groups[row]])}"
        raise table.error(row, f"{cause}; mend that, leave out data.group, or give data.split=none.")
    return groups


def read_splits(table: Table, name: str, paths: Sequence[str], is_chosen: bool) -> tuple[SplitIds | None, list[str]]:
    """Reads the splits from a column or from the pictures' folders.

    Args:
        table: the objects.
        name: the column of splits, or an empty text.
        paths: the pictures' paths, if their folders are yet to be searched for splits.
        is_chosen: whether `data.split` is given, so that the folders do not count.

    Returns:
        `[objects]` splits, or None if the user gave none, and a note of where they come from.
    """
    names = [] if is_chosen else _split_folders(table, paths, must_be_clear=not name)
    by_folder = np.array(list(map(splits_of(set(names)).__getitem__, names)), np.int32)
    if name:
        splits = _from_column(table, name)
        if names and (leaks := np.flatnonzero((splits == TRAIN) & (by_folder != TRAIN))).size:
            cause = f"{name} says train, but the picture is in the folder {names[leaks[0]]}"
            raise table.error(int(leaks[0]), f"{cause}; give data.split={name} if the column is right.")
        origin = "the folders" if table.path.is_dir() else f"the column {name!r}"
        names = texts_of(table, name)
    elif names:
        splits, origin = by_folder, "the folders"
    else:
        return None, []
    if TRAIN not in splits:
        raise UserError(
            f"By {origin}, the split is train in no row of {table.path}; give training some, or give data.split=none."
        )
    return splits, [] if is_chosen else [f"The splits are given by {origin}: {describe(set(names))}."]


def drop_unlabelled_splits(splits: SplitIds, is_labelled: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Drops a held-out split that has no labels, since it cannot be scored. Returns a mask of the rest, and notes."""
    kept, notes = np.full(len(splits), True), []
    for split in range(TRAIN + 1, len(SPLITS)):
        members = splits == split
        if members.any() and not is_labelled[members].any() and is_labelled[splits == TRAIN].any():
            kept &= ~members
            notes.append(
                f"The {members.sum():,} objects of the {SPLITS[split]} split have no labels, so they are left out, "
                "and that split is taken from training."
            )
    return kept, notes


def _split_folders(table: Table, paths: Sequence[str], must_be_clear: bool) -> list[str]:
    """Returns the name of each picture's split folder, or nothing."""
    above = [folders.folders_of(path.replace("\\", "/")) for path in paths]
    try:
        places = find_split_folders(table.path, set(above), are_labels=False)
    except UserError:
        if must_be_clear:
            raise
        return []
    return [places[path].name for path in above] if places else []


def _from_column(table: Table, name: str) -> SplitIds:
    texts = _required_texts(table, name, "data.split")
    distinct = set(texts)
    if (named := split_of(name)) is not None and are_flags(distinct):  # As in is_valid.
        opposite = TEST if named == TRAIN else TRAIN
        splits = {text: named if folded(text) in YES else opposite for text in distinct}
    else:
        splits = splits_of(distinct) | {text: NUMBERED[folded(text)] for text in distinct if folded(text) in NUMBERED}
    if odd := distinct - splits.keys():
        row = min(map(texts.index, odd))
        raise table.error(
            row,
            f"{name} is {texts[row]!r}, but data.split needs train, validation or test. Mend the cell, or give "
            "data.split=none to split the objects anew.",
        )
    return np.array(list(map(splits.__getitem__, texts)), np.int32)


def _required_texts(table: Table, name: str, key: str) -> list[str]:
    if "" in (texts := texts_of(table, name)):
        raise table.error(texts.index(""), f"{name} is empty, but {key} needs it in every row; fill it in.")
    return texts
