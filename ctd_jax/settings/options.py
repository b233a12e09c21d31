"""Groups of config keys, each key with its type, default and range. Imports no JAX."""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ctd_jax.errors import UserError

Number = TypeVar("Number", int, float)
Group = TypeVar("Group")

NO_KEY = {"key": False}  # Marks a field that is worked out from others.
_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
}


def within(default: Number, low: float, high: float = math.inf) -> Number:
    """Declares a key whose values must lie in a range. See `Options`.

    Args:
        default: the value where none is given.
        low: the least value allowed.
        high: the greatest value allowed.
    """
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def tunable(default: float, low: float, high: float = math.inf) -> float:
    """Declares a float option that is an argument of the compiled step, so that a grid over it compiles once.

    Within the step its value is a JAX scalar, which may not decide a shape or an `if`. The exception is an option that
    is 0 in every seed. It stays the number 0, so `is_on` can skip the work that it would switch on.

    Args:
        default: the value where none is given.
        low: the least value allowed.
        high: the greatest value allowed.
    """
    return dataclasses.field(default=default, metadata={"range": (low, high), "tunable": True})


def is_on(value: object) -> bool:
    """Tells whether a `tunable` option may be other than 0."""
    return not isinstance(value, int | float) or value != 0


@dataclasses.dataclass(frozen=True)
class PerSeed:
    """Stands in the place of a float, with one value for each seed of a `fit`."""

    values: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))


def tunable_keys(group: Any) -> list[str]:
    """Returns the keys of a group that are declared `tunable`."""
    return [name for name, field in key_fields(group).items() if field.metadata.get("tunable")]


def declares(part: object, name: str) -> bool:
    """Tells whether a part's own class sets this flag. A subclass may break what its parent promised."""
    return bool(vars(type(part)).get(name))


def one_of(*choices: str) -> str:
    """Declares a key that takes one of a few words. See `Options`.

    Args:
        choices: the words. The first is the default.
    """
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


@typing.dataclass_transform(frozen_default=True)
@dataclasses.dataclass(frozen=True)
class Options:
    """The config keys of a part that you add. A subclass is a frozen dataclass of `bool`, `int`, `float` and `str`.

    Give an instance as the default of the part's field or argument `options`. The keys then form a section with the
    name under which the part is registered, such as `hinge.margin`.

    >>> class HingeOptions(Options):
    ...     margin: float = within(2.0, 0, 20)
    >>> HingeOptions()
    HingeOptions(margin=2.0)
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        for name, kind in typing.get_type_hints(cls).items():
            if name in key_fields(cls) and (kind not in _ACCEPTED or not hasattr(cls, name)):
                raise UserError(f"{cls.__name__}.{name} must be a bool, an int, a float or a str, with a default.")


def to_dict(group: Any) -> dict[str, Any]:
    """Returns the keys of a group and of the groups within it."""
    values = {name: getattr(group, name) for name in key_fields(group)}
    return {
        name: to_dict(value)
        if dataclasses.is_dataclass(value)
        else float(value)
        if _type_of(group, name) is float and not isinstance(value, PerSeed)
        else value
        for name, value in values.items()
    }


def build(defaults: Group, values: object, prefix: str, unknown: Callable[[str], UserError]) -> Group:
    """Returns the group `defaults` with `values` in their place, each one checked.

    Args:
        defaults: a dataclass of keys, or of such groups.
        values: a nested mapping.
        prefix: begins a key's name in a message.
        unknown: makes the error for a key that the group lacks.
    """
    if not isinstance(values, Mapping):
        raise UserError(f"{prefix.rstrip('.') or 'The config'} must be a group of keys, not {values!r}.")
    fields, checked = key_fields(defaults), {}
    for name, value in values.items():
        if name not in fields:
            if hasattr(defaults, "__dataclass_fields__") and name in defaults.__dataclass_fields__ and not value:
                continue  # `dataclasses.asdict` lists the fields that are no keys too.
            raise unknown(f"{prefix}{name}")
        if dataclasses.is_dataclass(default := getattr(defaults, name)):
            checked[name] = build(default, value, f"{prefix}{name}.", unknown)
        else:
            checked[name] = _check(prefix + name, value, _type_of(defaults, name), fields[name].metadata)
    return dataclasses.replace(defaults, **checked)  # type: ignore[type-var]


def _type_of(group: Any, name: str) -> type:
    kind = group.__dataclass_fields__[name].type
    return typing.get_type_hints(type(group))[name] if isinstance(kind, str) else kind


def key_fields(group: Any) -> dict[str, dataclasses.Field]:
    """Returns the fields of a group that are keys or groups of keys."""
    return {field.name: field for field in dataclasses.fields(group) if field.metadata.get("key", True)}


def _check(key: str, value: Any, kind: type, limits: Mapping[str, Any]) -> Any:
    if isinstance(value, PerSeed) and limits.get("tunable"):
        return PerSeed(tuple(_check(key, number, kind, limits) for number in value.values))
    accepted, description = _ACCEPTED[kind]
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise UserError(f"{key} is {value!r}; it must be {description}.")
    value = kind(value)
    if "range" in limits:
        low, high = limits["range"]
        if not (low <= value <= high and math.isfinite(value)):
            bounds = f"finite and at least {low}" if high == math.inf else f"between {low} and {high}"
            raise UserError(f"{key} is {value}; it must be {bounds}.")
    if kind is float and not math.isfinite(value):
        raise UserError(f"{key} is {value}; it must be finite.")
    if "choices" in limits and value not in limits["choices"]:
        raise UserError(f"{key} is {value!r}; choose one of {', '.join(limits['choices'])}.")
    return value
