"""How compositional a language is, from its messages and the phrases they describe. Imports no JAX."""

from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np

from ctd_jax.errors import UserError, choose
from ctd_jax.metrics.agreement import alikeness
from ctd_jax.metrics.alignment import context_independence
from ctd_jax.metrics.comparison import Comparison, compare
from ctd_jax.metrics.corpus import ABSENT, CodedRows, Sequences, Tensor, encode, row_ids
from ctd_jax.metrics.information import adjusted_mutual_information, bosdis, posdis
from ctd_jax.metrics.matching import best_matching, matching_scores
from ctd_jax.metrics.meanings import (
    as_vectors,
    float_matrix,
    is_softmax,
    refuse_measurements,
    refuse_pictures,
    starts_with_bits,
)
from ctd_jax.metrics.places import ambiguous_values, decode_one_hot, values_at_several_places
from ctd_jax.metrics.reconstruction import reconstruction_errors
from ctd_jax.metrics.structure import Distance, Method, phrase_distances, structure
from ctd_jax.metrics.topography import DISTANCES, topsim, vector_topsim
from ctd_jax.metrics.variation import information, variation

__all__ = ["Comparison", "alikeness", "compare", "lexicon", "score"]

Rows: TypeAlias = Iterable[object]  # A sequence, an array or a single value for each round.
Scores: TypeAlias = dict[str, float | None]

THREADED_ROUNDS = 200_000  # Fewer are scored in one thread, since a second takes memory of its own.
MAX_WORDS = 1_100_000  # Each becomes one character for the edit distance.
MAX_EDGES = 10**8  # Words times concepts.
MAX_PAIRINGS = 5 * 10**8  # Rounds times the longest message times the longest phrase.
NEED_ATTRIBUTES = ("posdis", "bosdis", "topsim", "synonymy", "homonymy", "word_order_freedom")


def score(
    messages: Rows,
    phrases: Rows,
    *,
    shared_concepts: bool | None = None,
    end_token: Hashable = None,
    distance: str | Distance = "hamming",
    correlation: str = "spearman",
    edit_length: str = "mean",
    permutations: int = 0,
) -> Scores:
    """Scores a language on every metric that docs/reference/metrics.md defines.

    Args:
        messages: one sequence of words per round. Words are any hashable values, and lengths may differ.
        phrases: one sequence of concepts per round, which says what the message is about. Place j is attribute j.
        shared_concepts: True if a value is the same concept at every place, as a digit is. False if each attribute
            numbers its own values. It must be given if a value stands at several places and could be either.
        end_token: a word that is dropped, with all that follows it.
        distance: the distance between phrases in topsim. With `euclidean`, `manhattan` or `cosine`, a phrase is
            measurements or a picture. A list has one distance for each attribute: `equal`, `linear`, `linear:RANGE`
            or `circular:PERIOD`. A function takes two phrases. With any of these, only topsim and the counts of words
            and messages are returned.
        correlation: topsim's, `spearman` or `pearson`.
        edit_length: topsim divides the edit distance of two messages by their `mean` length, or by the `longer`.
        permutations: adds Mantel's test of topsim with so many permutations, as `mantel_z` and `mantel_p`.

    Returns:
        Each metric by its name, with None for one that is undefined on these rounds.

    >>> phrases = [["red", "star"], ["red", "ring"], ["blue", "star"], ["blue", "ring"]]
    >>> scores = score([[0, 2], [3, 0], [1, 2], [1, 3]], phrases)
    >>> scores["cbm"], scores["exact"], round(scores["ci"], 3), scores["num_words"]
    (1.0, 1.0, 1.0, 4)
    """
    method = Method(correlation, edit_length, permutations).checked()
    if distance != "hamming":
        if shared_concepts is False:
            raise UserError("With this distance there are no concepts, so none can be told apart by place.")
        words = _words(messages, end_token)
        return _topsim_by(distance, words, phrases, method) | _counts(words, row_ids(words.codes))
    words, concepts = _corpus(messages, phrases, shared_concepts, end_token)
    if len(words.codes) < THREADED_ROUNDS:
        before, after = _all_but_independence(words, concepts)
        independence = context_independence(words, concepts)
    else:
        with ThreadPoolExecutor(1) as thread:  # Context independence takes as long as all the rest.
            rest = thread.submit(_all_but_independence, words, concepts)
            independence, (before, after) = context_independence(words, concepts), rest.result()
    scores = {**before, "ci": independence, **after}
    if np.ptp(concepts.lengths) and values_at_several_places(concepts):  # Place j of such a phrase is not attribute j.
        return scores | dict.fromkeys((*NEED_ATTRIBUTES, *method.keys))
    if method != Method():
        scores |= structure(words, phrase_distances(concepts.codes, ["equal"] * concepts.codes.shape[1]), method)
    return scores


def lexicon(
    messages: Rows, phrases: Rows, *, shared_concepts: bool | None = None, end_token: Hashable = None
) -> dict[Hashable, Hashable]:
    """Matches words one to one with concepts, as concept best matching (CBM) does.

    Args:
        messages, phrases, shared_concepts, end_token: as in `score`.

    Returns:
        Each word's concept. A word without a match is left out.

    >>> lexicon([["a"], ["b"], ["b"], ["c"]], [["red"], ["blue"], ["blue"], ["blue"]])
    {'a': 'red', 'b': 'blue'}
    """
    words, concepts = _corpus(messages, phrases, shared_concepts, end_token)
    matching = zip(words.symbols, best_matching(words, concepts), strict=True)
    return {word: concepts.symbols[concept] for word, concept in matching if concept != ABSENT}


def _topsim_by(distance: str | Distance, words: Sequences, phrases: Tensor, method: Method) -> Scores:
    rows: Any
    if isinstance(distance, str):
        choose("distance", distance, {"hamming": None, **DISTANCES})
        rows = as_vectors(phrases)
    else:
        rows = list(phrases.to_numpy() if hasattr(phrases, "to_numpy") else phrases)
    _check_counts(len(words.codes), len(rows))
    _check_size(words, Sequences(np.zeros((len(rows), 1)), []))
    if isinstance(distance, str) and method == Method():
        return {"topsim": vector_topsim(words, rows, distance)}
    return structure(words, phrase_distances(rows, distance), method)


def _all_but_independence(words: Sequences, concepts: Sequences) -> tuple[Scores, Scores]:
    """Returns the scores that `score` lists before context independence, and those that it lists after."""
    message_ids, phrase_ids = row_ids(words.codes), row_ids(concepts.codes)
    ami, ami_max = adjusted_mutual_information(message_ids, phrase_ids)
    before = {
        "ami": ami,
        "ami_max": ami_max,
        "ami_bag": adjusted_mutual_information(row_ids(np.sort(words.codes)), phrase_ids)[1],
        "posdis": posdis(words, concepts),
        "bosdis": bosdis(words, concepts),
    }
    return before, {
        **matching_scores(words, concepts),
        "topsim": topsim(words, concepts),
        **_counts(words, message_ids),
        **information(message_ids, phrase_ids),
        **variation(words, concepts),
        **reconstruction_errors(words, concepts),
    }


def _counts(words: Sequences, message_ids: np.ndarray) -> dict[str, int]:
    return {"num_words": len(words.symbols), "num_messages": int(message_ids.max()) + 1}


def _words(messages: Rows, end_token: Hashable) -> Sequences:
    matrix = float_matrix(messages)
    if matrix is not None and matrix.shape[1] > 2 and is_softmax(matrix):
        messages, matrix = matrix.argmax(axis=1), None
    words = encode(messages, "messages", end_token=end_token)
    refuse_measurements(words, "messages", words.symbols)
    return words if matrix is None else decode_one_hot(words) or words


def _check_counts(messages: int, phrases: int) -> None:
    if messages != phrases:
        raise UserError(f"There are {messages} messages but {phrases} phrases; give one of each.")


def _corpus(messages: Rows, phrases: Rows, shared: bool | None, end_token: Hashable) -> tuple[Sequences, Sequences]:
    concepts, words = _concepts(phrases, shared), _words(messages, end_token)
    _check_counts(len(words.codes), len(concepts.codes))
    if not concepts.symbols:
        raise UserError("There is nothing to score: no phrase holds a concept.")
    _check_size(words, concepts)
    if shared is None and (ambiguous := ambiguous_values(concepts)):
        raise UserError(
            f"{ambiguous[0]!r} stands at several places of the phrases. Pass shared_concepts=True if it is one concept "
            "at all of them, as a digit is, or shared_concepts=False if each place is an attribute with its values."
        )
    return words, concepts


def _concepts(phrases: Tensor, shared: bool | None) -> Sequences:
    if not hasattr(phrases, "ndim") and not isinstance(phrases, CodedRows):
        phrases = list(phrases)
    if (shared is None or float_matrix(phrases[:1]) is not None) and starts_with_bits(phrases):
        decoded = decode_one_hot(encode(phrases, "phrases"))
        if decoded:
            return decoded
    refuse_pictures(phrases, declared=shared is not None)
    concepts = encode(phrases, "phrases", by_place=shared is False)
    values: list[Any] = concepts.symbols
    refuse_measurements(concepts, "phrases", [value for _, value in values] if shared is False else values)
    return concepts


def _check_size(words: Sequences, concepts: Sequences) -> None:
    vocabulary, count = len(words.symbols), len(concepts.symbols)
    if vocabulary > MAX_WORDS or vocabulary * count > MAX_EDGES:
        raise UserError(
            f"There are {vocabulary:,} words and {count:,} concepts. The limits are {MAX_WORDS:,} words and a product "
            f"of {MAX_EDGES:,}; check that neither holds ids, or score a sample."
        )
    if words.codes.size * concepts.codes.shape[1] > MAX_PAIRINGS:
        raise UserError(
            f"{len(words.codes):,} rounds of up to {words.codes.shape[1]} words and {concepts.codes.shape[1]} concepts "
            f"multiply to more than {MAX_PAIRINGS:,}; score a sample."
        )
