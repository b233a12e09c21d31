"""Lifts the tunable floats out of a game, its agents and a stage, so that each seed can have its own under `vmap`."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Self, TypeVar

import flax.linen as nn
import numpy as np
from flax import struct

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings.options import PerSeed

Parts = TypeVar("Parts")  # Dataclasses and Flax modules, nested in one another, in dicts and in tuples.
Path = tuple[str, ...]
Number = float | PerSeed


@struct.dataclass
class Hyperparameters:
    """The floats of some parts: where each stands, and their `[seeds, floats]` values."""

    paths: tuple[Path, ...] = struct.field(pytree_node=False)
    values: PyTree

    @classmethod
    def of(cls, parts: object, seeds: int, always: Sequence[Path] = ()) -> Self:
        """Takes every `PerSeed`, and every option that is declared `tunable` unless it is 0 and not in `always`."""
        found = {path: number for path, number in _floats(parts).items() if number != 0 or path in always}
        for path, number in found.items():
            if isinstance(number, PerSeed) and len(number.values) != seeds:
                raise UserError(f"{path[-1]} has {len(number.values)} values for {seeds} seeds; give one each.")
        columns = [_column(number, seeds) for number in found.values()]
        return cls(tuple(found), np.array(columns, np.float32).reshape(len(found), seeds).T)

    def applied_to(self, parts: Parts) -> Parts:
        """Returns the parts with one seed's values in place."""
        values = dict(zip(self.paths, self.values, strict=True))
        return _mapped(parts, lambda path, number: values.get(path, number))


def side_by_side(runs: Sequence[Parts], seeds: int) -> Parts:
    """Joins the parts of runs that differ only in tunable floats. The seeds of each run follow those of the last."""
    floats = list(map(_floats, runs))

    def joined(path: Path, first: Number) -> Number:
        if all(run[path] == first for run in floats) and not isinstance(first, PerSeed):
            return first
        return PerSeed(tuple(value for run in floats for value in _column(run[path], seeds)))

    return _mapped(runs[0], joined)


def _column(number: Number, seeds: int) -> tuple[float, ...]:
    return number.values if isinstance(number, PerSeed) else (number,) * seeds


def _floats(parts: object) -> dict[Path, Number]:
    found: dict[Path, Number] = {}
    _mapped(parts, found.setdefault)
    return found


def _mapped(part: PyTree, function: Callable[[Path, Number], PyTree], path: Path = ()) -> PyTree:
    """Returns `part` with `function(path, value)` in the place of each float that may differ between seeds."""
    if isinstance(part, PerSeed):
        return function(path, part)
    if isinstance(part, Mapping):
        mapped = {name: _mapped(value, function, (*path, name)) for name, value in part.items()}
        return part if all(mapped[name] is part[name] for name in part) else mapped
    if type(part) is tuple:
        items = tuple(_mapped(item, function, (*path, str(number))) for number, item in enumerate(part))
        return part if all(new is old for new, old in zip(items, part, strict=True)) else items
    if not dataclasses.is_dataclass(part) or isinstance(part, type):
        return part
    changes: dict[str, PyTree] = {}
    for field in dataclasses.fields(part):
        old, place = getattr(part, field.name), (*path, field.name)
        new = function(place, old) if field.metadata.get("tunable") else _mapped(old, function, place)
        changes |= {} if new is old else {field.name: new}
    if not changes:
        return part
    if isinstance(part, nn.Module):
        return part.clone(**changes)
    changed = copy.copy(part)  # A copy skips the checks of a constructor, which a tracer would fail.
    vars(changed).update(changes)
    return changed
