"""What a trained run's agents do with single objects: name their concepts, and find those that fit a phrase."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from ctd_jax.data.concepts import FLAG, VALUE, Attribute
from ctd_jax.data.logic import Formula
from ctd_jax.errors import UserError
from ctd_jax.metrics.glossary import NO_WORD, Glossary, named

if TYPE_CHECKING:
    from pandas import DataFrame

SLOPE, THRESHOLD = 10.0, 0.4  # For a run that has no glossary: how cosines become confidences, and when a tag is said.


class Description(NamedTuple):
    """What a sender says of one object. A word that is matched with no concept has the name `?` and confidence 0."""

    words: list[int]
    concepts: list[str]
    confidences: list[float]


class Namer(NamedTuple):
    """One seed's glossary, with the concepts and attributes that it is about."""

    glossary: Glossary
    concepts: Sequence[str]
    attributes: Sequence[Attribute]

    def descriptions(self, evidence: np.ndarray, messages: Sequence[list[int]] | None) -> Iterator[Description]:
        """Glosses the sender's `messages` or, without them, takes one word for each attribute and each tag present."""
        confidences = self.glossary.confidences(evidence, self.attributes)
        if messages is None:
            messages = [
                [self.glossary.words[n] for n in np.flatnonzero(row).tolist()]
                for row in named(confidences, self.attributes)
            ]
        concept_of = {word: concept for concept, word in enumerate(self.glossary.words)}
        for words, own in zip(messages, confidences.tolist(), strict=True):
            names = [self.concepts[concept_of[word]] if word in concept_of else "?" for word in words]
            yield Description(words, names, [own[concept_of[word]] if word in concept_of else 0.0 for word in words])

    def table(self, evidence: np.ndarray, declined: np.ndarray | None = None) -> "DataFrame":
        """Has a column for each attribute, then the confidence in each. A list of tags is as sure as its weakest."""
        from pandas import DataFrame

        confidences = self.glossary.confidences(evidence, self.attributes)
        marks, values, sureness = named(confidences, self.attributes), {}, {}
        for attribute in self.attributes:
            own, said = confidences[:, attribute.concepts], marks[:, attribute.concepts]
            names = np.array([attribute.value_of(self.concepts[concept]) for concept in attribute.concepts], object)
            values[attribute.name] = (
                said[:, 0].astype(int) if attribute.kind == FLAG else ["; ".join(names[row]) for row in said]
            )
            column = f"{attribute.name}_confidence"
            while any(column == other.name for other in self.attributes):
                column += "_"
            sureness[column] = own.max(axis=1) if attribute.kind == VALUE else np.maximum(own, 1 - own).min(axis=1)
        table = DataFrame(values | sureness)
        if declined is not None and declined.any():
            table = table.astype({name: "Int64" for name in values if table[name].dtype.kind == "i"})
            table.loc[declined, list(values)], table.loc[declined, list(sureness)] = None, 0.0
        return table

    def message(self, concepts: Sequence[int]) -> list[int]:
        """Returns the words for these concepts."""
        for concept in concepts:
            if self.glossary.words[concept] == NO_WORD:
                raise UserError(
                    f"This seed has no word for {self.concepts[concept]}; try another, or train for longer."
                )
        return [self.glossary.words[concept] for concept in concepts]

    def log_chances(self, formula: Formula, listen: Callable[[list[int]], ArrayLike], calibrated: bool) -> list[float]:
        """Returns the log-probability that a formula holds of each object. Its three operations are given, not learned.

        Args:
            formula: over these concepts.
            listen: returns the receiver's scores for each word alone. An attribute's values share a softmax of those.
            calibrated: whether the scores are log-probabilities, which a tag needs.
        """
        words = self.glossary.words
        chances: dict[int, np.ndarray] = {}
        for attribute in self.attributes:
            named = sorted(formula.concepts.intersection(attribute.concepts))
            if not self.message(named):
                continue
            if attribute.kind == VALUE:
                named = [concept for concept in attribute.concepts if words[concept] != NO_WORD]
            elif not calibrated:
                raise UserError(
                    f"This receiver cannot say how likely {self.concepts[named[0]]} is; a formula over tags needs a "
                    "run of game.kind=naming."
                )
            scores = np.asarray(listen(self.message(named)), float)
            chances.update(
                zip(named, softmax(scores, axis=0) if attribute.kind == VALUE else np.exp(scores), strict=True)
            )
        return np.log(formula.chances(chances, self.attributes).clip(np.finfo(float).tiny, 1)).tolist()


def glossary_from(lexicon: dict[int, str], concepts: Sequence[str]) -> Glossary:
    """Stands in where a run has no glossary: it was not on pictures, or it is of the first release."""
    logging.getLogger(__name__).warning("warning: this run did not calibrate its confidences, so they only rank.")
    word_of = {concept: word for word, concept in lexicon.items()}
    words = [word_of.get(concept, NO_WORD) for concept in concepts]
    return Glossary(words, [SLOPE] * len(words), [-SLOPE * THRESHOLD] * len(words))
