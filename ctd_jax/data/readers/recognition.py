"""Recognises the columns that no key names and that are no plain attributes: inputs, splits, ids and measurements."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctd_jax.data.delimited import is_unnamed
from ctd_jax.data.media import NONE, PICTURES, SOUNDS, TEXTS, Medium, medium_of_path
from ctd_jax.data.readers.cells import is_usual_mark, text_of
from ctd_jax.data.readers.limits import MAX_CONCEPTS
from ctd_jax.data.readers.measurements import as_number
from ctd_jax.data.readers.paths import template_fields
from ctd_jax.data.readers.split_names import SPLIT, are_paired, split_of, splits_of
from ctd_jax.data.spelling import column_name, plain
from ctd_jax.data.splits import TRAIN
from ctd_jax.data.table import Cell, Table
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings

MANY_NUMBERS = 20  # A column with more distinct numbers is a measurement, unless they number classes.
_ID = re.compile(r"(.*[\W_])?(id|uid|uuid|guid|idx|index|serial|serial[\W_](no\.?|number))|id[\W_].*|#|row(id)?")
_CAMEL_ID = re.compile(r"(user|item|image|img|object|sample|record|customer|patient|passenger|movie|product)id")
_LABEL = re.compile(r"(.*[\W_])?(class|classes|labels?|category|species|target)([\W_]?(id|idx|index|name))?")
_FRACTION = re.compile(r"-?\d*[.,]0*[1-9]\d*")  # One such cell shows that its column needs no further look.
_CODE = re.compile(r"(.*[\W_])?(zip|code|zipcode|postcode|phone|isbn)")


class RecognisedColumns(NamedTuple):
    """`no_attributes` are all the columns that were recognised, whether they got a role or are left out."""

    inputs: str
    medium: Medium | None  # Of `inputs`, if that column was recognised here.
    split: str
    no_attributes: list[str]
    notes: list[str]


def may_have_a_role(cell: Cell) -> bool:
    """Tells by one cell whether its column may hold paths or splits."""
    return isinstance(cell, str) and (medium_of_path(cell) is not None or split_of(cell) is not None)


def is_named_as_id(name: str) -> bool:
    return bool(_ID.fullmatch(name) or _CAMEL_ID.fullmatch(name)) and not is_named_as_label(name)


def is_named_as_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(name))


def recognise(table: Table, names: Sequence[str], data: DataSettings, inputs: str, split: str) -> RecognisedColumns:
    """Finds the columns of inputs, splits and ids among those that no key names.

    Args:
        table: the objects.
        names: the columns to look at.
        data: the config's `data` section.
        inputs, split: the columns that already have those roles, or empty texts.

    Returns:
        The columns of inputs and of splits, all those that are no attributes, and notes for the user.
    """
    names = [name for name in names if is_named_as_id(name) or not _FRACTION.fullmatch(str(table.columns[name][0]))]
    values = {name: found for name in names if (found := _values(table, name)) is not None}
    files = {
        medium: [name for name, found in values.items() if found and all(map(medium.is_path, found))]
        for medium in (PICTURES, SOUNDS)
    }
    texts = [TEXTS.column] * (TEXTS.column in names)
    chosen, medium = ("", None) if inputs or data.features else _input_column(table, files | {TEXTS: texts}, data)
    taken = [*files[PICTURES], *files[SOUNDS], *[chosen] * bool(chosen)]
    splits = [name for name, found in values.items() if name not in taken and _are_splits(name, found)]
    ids = [name for name in values if name not in (*taken, *splits) and _is_id(table, name, values[name], data)]
    if len(ids) == len(table.columns):  # A table of nothing else lists its concepts.
        ids = []
    empty = [name for name, found in values.items() if not found and is_unnamed(name)]

    inputs, notes = inputs or chosen, [f"The {medium.plural} are those of {_called(chosen)}."] if medium else []
    if splits and not split:
        split = splits[0]
        for further in splits[1:]:
            if _read_as_splits(table, further) != _read_as_splits(table, split):
                raise UserError(
                    f"In {table.path}, both {split} and {further} may be the split; name one in data.split."
                )
    for what, columns in (("pictures", files[PICTURES]), ("sounds", files[SOUNDS]), ("splits", splits), ("ids", ids)):
        notes += [f"Left out: {_called(name)}, which holds {what}." for name in columns if name not in (inputs, split)]
    inputs, split = (name if name in table.columns else "" for name in (inputs, split))
    return RecognisedColumns(inputs, medium, split, [*taken, *splits, *ids, *empty], notes)


def _input_column(
    table: Table, candidates: Mapping[Medium, list[str]], data: DataSettings
) -> tuple[str, Medium | None]:
    """Picks among the columns that may hold each medium. Pictures come first, then sounds, and then texts."""
    for medium, names in candidates.items():
        if names and column_name(getattr(data, medium.key)) != NONE:
            if len(names) > 1 and medium.column not in names:
                raise UserError(
                    f"{table.path} has {medium.plural} in {' and '.join(names)}; name one in data.{medium.key}."
                )
            return medium.column if medium.column in names else names[0], medium
    return "", None


def is_measurement(table: Table, name: str) -> bool:
    """Tells whether a column's many numbers measure something, and are not the ids of classes or objects."""
    values = _values(table, name) or set()
    if len(values) <= MANY_NUMBERS or name in table.classes or is_named_as_id(name) or is_unnamed(name):
        return False
    numbers = [number for value in values if (number := as_number(value.replace(",", "."))) is not None]
    if len(numbers) < 0.9 * len(values):
        return False
    if not all(number.is_integer() for number in numbers):
        return True
    if is_named_as_label(name) or _CODE.fullmatch(name) or any(re.match(r"0\d", value) for value in values):
        return False
    return len(values) < len(table.lines) and not are_class_ids(values)


def are_class_ids(values: set[str]) -> bool:
    """Tells whether these are nearly all the whole numbers from 0 or 1 up to some other."""
    texts = set(map(plain, values)) - {"-1"}
    if not texts or not all(text.isdecimal() and len(text) < 10 for text in texts):
        return False
    numbers = set(map(int, texts))
    return min(numbers) <= 1 and len(numbers) >= 0.9 * max(numbers)


def _called(name: str) -> str:
    return f"the column {name!r}"


def _values(table: Table, name: str) -> set[str] | None:
    """Returns the distinct texts that may be values, or None for a column of lists."""
    try:
        cells = set(table.columns[name])
    except TypeError:
        return None
    return {text for text in map(text_of, cells) if text and not is_usual_mark(text)}


def _are_splits(name: str, values: set[str]) -> bool:
    """A column that is mostly train and test counts, so that its other cells are refused and not read as concepts."""
    if not values or len(values) > MAX_CONCEPTS:
        return False
    splits = splits_of(values)
    if name == SPLIT and len(splits) == len(values):
        return True
    return TRAIN in splits.values() and are_paired(values) and 2 * len(splits) > len(values)


def _read_as_splits(table: Table, name: str) -> list[int | None]:
    texts = list(map(text_of, table.columns[name]))
    return list(map(splits_of(set(texts)).get, texts))


def _is_id(table: Table, name: str, values: set[str], data: DataSettings) -> bool:
    """An id differs in every row. It is certain if its name says so, if it counts the rows, or if it names files."""
    rows = len(table.lines)
    if 2 * len(values) > rows and name in template_fields(data.image_column + data.audio_column):
        return True
    if len(values) < rows or rows < 2 or name in table.classes or is_named_as_label(name):
        return False
    if is_named_as_id(name):
        return True
    if is_unnamed(name):
        return all(map(str.isdecimal, values))
    counts = (list(map(str, range(start, start + rows))) for start in (0, 1))
    return rows > MANY_NUMBERS and any(values.issuperset(count) for count in counts)
