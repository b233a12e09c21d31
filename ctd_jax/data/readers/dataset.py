"""Reads a user's objects from any source: their labels, their splits, and their inputs if any."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ctd_jax.data import in_memory, workbook
from ctd_jax.data.media import PICTURES, TEXTS, chosen_medium
from ctd_jax.data.readers import columns, folders, given_splits
from ctd_jax.data.readers.cells import AUTO, ColumnReader, distinct_cells
from ctd_jax.data.readers.doubts import refuse_ambiguous_columns
from ctd_jax.data.readers.input_columns import Inputs, Media, read_inputs, whole_paths
from ctd_jax.data.readers.limits import MAX_ATTRIBUTES, MAX_CONCEPTS, MAX_ROWS, check_concepts, check_rows
from ctd_jax.data.readers.measurements import Ranges, choose_ranges, read_numbers
from ctd_jax.data.readers.paths import find_excluded, template_fields, with_paths
from ctd_jax.data.readers.rare import without_rare
from ctd_jax.data.readers.roles import Roles, assign_roles, selection_of
from ctd_jax.data.readers.tags import Tags, read_tags
from ctd_jax.data.spelling import column_name, folded
from ctd_jax.data.splits import SplitIds
from ctd_jax.data.table import JSON_SUFFIXES, Cell, Selection, Table, read_in_parts
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings

ARCHIVES = (".npz", ".h5", ".hdf5")
NAMED = (*ARCHIVES, ".parquet", *JSON_SUFFIXES)  # The formats that always name their columns.
TABLE_SUFFIXES = (*NAMED, *workbook.SUFFIXES, ".csv", ".tsv", ".txt")


class Dataset(NamedTuple):
    """A user's objects, as they were given.

    Attributes:
        attributes: each object's value of each attribute. An empty text is unknown.
        inputs: the pictures, sounds, texts or features. They are decoded only once the labels have passed their checks.
        tags: the columns that list tags, or say yes or no.
        bins: the ranges of the attributes that are measurements.
        measured: the columns that `inputs` gives, if it gives any. They may hold NaN.
        groups, splits: `[objects]`, each one's group and the index of its split, if the user gave them.
        name: returns an object's name, given its index.
        from_paths: whether `data.pattern` read the labels.
        size: the number of objects.
        notes: how the source was interpreted, for a run and `ctd inspect` to print.
        settled: the attributes that the user or the file declares, which get no warnings.
    """

    attributes: dict[str, list[str]]
    inputs: Inputs | None
    tags: Mapping[str, Tags] = MappingProxyType({})
    bins: Mapping[str, Ranges] = MappingProxyType({})
    measured: Sequence[str] = ()
    groups: np.ndarray | None = None
    splits: SplitIds | None = None
    name: Callable[[int], str] = str
    from_paths: bool = False
    size: int = 0
    notes: Sequence[str] = ()
    settled: Collection[str] = ()


def read_dataset(data: DataSettings) -> Dataset:
    """Reads a user's data.

    Args:
        data: the config's `data` section. Its `source` is a table, an archive, a folder or data in memory.

    Returns:
        The labels as text, and a function that reads the inputs.

    Raises:
        UserError: if the source cannot be read, is past a limit, or can be read in two ways.
    """
    return begin_reading(data)()


def begin_reading(data: DataSettings) -> Callable[[], Dataset]:
    """Checks a source's size and first rows against the limits, and returns a function that reads the rest."""
    if not data.source:
        raise UserError("The world custom needs your objects; give --config.data.source=objects.csv, or a folder.")
    base, selection = user_path(data.source), selection_of(data)._replace(max_rows=MAX_ROWS)
    if data.sheet and base.suffix.lower() not in workbook.SUFFIXES:
        raise UserError(f"data.sheet names a sheet, but data.source is {data.source}, which is no spreadsheet.")
    if data.columns and (base.is_dir() or base.suffix.lower() in NAMED or data.source.startswith(in_memory.PREFIX)):
        raise UserError(f"data.columns is for a table with no header, and {data.source} is none; leave it out.")
    parts: Iterator[Table] = iter(())
    if base.is_dir():
        table = folders.read_folder(base, data, selection)
    elif data.pattern:
        raise UserError(f"data.pattern names the parts of paths, but data.source is {data.source}, which is no folder.")
    else:
        parts = open_objects(data, selection)
        table, base = next(parts), base.parent
    arrays = [name for name, cells in table.columns.items() if isinstance(cells, np.ndarray)]
    usual = ("image", "audio") if table.files else ("image",)  # A table's column `audio` may be an attribute.
    given = next(iter([*arrays, *(name for name in usual if name in table.columns)]), "")

    def check() -> Roles:
        roles = assign_roles(table, data, given)
        is_scaled = roles.medium == PICTURES and not data.backbone
        check_rows(table.path, len(table.lines), 3 * data.image_size**2 if is_scaled else 0)
        if data.min_count == 1:  # Otherwise only the whole table shows which values are concepts.
            uncut = [name for name in roles.values if name not in roles.bins]
            _check_concepts({name: distinct_cells(table, name) for name in uncut}, len(table.lines))
        return roles

    def finish() -> Dataset:
        checked = len(table.lines)
        for _ in parts:
            if len(table.lines) > 4 * checked:
                checked = len(table.lines)
                check()
        roles = check()
        return _dataset(_without_excluded(table, roles, data.exclude, base), roles, data, base)

    check()
    return finish


def open_objects(data: DataSettings, selection: Selection) -> Iterator[Table]:
    """Is `open_table` for `data.source`, with the column of paths that the config may give as a template."""
    medium = chosen_medium(data)
    if medium is None or medium == TEXTS:
        return open_table(data.source, selection)
    parts = open_table(data.source, selection, column := getattr(data, medium.key))
    return with_paths(parts, column, medium.key) if template_fields(column) else parts


def open_table(source: str, selection: Selection, file_column: str = "") -> Iterator[Table]:
    """Yields one table as it grows, from a file of any format or from memory."""
    path, file_column = user_path(source), column_name(file_column)
    if source.startswith(in_memory.PREFIX):
        return columns.from_columns(
            columns.IN_MEMORY, in_memory.registered_dataset(source), file_column, selection.only
        )
    if path.suffix.lower() in ARCHIVES:
        return columns.from_archive(path, file_column, selection.only)
    if path.suffix.lower() == ".parquet":
        return columns.from_parquet(path, file_column, selection.only)
    return read_in_parts(path, selection)


def read_measurements(table: Table, names: Sequence[str], missing: str = AUTO) -> np.ndarray:
    """Reads the columns that trained agents take as input. `missing` is their run's `data.missing`."""
    if absent := [name for name in names if name not in table.columns]:
        raise UserError(f"{table.path} has no column {absent[0]}; these agents read {', '.join(names)}.")
    return _features(ColumnReader(table, missing), names)


def _features(reader: ColumnReader, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([read_numbers(reader, name, "data.features") for name in names])


def _without_excluded(table: Table, roles: Roles, exclude: str, base: Path) -> Table:
    """A folder that is read by its paths has left them out already."""
    if not exclude or table.path == base:
        return table
    if roles.medium in (None, TEXTS):
        raise UserError(f"data.exclude names pictures or sounds, but none are read from {table.path}; leave it out.")
    rows, notes = find_excluded(exclude, whole_paths(table, roles.inputs, base))
    return table.without(rows)._replace(notes=[*table.notes, *notes])


def _dataset(table: Table, roles: Roles, data: DataSettings, base: Path) -> Dataset:
    reader = ColumnReader(table, data.missing)
    attributes, bins, tags, label_notes = _labels(reader, roles, data)
    paths = table.columns[roles.inputs] if roles.medium not in (None, TEXTS) and table.path != base else []
    if not all(isinstance(path, str) for path in paths):
        paths = []
    splits, split_notes = given_splits.read_splits(table, roles.split, paths, bool(data.split))
    groups = given_splits.read_groups(table, roles.group, splits) if roles.group else None

    rows = np.arange(len(table.lines))
    if splits is not None:
        kept, dropped = given_splits.drop_unlabelled_splits(splits, _labelled(attributes, tags, len(rows)))
        if dropped:
            split_notes += dropped
            rows, splits = rows[kept], splits[kept]
            groups = None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
            attributes = {name: list(itertools.compress(values, kept)) for name, values in attributes.items()}
            tags = {name: Tags(list(itertools.compress(cells, kept)), flag) for name, (cells, flag) in tags.items()}

    inputs: Inputs | None = None
    input_notes: list[str] = []
    if roles.features:
        inputs = _features(reader, roles.features)[rows].view
    elif roles.inputs:
        inputs, input_notes = read_inputs(table, roles.inputs, roles.medium, rows, base, data)
    lines = np.array(table.lines)[rows]
    return Dataset(
        attributes,
        inputs,
        tags,
        bins,
        measured=roles.features,
        groups=groups,
        splits=splits,
        name=inputs.names.__getitem__ if isinstance(inputs, Media) else lambda row: f"row {lines[row]}",
        from_paths=bool(data.pattern),
        size=len(rows),
        notes=list(
            dict.fromkeys([*table.notes, *roles.notes, *input_notes, *split_notes, *reader.notes, *label_notes])
        ),
        settled={*roles.settled, *table.classes},
    )


def _labels(
    reader: ColumnReader, roles: Roles, data: DataSettings
) -> tuple[dict[str, list[str]], dict[str, Ranges], dict[str, Tags], list[str]]:
    """Empties each attribute's column once it is read, to keep memory low."""
    table = reader.table
    tags = {name: read_tags(reader, name, data.empty_tags) for name in roles.tags}
    attributes, bins = {}, {}
    for name in roles.values:
        if name in roles.bins:
            numbers = read_numbers(reader, name, "data.bins")
            bins[name] = choose_ranges(name, roles.bins[name], numbers)
            attributes[name] = bins[name].of(numbers)
        else:
            attributes[name] = reader.values(name)
        if name not in (*roles.features, roles.group, roles.split):
            table.columns[name] = []
    uncut = {name: values for name, values in attributes.items() if name not in bins}
    uncut, tags, notes = without_rare(uncut, tags, data.min_count) if data.min_count > 1 else (uncut, tags, [])
    refuse_ambiguous_columns(table, uncut, tags, roles.settled, bool(data.pattern))
    return attributes | uncut, bins, tags, notes


def _labelled(attributes: Mapping[str, list[str]], tags: Mapping[str, Tags], count: int) -> np.ndarray:
    """Marks the objects of which anything is known."""
    known = np.full(count, False)
    for values in attributes.values():
        known |= np.fromiter(map(bool, values), bool, count)
    for cells, _ in tags.values():
        known |= np.fromiter((cell is not None for cell in cells), bool, count)
    return known


def _check_concepts(distinct: Mapping[str, set[Cell]], rows: int) -> None:
    """Checks the number of concepts. Merging spellings is slow, so that is done only if a limit seems to be passed."""
    varying = {name: values for name, cells in distinct.items() if len(values := cells - {None, ""}) > 1}
    if len(varying) > MAX_ATTRIBUTES or sum(map(len, varying.values())) > MAX_CONCEPTS:
        form = functools.cache(lambda value: folded(str(value)))
        sizes = {}
        for name, values in varying.items():
            counted = list(itertools.islice(values, 5 * MAX_CONCEPTS))
            sizes[name] = len(values) - len(counted) + len(set(map(form, counted)))
        check_concepts(sizes, rows)
