"""The reference of the config's keys, the commands and the Python API, as Markdown that is made from the code."""

import argparse
import ast
import dataclasses
import importlib
import inspect
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from ctd_jax.cli import COMMANDS
from ctd_jax.settings import Settings, StageSettings, papers
from ctd_jax.settings.options import key_fields
from ctd_jax.settings.registry import Registry

SECTIONS = {"run": Settings(), "STAGE": StageSettings()} | papers.sections()
SECTIONS |= {name: group for name, group in vars(Settings()).items() if dataclasses.is_dataclass(group)}


def keys(*sections: str) -> str:
    """Returns the table of some `SECTIONS` of the config. A key's meaning is the docstring under its field."""
    rows = (_key_rows("" if name == "run" else f"{name}.", SECTIONS[name]) for name in sections)
    return "| Key | Default | Range | Meaning |\n|---|---|---|---|\n" + "".join(itertools.chain(*rows))


def _key_rows(prefix: str, group: Any) -> Iterator[str]:
    meanings = {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in itertools.pairwise(_definition(type(group)).body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    for name, field in key_fields(group).items():
        if name in inspect.get_annotations(type(group)) and not dataclasses.is_dataclass(field.default):
            default = "" if field.default == "" else f"`{field.default}`"
            yield f"| `{prefix}{name}` | {default} | {_range(field)} | {meanings[name]} |\n".replace("  ", " ")


def _range(field: dataclasses.Field) -> str:
    if "range" not in field.metadata:
        return ""
    low, high = field.metadata["range"]
    bounds = f"{low:,} or more" if high == math.inf else f"{low:,} to {high:,}"
    return bounds + ", *tunable*" * field.metadata.get("tunable", False)


def commands() -> str:
    """Returns a section for each command, with a table of its arguments."""
    lines = []
    for name, command in COMMANDS.items():
        command.add_flags(parser := argparse.ArgumentParser(add_help=False))
        lines += [f"## ctd {name}\n", f"{command.__doc__}\n", "| Argument | Meaning |", "|---|---|"]
        for action in parser._actions:
            choices = " or ".join(action.choices or ())
            value = "" if action.nargs == 0 else f"{action.metavar or choices or action.dest.upper()}"
            words = [*action.option_strings[:1], value, "..." * (action.nargs in ("+", "*"))]
            meaning = str(action.help)
            lines.append(f"| `{' '.join(filter(None, words))}` | {meaning[0].upper()}{meaning[1:]}. |")
        lines.append(f"\n{parser.epilog}\n" if parser.epilog else "")
    return "\n".join(lines)


def api(package: str) -> str:
    """Returns the signature and the docstring of each of a package's public names, and of their public methods."""
    module, parts = importlib.import_module(package), []
    for name in sorted(module.__all__, key=str.lower):
        member = inspect.unwrap(getattr(module, name))
        if isinstance(member, Registry):
            parts += [f"### {name}", str(member.__doc__)]
        elif inspect.isclass(member) or inspect.isfunction(member):
            parts += [f"### {name}", *_entry(_definition(member))]
    return "\n\n".join(parts)


def _definition(member: Any) -> Any:
    return ast.parse(inspect.getsource(member)).body[0]


def _entry(node: ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    yield f"```python\n{_signature(node)}\n```"
    yield from _prose(ast.get_docstring(node) or "")
    methods = [one for one in node.body if isinstance(one, ast.FunctionDef) and isinstance(node, ast.ClassDef)]
    for method in methods:
        if not method.name.startswith("_") and (text := ast.get_docstring(method)):
            first, *rest = _prose(text)
            yield from (f"**`{_signature(method)}`** {first}", *rest)


def _signature(node: ast.ClassDef | ast.FunctionDef) -> str:
    """Leaves out the types, which an editor shows."""
    if isinstance(node, ast.ClassDef):
        return f"class {node.name}({', '.join(map(ast.unparse, node.bases))})".removesuffix("()")
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return node.name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args)).replace("'", '"')  # As ruff wants.
    return f"{node.name}({arguments})"


def _prose(docstring: str) -> Iterator[str]:
    """Turns the paragraphs of a Google-style docstring into Markdown."""
    for paragraph in filter(None, docstring.split("\n\n")):
        heading, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif heading in ("Args:", "Attributes:"):
            items = (" ".join(item.split()).partition(": ") for item in re.split(r"\n(?= {4}\S)", body))
            yield "\n".join(f"- `{name}`: {meaning}" for name, _, meaning in items)
        elif heading in ("Returns:", "Yields:", "Raises:"):
            yield f"*{heading}* {' '.join(body.split())}"
        else:
            yield paragraph if paragraph.startswith("- ") else " ".join(paragraph.split())
