"""Recognises a user's splits by their names, in a column or among folders. Splits are 0, 1 and 2, training first."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ctd_jax.data.spelling import folded
from ctd_jax.data.splits import SPLITS, TEST, TRAIN, VALIDATION
from ctd_jax.errors import UserError

SPLIT = "split"  # The usual name of a column of splits.
NUMBERED = {"0": TRAIN, "1": VALIDATION, "2": TEST}
_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), TEST),
}
_BETWEEN = re.compile(r"[-._ 0-9]+")

Folders = tuple[str, ...]  # Those above a picture, the outermost first.


class SplitFolder(NamedTuple):
    """A picture's split, and its folders `above` and `below` the split's."""

    split: int
    name: str
    above: Folders
    below: Folders


def split_of(name: str) -> int | None:
    """Returns the split that a name holds, by the rule of Hugging Face's data sets.

    >>> [split_of(name) for name in ("Train2017", "seg_test", "contest", "train_test_split")]
    [0, 2, None, None]
    """
    found = {_WORDS[word] for word in _BETWEEN.split(folded(name)) if word in _WORDS}
    return found.pop() if len(found) == 1 else None


def splits_of(names: Collection[str]) -> dict[str, int]:
    """Leaves out the names that hold no split. Beside a test split and no other, `eval` is validation."""
    splits = {name: split for name in names if (split := split_of(name)) is not None}
    evaluations = [name for name, split in splits.items() if split == TEST and "test" not in folded(name)]
    tests = [name for name, split in splits.items() if split == TEST and name not in evaluations]
    if tests and VALIDATION not in splits.values():
        splits |= dict.fromkeys(evaluations, VALIDATION)
    return splits


def are_paired(names: Collection[str]) -> bool:
    """Tells whether two names differ only in their split, as seg_train and seg_test do."""
    rests: dict[Folders, set[int]] = {}
    for name, split in splits_of(names).items():
        rest = tuple(word for word in _BETWEEN.split(folded(name)) if word and word not in _WORDS)
        rests.setdefault(rest, set()).add(split)
    return any(len(splits) > 1 for splits in rests.values())


def shared_depth(folders: Collection[Folders]) -> int:
    """Counts the outer folders that all have in common."""
    levels = zip(*folders, strict=False)
    return len(list(itertools.takewhile(lambda names: len(set(map(folded, names))) == 1, levels)))


def find_split_folders(source: object, folders: Collection[Folders], are_labels: bool) -> dict[Folders, SplitFolder]:
    """Finds the folders that name splits, such as train and test.

    Args:
        source: names the data set in errors.
        folders: all the folders that hold its pictures.
        are_labels: whether these folders give the labels. One that is too shallow for a class may then lie outside the
            splits.

    Returns:
        The split of each folder that is in one. It is empty if the data set has no splits.
    """
    depths = _depths(folders)
    splits = splits_of({path[depth] for path, depth in depths.items()})
    places = {path: _place(path, depth, splits[path[depth]]) for path, depth in depths.items()}
    outside = sorted(path for path in folders if path not in places)
    several = len(set(splits.values())) > 1
    nested = [path for path, place in places.items() if place.below]
    if not outside:
        return places if several or (are_labels and len(nested) == len(places)) else {}
    if several and (are_paired(splits) or (are_labels and nested)):
        if are_labels and nested and max(map(len, outside)) < min(map(len, nested)):
            return places
    elif not (are_labels and any(folded(places[path].name) in _WORDS for path in nested)):
        return {}  # They are classes, such as bus, car and train.
    elif outside == [()]:
        return places
    raise UserError(
        f"In {source}, {' and '.join(sorted(splits)[:3])} may name splits, but the pictures of "
        f"{'/'.join(outside[-1]) or 'its top folder'} are in none. Move those into a split, or give data.split=none "
        "if the folders are not splits."
    )


def describe(names: Collection[str]) -> str:
    """Lists the names of splits in order, and says what each means where that is not obvious.

    >>> describe(["eval", "train"])
    'train, eval (test)'
    """
    ordered = sorted((split, name) for name, split in splits_of(names).items())
    return ", ".join(name if name == SPLITS[split] else f"{name} ({SPLITS[split]})" for split, name in ordered)


def _depths(folders: Collection[Folders]) -> dict[Folders, int]:
    """Prefers a depth at which every folder is a split. Otherwise each path's outermost split counts."""
    start = shared_depth(folders)
    for depth in range(start, min(map(len, folders), default=0)):
        splits = {split_of(name) for name in {path[depth] for path in folders}}
        if None not in splits and len(splits) > 1:
            return dict.fromkeys(folders, depth)
    outermost = {path: _first_split(path, start) for path in folders}
    return {path: depth for path, depth in outermost.items() if depth is not None}


def _first_split(path: Sequence[str], start: int) -> int | None:
    return next((depth for depth in range(start, len(path)) if split_of(path[depth]) is not None), None)


def _place(path: Folders, depth: int, split: int) -> SplitFolder:
    return SplitFolder(split, path[depth], path[:depth], path[depth + 1 :])
