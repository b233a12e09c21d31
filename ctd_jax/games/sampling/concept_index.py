"""An index of objects by their concepts, which finds a phrase's objects without a pass over every cell."""

import collections

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, ConceptIds


class ConceptIndex:
    """Finds objects by their concepts. It caches a bit set of objects for each concept, and for each repeat of it."""

    def __init__(self, objects: ConceptIds) -> None:
        self._columns = np.ascontiguousarray(objects.T)
        self._column_ranges = self._columns.min(axis=1), self._columns.max(axis=1)
        self._bits: dict[tuple[int, int], np.ndarray] = {}

    def of(self, phrase: np.ndarray) -> np.ndarray:
        """Marks the objects that have every concept of `phrase`, as often as the phrase has it."""
        return self._unpacked(np.bitwise_and.reduce(self._bitsets(phrase)))

    def shared_with(self, concepts: np.ndarray) -> np.ndarray:
        """Returns how many of `concepts` each object has."""
        shared: np.ndarray = np.zeros(self._columns.shape[1], np.int16 if len(concepts) > 127 else np.int8)
        for bits in self._bitsets(concepts):
            shared += self._unpacked(bits).view(np.int8)
        return shared

    def lacking_at_most_one(self, concepts: np.ndarray) -> np.ndarray:
        """Marks the objects that have all of `concepts`, or all but one."""
        with_all = nearly = np.full(-(-self._columns.shape[1] // 8), 255, np.uint8)
        for bits in self._bitsets(concepts):
            with_all, nearly = with_all & bits, nearly & bits | with_all
        return self._unpacked(nearly)

    def _unpacked(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, count=self._columns.shape[1]).view(bool)

    def _bitsets(self, concepts: np.ndarray) -> list[np.ndarray]:
        occurrences: dict[int, int] = collections.defaultdict(int)
        bitsets = []
        for concept in concepts[concepts != NO_CONCEPT].tolist():
            occurrences[concept] += 1
            if (key := (concept, occurrences[concept])) not in self._bits:
                columns = (self._column_ranges[0] <= concept) & (concept <= self._column_ranges[1])
                self._bits[key] = np.packbits((self._columns[columns] == concept).sum(axis=0, dtype=np.int16) >= key[1])
            bitsets.append(self._bits[key])
        return bitsets
