"""Which part each column of a table plays: by the keys of `data` and, where those are silent, by what it holds."""

import fnmatch
from collections.abc import Iterable
from typing import NamedTuple

from ctd_jax.data.media import MEDIA, NONE, PICTURES, SOUNDS, Medium, chosen_medium
from ctd_jax.data.readers import recognition
from ctd_jax.data.readers.columns import medium_held
from ctd_jax.data.readers.limits import MAX_ATTRIBUTES
from ctd_jax.data.readers.paths import template_fields
from ctd_jax.data.spelling import column_name
from ctd_jax.data.table import Selection, Table
from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import DataSettings, listed


class Roles(NamedTuple):
    """The columns in each role.

    Attributes:
        medium: what `inputs` holds, unless that is vectors or nothing.
        values: the attributes of which an object has one value.
        bins: the rule of each attribute that is cut into ranges.
        settled: the columns that `data.attributes` names, which are taken as they are.
        notes: what was made of the columns that no key names.
    """

    inputs: str
    medium: Medium | None
    group: str
    split: str
    values: list[str]
    bins: dict[str, str]
    tags: list[str]
    features: list[str]
    settled: list[str]
    notes: list[str]


def selection_of(data: DataSettings) -> Selection:
    """Returns which columns to read, given those that the config names."""
    names = [name for entry in _named(data) for name in template_fields(entry) or [entry]]
    exact = [name for name in names if "*" not in name and name != NONE]
    only = (
        [*names, *(medium.column for medium in MEDIA)]
        if data.attributes and not any("*" in name for name in names)
        else []
    )
    header = list(map(column_name, listed(data.columns)))
    if len(set(header)) < len(header):
        raise UserError(f"data.columns is {data.columns!r}; give each column a name of its own.")
    return Selection(only=only, also=recognition.may_have_a_role, named=exact + header, sheet=data.sheet, header=header)


def assign_roles(table: Table, data: DataSettings, inputs: str) -> Roles:
    """Decides what each column is for.

    Args:
        table: the objects, or their first rows.
        data: the config's `data` section.
        inputs: the column that the source itself gives as the input, unless a key names another.

    Returns:
        The columns in each role.

    Raises:
        UserError: if a key names no column, or two keys conflict.
    """
    single = {key: column_name(getattr(data, key)) for key in (*(medium.key for medium in MEDIA), "group", "split")}
    for key, name in single.items():
        if name and (name != NONE or key == "group"):
            _matching_columns(table, key, [name], ())
    taken = {*_named(data), inputs}
    unclaimed = [name for name in table.columns if name not in taken and len(table.columns[name])]
    medium = chosen_medium(data) or _medium_of_source(table, inputs)
    given = single[(medium or PICTURES).key] or inputs
    found = recognition.recognise(table, unclaimed, data, "" if given == NONE else given, single["split"])
    free = [name for name in table.columns if name not in (inputs, *single.values(), *found.no_attributes)]
    inputs, medium = found.inputs, found.medium or medium

    chosen = _matching_columns(table, "attributes", listed(data.attributes), free)
    labels = {*chosen, *_matching_columns(table, "tags", set(listed(data.tags)) - {"*"}, free)}
    features = _matching_columns(
        table, "features", listed(data.features), [name for name in free if name not in labels]
    )
    bins = {
        name: rule for text, rule in _rules(data).items() for name in _matching_columns(table, "bins", [text], free)
    }
    named = {*features, *bins, *map(column_name, listed(data.attributes))}
    tags = _matching_columns(table, "tags", listed(data.tags), [name for name in free if name not in named])
    if both := bins.keys() & set(tags):
        raise UserError(f"{min(both)} is in both data.bins and data.tags; leave it out of one.")
    values = [*chosen, *bins] if data.attributes else [name for name in free if name in bins or name not in features]
    values = [name for name in dict.fromkeys(values) if name not in tags]
    if inputs in (*values, *tags, *features, single["group"] or None, found.split or None):
        raise UserError(
            f"{inputs} in {table.path} is the agents' input, and can be nothing else; leave it out of the other keys."
        )
    if leaked := [name for name in (*values, *tags) if name in features and name not in bins]:
        raise UserError(
            f"{leaked[0]} is in data.features and is a label too, which would give it away; leave it out of one."
        )
    if not (values or tags) and not (data.labels_optional and (inputs or features)):
        cure = ", or find concepts with --config=custom:unlabelled" if inputs or features else ""
        raise UserError(f"{table.path} has no attribute; add a column that says something of each object{cure}.")

    notes = found.notes
    unsettled = [name for name in values if name not in chosen and name not in bins]
    if measured := [name for name in unsettled if recognition.is_measurement(table, name)]:
        bins |= dict.fromkeys(measured, "")
        notes.append(
            f"Measurements are cut into ranges: {', '.join(measured)}. data.bins sets the cuts, data.features makes "
            "them the input, and data.attributes keeps each number as a concept."
        )
    if inputs and features:
        notes.append(f"data.features is the input, so {inputs} is not read.")
    medium = medium if inputs and not features else None
    return Roles(inputs, medium, single["group"], found.split, values, bins, tags, features, chosen, notes)


def _medium_of_source(table: Table, name: str) -> Medium | None:
    if name in ("", "features"):
        return None
    return medium_held(name, table.columns[name]) or (SOUNDS if name == SOUNDS.column else PICTURES)


def _named(data: DataSettings) -> list[str]:
    keys = (data.attributes, data.group, data.split, data.tags, data.features, *_rules(data))
    inputs = filter(None, (getattr(data, medium.key) for medium in MEDIA))
    return list(map(column_name, [*inputs, *(name for text in keys for name in listed(text))]))


def _rules(data: DataSettings) -> dict[str, str]:
    pairs = (entry.rsplit(":", 1) if ":" in entry else (entry, "") for entry in listed(data.bins))
    return {name: rule.strip() for name, rule in pairs}


def _matching_columns(table: Table, key: str, wanted: Iterable[str], free: Iterable[str]) -> list[str]:
    """Returns the columns that the config key names. A * matches any text, but only among the `free` columns."""
    found = []
    for name in map(column_name, wanted):
        matches = [name] if name in table.columns else fnmatch.filter(free, name) if "*" in name else []
        if not matches:
            names = list(table.columns)
            shown = ", ".join(names[:MAX_ATTRIBUTES]) + (" and more" if len(names) > MAX_ATTRIBUTES else "")
            raise UserError(f"data.{key} names {name!r}, but {table.path} has {shown}.{suggest(name, names)}")
        found += matches
    return list(dict.fromkeys(found))
