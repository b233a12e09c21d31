"""An index of objects by their concepts, which finds a phrase's objects without a pass over every cell."""

import collections

import numpy as np

from ctd_jax.worlds.base import NO_CONCEPT


class ConceptIndex:
    """Keeps one bit per object for each concept that it is asked about, and for each repeat of that concept."""

    def __init__(self, objects: np.ndarray) -> None:
        self._columns = np.ascontiguousarray(objects.T)
        self._spans = self._columns.min(axis=1), self._columns.max(axis=1)
        self._bits: dict[tuple[int, int], np.ndarray] = {}

    def of(self, phrase: np.ndarray) -> np.ndarray:
        """Marks the objects that have every concept of `phrase`, as often as the phrase has it."""
        return self._marks(np.bitwise_and.reduce(self._each(phrase)))

    def shared_with(self, concepts: np.ndarray) -> np.ndarray:
        """Returns how many of `concepts` each object has."""
        shared: np.ndarray = np.zeros(self._columns.shape[1], np.int16 if len(concepts) > 127 else np.int8)
        for bits in self._each(concepts):
            shared += self._marks(bits).view(np.int8)
        return shared

    def _marks(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, count=self._columns.shape[1]).view(bool)

    def _each(self, concepts: np.ndarray) -> list[np.ndarray]:
        seen: dict[int, int] = collections.defaultdict(int)
        found = []
        for concept in concepts[concepts != NO_CONCEPT].tolist():
            seen[concept] += 1
            if (key := (concept, seen[concept])) not in self._bits:
                places = (self._spans[0] <= concept) & (concept <= self._spans[1])
                self._bits[key] = np.packbits((self._columns[places] == concept).sum(axis=0, dtype=np.int16) >= key[1])
            found.append(self._bits[key])
        return found
