"""Which part each column of a table plays, by the keys of `data`."""

import fnmatch
from collections.abc import Iterable
from typing import NamedTuple

from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import DataSettings, listed
from ctd_jax.table import Table, column_name
from ctd_jax.worlds.readers.limits import MAX_ATTRIBUTES


class Roles(NamedTuple):
    """`values` are the attributes of which an object has one value. `bins` has the rule of those that are cut."""

    inputs: str
    group: str
    split: str
    values: list[str]
    bins: dict[str, str]
    tags: list[str]
    features: list[str]


def columns_in_use(data: DataSettings) -> list[str]:
    """Returns the only columns that need be read, or nothing if that is not known before they are."""
    keys = (data.attributes, data.image_column, data.group, data.split, data.tags, data.features, *_rules(data))
    names = [column_name(name) for text in keys for name in listed(text)]
    return [*names, "image"] if data.attributes and not any("*" in name for name in names) else []


def assign_roles(table: Table, data: DataSettings, inputs: str) -> Roles:
    """`inputs` is the column of pictures or of feature vectors, unless `data.image_column` names another."""
    single = {key: column_name(getattr(data, key)) for key in ("image_column", "group", "split")}
    for key, name in single.items():
        _found(table, key, [name] if name else [], ())
    inputs = single["image_column"] or inputs
    free = [name for name in table.columns if name not in (inputs, *single.values())]
    chosen = _found(table, "attributes", listed(data.attributes), free)
    labels = {*chosen, *_found(table, "tags", set(listed(data.tags)) - {"*"}, free)}
    features = _found(table, "features", listed(data.features), [name for name in free if name not in labels])
    bins = {name: rule for text, rule in _rules(data).items() for name in _found(table, "bins", [text], free)}
    named = {*features, *bins, *map(column_name, listed(data.attributes))}
    tags = _found(table, "tags", listed(data.tags), [name for name in free if name not in named])
    if both := bins.keys() & set(tags):
        raise UserError(f"{min(both)} is in both data.bins and data.tags; leave it out of one.")
    values = [*chosen, *bins] if data.attributes else [name for name in free if name in bins or name not in features]
    values = [name for name in dict.fromkeys(values) if name not in tags]
    if inputs in (*values, *tags, *features, single["group"] or None, single["split"] or None):
        raise UserError(
            f"{inputs} in {table.path} is the agents' input, and can be nothing else; leave it out of the other keys."
        )
    if leaked := [name for name in (*values, *tags) if name in features and name not in bins]:
        raise UserError(
            f"{leaked[0]} is in data.features and is a label too, which would give it away; leave it out of one."
        )
    if not (values or tags) and not (data.labels_optional and (inputs or features)):
        cure = ", or find concepts with --config=custom:unlabelled" * bool(inputs or features)
        raise UserError(f"{table.path} has no attribute; add a column that says something of each object{cure}.")
    return Roles(inputs, single["group"], single["split"], values, bins, tags, features)


def _rules(data: DataSettings) -> dict[str, str]:
    pairs = (entry.rsplit(":", 1) if ":" in entry else (entry, "") for entry in listed(data.bins))
    return {name: rule.strip() for name, rule in pairs}


def _found(table: Table, key: str, wanted: Iterable[str], free: Iterable[str]) -> list[str]:
    """A * stands for any text, in the names of the `free` columns."""
    found = []
    for name in map(column_name, wanted):
        own = [name] if name in table.columns else fnmatch.filter(free, name) if "*" in name else []
        if not own:
            names = list(table.columns)
            shown = ", ".join(names[:MAX_ATTRIBUTES]) + " and more" * (len(names) > MAX_ATTRIBUTES)
            raise UserError(f"data.{key} names {name!r}, but {table.path} has {shown}.{suggest(name, names)}")
        found += own
    return list(dict.fromkeys(found))
