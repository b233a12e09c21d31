"""How a world's concepts are numbered and grouped. Imports no JAX."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

ConceptIds: TypeAlias = np.ndarray  # [objects, attributes] or [phrases, length], padded with NO_CONCEPT.
DataRecord: TypeAlias = Mapping[str, Any]  # What a run stores about its world, under `data` in results.json.

NO_CONCEPT = -1
VALUE, TAGS, FLAG = "value", "tags", "flag"


class Attribute(NamedTuple):
    """A column of a table. An object has one of the `concepts` of a `value`, and any number of those of the others."""

    name: str
    kind: str
    concepts: Sequence[int]

    def value_of(self, concept: str) -> str:
        """Strips the attribute from the name of one of its concepts, so that `size=big` becomes `big`."""
        return concept.removeprefix(f"{self.name}=")


def attributes_of(data: DataRecord) -> list[Attribute]:
    """Returns a stored run's attributes. If it lists none, they are inferred from names such as `size=big`."""
    if "attributes" in data:
        return [Attribute(**fields) for fields in data["attributes"]]
    if not all("=" in concept for concept in data["concepts"]):
        return [Attribute("concepts", TAGS, range(len(data["concepts"])))]
    columns: dict[str, list[int]] = {}
    for number, concept in enumerate(data["concepts"]):
        columns.setdefault(concept.partition("=")[0], []).append(number)
    return [Attribute(name, VALUE, concepts) for name, concepts in columns.items()]


def seeds_differ_in_concepts(data: DataRecord) -> bool:
    """Tells whether a run's data have no labels, so that each seed is scored on the concepts that it found."""
    found = data.get("found", {})
    return "seeds" in found and not found["scored_on_labels"]
