"""How a part declares which of the config's shared keys it reads. Imports no JAX.

Besides the config's sections there is `stage`. It names the keys that a stage only hands on to the game or the channel,
such as `targets`, in whichever of `decompose`, `compose` and `scratch` the curriculum uses.
"""

import math
import operator
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from ctd_jax.settings.schema import Settings

Part = TypeVar("Part")


class Run(NamedTuple):
    """What is known of a run: its settings and, once it is built, its `data` in config.json and its longest stage."""

    settings: "Settings"
    data: Mapping[str, Any] = MappingProxyType({})
    longest_stage: float = math.inf


class When(NamedTuple):
    """A condition on a run. Its `text` completes "it reads the key only if"."""

    text: str
    holds: Callable[[Run], object]


Declaration: TypeAlias = tuple[tuple[str, tuple[When, ...]], ...]  # Keys or whole sections, each with its conditions.


def reads(*included: object, when: When | tuple[When, ...] = (), **sections: str) -> Callable[[Part], Part]:
    """Decorates a class or a function with the keys that it reads. Decorators add up, and a subclass inherits none.

    >>> @reads(channel="noise drop")
    ... class Mine: ...
    >>> [key for key, _ in declaration_of(Mine)]
    ['channel.noise', 'channel.drop']

    Args:
        included: top-level keys, whole sections, and other parts whose keys it reads too, such as its base class.
        when: the conditions under which it reads them. By default it always does.
        sections: for each section, the names of its keys, between spaces.
    """
    conditions = (when,) if isinstance(when, When) else when
    declared = [(f"{section}.{name}", conditions) for section, names in sections.items() for name in names.split()]
    for entry in included:
        keys = ((entry, ()),) if isinstance(entry, str) else declaration_of(entry)
        declared += [(key, conditions + further) for key, further in keys]

    def decorate(part: Any) -> Any:
        part._config_keys = (*declared, *declaration_of(part))
        return part

    return decorate(decorate)  # So a bare `reads(...)` may stand for a part.


def declaration_of(part: object, otherwise: object = None) -> Declaration:
    """Returns the keys that a class or a function declares.

    Args:
        part: the class or the function.
        otherwise: a `reads(...)` to take its place if it declares nothing.
    """
    declared = getattr(part, "__dict__", {}).get("_config_keys")
    return declaration_of(otherwise) if declared is None and otherwise else declared or ()


def conditions_of(key: str, declaration: Declaration) -> list[tuple[When, ...]]:
    """Returns the conditions of each mention of a dotted key or its section. A key that is never read has none."""
    return [conditions for name, conditions in declaration if name in (key, key.partition(".")[0])]


def is_set(key: str) -> When:
    """Returns the condition that a dotted key is neither 0, False nor empty."""
    return When(f"{key} is set", lambda run: operator.attrgetter(key)(run.settings))
