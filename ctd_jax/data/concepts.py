"""How a world's concepts are numbered and grouped. Imports no JAX."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

NO_CONCEPT = -1
VALUE, TAGS, FLAG = "value", "tags", "flag"


class Attribute(NamedTuple):
    """A column of a table. An object has one of the `concepts` of a `value`, and any number of those of the others."""

    name: str
    kind: str
    concepts: Sequence[int]

    def value_of(self, concept: str) -> str:
        """Returns the name of one of its concepts without its own."""
        return concept.removeprefix(f"{self.name}=")


def attributes_of(data: Mapping[str, Any]) -> list[Attribute]:
    """Takes what a run says of its data. Where that lists no attributes, names such as `size=big` tell them."""
    if "attributes" in data:
        return [Attribute(**own) for own in data["attributes"]]
    if not all("=" in concept for concept in data["concepts"]):
        return [Attribute("concepts", TAGS, range(len(data["concepts"])))]
    columns: dict[str, list[int]] = {}
    for number, concept in enumerate(data["concepts"]):
        columns.setdefault(concept.partition("=")[0], []).append(number)
    return [Attribute(name, VALUE, own) for name, own in columns.items()]


def seeds_differ_in_concepts(data: Mapping[str, Any]) -> bool:
    """Tells whether a run's data have no labels, so that each seed is scored on the concepts that it found."""
    found = data.get("found", {})
    return "seeds" in found and not found["scored_on_labels"]
