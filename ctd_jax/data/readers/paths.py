"""Builds the files' paths from a template, and leaves out the files that `data.exclude` names."""

import re
from collections.abc import Iterator, Sequence

from ctd_jax.data.readers.cells import text_of
from ctd_jax.data.readers.patterns import composed
from ctd_jax.data.spelling import column_name
from ctd_jax.data.table import Table
from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import listed

_FIELD = re.compile(r"\{([^{}]+)\}")


def template_fields(template: str) -> list[str]:
    """Returns the columns that a template names. The name of a column has none.

    >>> template_fields("images/{Kind}/{id}.jpg")
    ['kind', 'id']
    """
    return list(map(column_name, _FIELD.findall(template)))


def with_paths(parts: Iterator[Table], template: str, key: str) -> Iterator[Table]:
    """Gives a growing table a column of paths, which is named as the template is."""
    fields, literals = template_fields(template), _FIELD.split(template.strip())[::2]
    for table in parts:
        if absent := [name for name in fields if name not in table.columns]:
            raise UserError(
                f"data.{key} is {template}, but {table.path} has no column {absent[0]!r}."
                f"{suggest(absent[0], table.columns)}"
            )
        paths = table.columns.setdefault(column_name(template), [])
        for cells in zip(*(table.columns[name][len(paths) :] for name in fields), strict=True):
            texts = list(map(text_of, cells))
            if not all(texts):
                raise table.error(
                    len(paths), f"{fields[texts.index('')]} is empty, but data.{key} needs it; fill it in."
                )
            paths.append("".join(map(str.__add__, literals, [*texts, ""])))
        yield table


def find_excluded(exclude: str, paths: Sequence[str]) -> tuple[set[int], list[str]]:
    """Finds the files that `data.exclude` names.

    Args:
        exclude: names or ends of paths, between commas. A * stands for any text.
        paths: each file's whole path.

    Returns:
        The places in `paths` of those to leave out, and a note of them.
    """
    places, written = set[int](), list(map(_as_compared, paths)) if exclude else []
    for name in listed(exclude):
        ending = re.compile("(^|/)" + ".*".join(map(re.escape, _as_compared(name).split("*"))) + "$")
        if not (found := [place for place, path in enumerate(written) if ending.search(path)]):
            raise UserError(f"data.exclude names {name!r}, but the data have no such file; mend or remove that name.")
        places.update(found)
    if paths and len(places) == len(paths):
        raise UserError(f"data.exclude is {exclude!r}, which leaves out every object.")
    return places, [f"data.exclude leaves out {len(places):,}, first {paths[min(places)]}."] if places else []


def _as_compared(path: str) -> str:
    return composed(path).replace("\\", "/").removeprefix("./")
