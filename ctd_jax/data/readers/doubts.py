"""Refuses a column that could be read in two ways. Naming it in `data.attributes` takes it as it is."""

import collections
import re
from collections.abc import Collection, Mapping

from ctd_jax.data.delimited import is_unnamed
from ctd_jax.data.readers.cells import are_flags
from ctd_jax.data.readers.limits import MAX_CONCEPTS
from ctd_jax.data.readers.measurements import as_number
from ctd_jax.data.readers.recognition import are_class_ids, is_named_as_id, is_named_as_label
from ctd_jax.data.readers.split_names import NUMBERED, SPLIT, split_of
from ctd_jax.data.readers.tags import Tags, are_lists
from ctd_jax.data.spelling import RARER, folded, similar_spellings
from ctd_jax.data.table import Table
from ctd_jax.errors import UserError

FEW_VALUES = 8  # So few may well be concepts, even if each occurs once.
MANY_VALUES = 50  # A column with more values, where the rest have few, may say where an object came from.
MAX_TYPOS = 2  # A value that is nearly a common one is probably a typo if it occurs no more often than this.
MIN_SPACES = 3  # In a value that may be a sentence.
_FILE = re.compile(r".+\.(wav|mp3|flac|ogg|mp4|avi|npy|npz|pt|txt|json|heic|dcm|svg|pdf)|https?://.+", re.IGNORECASE)
_ORIGIN = re.compile("photo|video|scene|session|speaker|subject|patient|participant|user|writer|source|batch")
_PICK = "or pick the other columns with data.attributes"


def refuse_ambiguous_columns(
    table: Table,
    attributes: Mapping[str, list[str]],
    tags: Mapping[str, Tags],
    settled: Collection[str],
    from_paths: bool,
) -> None:
    """Refuses a column that may be no attribute, or that has two values which may be one concept.

    Args:
        table: the source, which errors name.
        attributes: the cells of each attribute that is not cut into ranges.
        tags: the columns of tags.
        settled: the columns to accept as they are.
        from_paths: whether `data.pattern` read the labels, which changes the advice.
    """
    counts = {name: collections.Counter(filter(None, values)) for name, values in attributes.items()}
    is_alone = len(table.columns) == 1
    for name, values in counts.items():
        if name in settled or name in table.classes or len(values) < 2:
            continue
        most_of_others = max(
            (len(rest) for other_name, rest in counts.items() if other_name != name), default=len(values)
        )
        if reason := _ambiguity(name, set(values), len(table.lines), most_of_others, is_alone):
            raise UserError(f"In {table.path}, {reason}. Naming it in data.attributes makes its values concepts.")
    for name, (cells, is_flag) in tags.items():
        if not is_flag:
            counts[name] = collections.Counter(tag for cell in cells for tag in cell or ())
    for name, values in counts.items():
        if name not in settled and name not in table.classes and len(values) <= MAX_CONCEPTS:
            _refuse_look_alikes(table, name, values, from_paths)


def _ambiguity(name: str, values: set[str], rows: int, most_of_others: int, is_alone: bool) -> str:
    """Says why a column may be no attribute, if so. `most_of_others` is the size of the largest other one."""
    size = f"{len(values):,} values in {rows:,} rows"
    are_numbers = all(as_number(value.replace(",", ".")) is not None for value in values)
    if not are_numbers and are_lists(values):
        return f"{name} looks like lists of tags. Name it in data.tags"
    if is_unnamed(name):
        return f"a column has no name, and is called {name!r}. Give it one, {_PICK}"
    if _may_be_splits(name, values):
        return f"{name} may say which objects are for training. Name it in data.split, {_PICK}"
    if all(map(_FILE.fullmatch, values)):
        return (
            f"{name} names files that are no pictures or sounds on this disk. Give their features as an array, {_PICK}"
        )
    if is_alone or is_named_as_label(name):
        return ""
    if len(values) > max(rows / 2, FEW_VALUES):
        if are_numbers:
            return f"{name} may be an id or a measurement, with {size}. Name it in data.bins or data.features, {_PICK}"
        if sum(value.count(" ") >= MIN_SPACES for value in values) > len(values) / 2:
            return f"{name} looks like sentences, with {size}. Name it in data.text_column, {_PICK}"
        return f"{name} looks like an id, with {size}. Name it in data.group, {_PICK}"
    stands_out = len(values) > max(MANY_VALUES, 10 * most_of_others)
    are_codes = all(re.search(r"\d", value) for value in values) and not are_class_ids(values)
    if is_named_as_id(name) or (stands_out and (are_codes or _ORIGIN.search(name))):
        return f"{name} may say where an object came from, with {size}. Name it in data.group, {_PICK}"
    return ""


def _may_be_splits(name: str, values: set[str]) -> bool:
    if name in (SPLIT, "partition"):
        return all(value in NUMBERED or split_of(value) is not None for value in map(folded, values))
    return bool(re.match(r"is[\W_]", name)) and split_of(name) is not None and are_flags(values)


def _refuse_look_alikes(table: Table, name: str, counts: Mapping[str, int], from_paths: bool) -> None:
    """Refuses likely typos. Values such as horse and house pass if both are common."""
    for how, left, right in similar_spellings(counts):
        rarer, commoner = sorted((counts[left], counts[right]))
        if how == "by one character" and not (rarer <= MAX_TYPOS and RARER * rarer <= commoner):
            continue
        cure = "spell them alike"
        if how == "by a plural" and from_paths:
            cure = f"write {{{name}}}[s] in data.pattern"
        raise UserError(
            f"In {table.path}, the values {left!r} and {right!r} of {name} differ only {how}. If they are one concept, "
            f"{cure}. If they are two, name {name} in data.attributes."
        )
