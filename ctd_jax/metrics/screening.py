"""Signs that a file's messages and phrases, which are all text, are not what the metrics would take them for."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ctd_jax.metrics.corpus import ABSENT, CodedRows, Sequences, encode
from ctd_jax.metrics.meanings import refuse_measurements, refuse_pictures
from ctd_jax.spelling import MISSING, plain

PADDING = MISSING | {"0", "-1", "-100", "<pad>", "[PAD]", "<PAD>", "PAD", "<eos>", "<EOS>", "EOS", "</s>"}
SAMPLE = 20_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


def screen_text(messages: CodedRows, phrases: CodedRows | None, end_token: str | None, by_place: bool) -> list[str]:
    """Refuses measurements, and returns notes on what may be misread. `phrases` is None where they are measurements."""
    stride = max(1, len(messages) // SAMPLE)
    if phrases:
        refuse_pictures([list(map(_as_number, phrases[0]))], declared=by_place)
    for name, rows in (("messages", messages), ("phrases", phrases)):
        sequences = encode(rows[::stride] if rows else [], name)
        refuse_measurements(sequences, name, map(_as_number, sequences.symbols))
    notes = [] if end_token else list(_padding(messages[::stride]))
    return notes + list(_of_phrases(messages.sequences, phrases.sequences, by_place) if phrases else ())


def _as_number(word: object) -> float | str:
    return float(text) if _NUMBER.fullmatch(text := str(word)) else text


def _padding(messages: list[list[str]]) -> Iterator[str]:
    """A word that only ever ends messages may be padding, if it is a usual one for that or if it ends some twice."""
    inner = {word for row in messages for word, after in itertools.pairwise(row) if word != after}
    ends = [row for row in messages if len(row) > 1 and row[-1] not in inner]
    usual = {word for word in {row[-1] for row in ends} if plain(word) in PADDING}
    for word in sorted(usual | {row[-1] for row in ends if row[-1] == row[-2] != row[0]})[:1]:
        yield f"{word!r} only ever ends a message, and is scored as a word. If it is padding, give --end-token={word}."


def _of_phrases(messages: Sequences, phrases: Sequences, by_place: bool) -> Iterator[str]:
    placed = sum(np.count_nonzero(np.bincount(column[column != ABSENT])) for column in phrases.codes.T)
    concepts = set(map(str, phrases.symbols))
    if not by_place and len(concepts) < placed and all(map(_NUMBER.fullmatch, concepts)):
        yield (
            "a number is read as one concept at every place of the phrases. "
            "Give --by-place if each attribute numbers its own values."
        )
    if messages.lengths.max() == 1 < phrases.lengths.max():
        yield "every message is one word. If it holds several, give --separator; --separator='' splits every character."
    if missing := sorted(concepts & MISSING):
        yield f"{missing[0]!r} is read as a concept. If it means unknown, remove those rows."
