"""Rewrites the tables of docs/config.md from the keys' declarations: python docs/config_keys.py

A table follows a comment that lists its sections. A key's meaning is the docstring under its field.
"""

import ast
import dataclasses
import inspect
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ctd_jax.settings import Settings, StageSettings, papers
from ctd_jax.settings.options import key_fields

PAGE = Path(__file__).with_name("config.md")
HEADER = "| Key | Default | Range | Meaning |\n|---|---|---|---|\n"


def meanings(group: type) -> dict[str, str]:
    """Returns the docstring under each field that a class itself declares."""
    body = ast.parse(inspect.getsource(group)).body[0].body  # type: ignore[attr-defined]
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def range_of(field: dataclasses.Field) -> str:
    """Says which numbers a key takes, and whether it is tunable."""
    if "range" not in field.metadata:
        return ""
    low, high = field.metadata["range"]
    bounds = f"{low:,} or more" if high == math.inf else f"{low:,} to {high:,}"
    return bounds + ", *tunable*" * field.metadata.get("tunable", False)


def rows(prefix: str, group: Any) -> Iterator[str]:
    """Yields a row for each key that a group's own class declares. A key without a meaning raises `KeyError`."""
    explained = meanings(type(group))
    for name, field in key_fields(group).items():
        if name in inspect.get_annotations(type(group)) and not dataclasses.is_dataclass(field.default):
            default = "" if field.default == "" else f"`{field.default}`"
            yield f"| `{prefix}{name}` | {default} | {range_of(field)} | {explained[name]} |\n".replace("  ", " ")


def rewritten(page: str) -> str:
    """Returns the page with today's tables. Every section must have its place in it."""
    sections = {name: group for name, group in vars(Settings()).items() if dataclasses.is_dataclass(group)}
    unlisted = {"run": Settings(), "STAGE": StageSettings(), **sections, **papers.sections()}

    def table(found: re.Match[str]) -> str:
        listed = (rows("" if name == "run" else f"{name}.", unlisted.pop(name)) for name in found[1].split())
        return f"<!-- keys: {found[1]} -->\n\n{HEADER}{''.join(itertools.chain(*listed))}"

    page = re.sub(r"<!-- keys: (.*) -->\n\n(?:\|.*\n)*", table, page)
    if unlisted:
        raise ValueError(f"{PAGE.name} has no table for the sections {', '.join(unlisted)}.")
    return page


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
