"""Decides what stands between the words of a table's messages, and between the concepts of its phrases."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctd_jax.data.table import Cell
from ctd_jax.errors import UserError
from ctd_jax.metrics.cells import certain_separator, possible_separator, printed_sequence, recombines, split

SAMPLE = 2000  # Cells from which a column's form is found.
log = logging.getLogger(__name__)


class Sample(NamedTuple):
    """Some cells of a column. `texts` are those that need a separator, and `lists` those that do not."""

    texts: list[str]
    lists: list[list[Cell]]
    printed: bool = False

    def holds(self, mark: str) -> bool:
        return any(mark in text for text in self.texts)

    def lengths(self, mark: str) -> set[int]:
        return {len(split(text, mark)) for text in self.texts} | set(map(len, self.lists))

    def has_several(self, mark: str) -> bool:
        return max(self.lengths(mark), default=0) > 1


def sample_of(cells: Sequence[Cell]) -> Sample:
    """Samples a column. It holds printed lists if all cells are such, or one has several words. `[UNK]` is a word."""
    cells = cells[:: max(1, len(cells) // SAMPLE)]
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
    lists = [cell for cell in cells if isinstance(cell, list)]
    printed = [words for words in map(printed_sequence, texts) if words is not None]
    if printed and (len(printed) == len(texts) or any(len(words) > 1 for words in printed)):
        return Sample([], lists + printed, printed=True)
    return Sample(texts, lists)


def find_separators(
    path: Path, messages: Sample, phrases: Sample, given: str | None, given_for_phrases: str | None
) -> tuple[str, str]:
    """Infers the separators that the user has not given.

    Args:
        path: names the file in errors.
        messages, phrases: a sample of each column.
        given: `--separator`. It applies to the phrases too, if they hold it.
        given_for_phrases: `--phrase-separator`.

    Returns:
        The messages' separator and the phrases'.

    Raises:
        UserError: if the cells can be read in two ways.
    """
    for_messages, for_phrases = _assign(path, messages, phrases, given, given_for_phrases)
    message_mark = certain_separator(messages.texts) if for_messages is None else for_messages
    phrase_mark = certain_separator(phrases.texts) if for_phrases is None else for_phrases

    # A hyphen or the like is a separator if its parts recur as words do, and the other column has several words too.
    message_guess = _ambiguous_separator(messages, message_mark) if for_messages is None else ""
    phrase_guess = (
        _ambiguous_separator(phrases, phrase_mark) if for_phrases is None and not _are_numbers(phrases.texts) else ""
    )
    if message_guess:
        if not phrase_guess and not phrases.has_several(phrase_mark):
            raise _ambiguity_error(path, "message", messages, message_guess, "--separator")
        message_mark = message_guess
        log.info("note: each message is split at %r; --separator=' ' keeps it whole.", message_mark)
    if phrase_guess:
        if given == " " or not messages.has_several(message_mark):
            raise _ambiguity_error(path, "phrase", phrases, phrase_guess, "--phrase-separator")
        phrase_mark = phrase_guess
        log.info("note: each phrase is split at %r; --phrase-separator=' ' keeps it whole.", phrase_mark)

    if for_messages is None and not messages.has_several(message_mark) and not _are_ids(messages.texts):
        mark = possible_separator(messages.texts)
        if mark or phrases.has_several(phrase_mark):
            raise _ambiguity_error(path, "message", messages, mark, "--separator")
    return message_mark, phrase_mark


def _assign(
    path: Path, messages: Sample, phrases: Sample, given: str | None, for_phrases: str | None
) -> tuple[str | None, str | None]:
    """Returns the separator that the user has given for each column, or None where it is still to be found."""
    if for_phrases not in (None, " ") and not phrases.holds(for_phrases or ""):
        raise UserError(f"No phrase of {path} can be split at {for_phrases!r}; leave --phrase-separator out.")
    if given is None or given == " ":
        return given, for_phrases
    if for_phrases is None and given and phrases.holds(given):
        if not messages.holds(given):
            return None, given
        for_phrases = _better_separator(path, phrases, given)
    if not messages.holds(given):
        raise UserError(f"No message of {path} can be split at {given!r}; leave --separator out.")
    return given, for_phrases


def _better_separator(path: Path, phrases: Sample, given: str) -> str:
    """Of two marks in the phrases, the separator is the one that gives them all the same length."""
    found = certain_separator(phrases.texts)
    if found == given or not phrases.has_several(found):
        return given
    even = [mark for mark in (given, found) if len(phrases.lengths(mark)) == 1]
    if len(even) != 1:
        raise UserError(
            f"The phrases of {path} hold both {given!r} and {found!r}. Say which stands between concepts, with "
            f"--phrase-separator={given!r} or --phrase-separator={found!r}."
        )
    return even[0]


def _ambiguous_separator(column: Sample, mark: str) -> str:
    guess = "" if column.has_several(mark) else possible_separator(column.texts)
    return guess if guess and recombines(column.texts, guess) else ""


def _are_numbers(texts: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts)


def _are_ids(texts: Sequence[str]) -> bool:
    """Tells whether each text is surely one word: a character, a numbered name such as `w17`, or a word's number."""
    distinct = {re.sub(r"(?<=\d)\.0$", "", text) for text in texts}
    if all(len(text) == 1 for text in distinct):
        return True
    if all(re.fullmatch(r"0|[1-9]\d{0,8}", text) for text in distinct):
        numbers = list(map(int, distinct))
        return min(numbers) <= 1 and max(numbers) < 2 * len(numbers)  # Runs of digits would leave more gaps.
    names = [re.fullmatch(r"(\D+)\d+", text) for text in distinct]
    return all(names) and len({name[1] for name in names if name}) == 1


def _ambiguity_error(path: Path, name: str, column: Sample, mark: str, flag: str) -> UserError:
    example = next(text for text in column.texts if len(text) > 1 and mark in text)
    parts = "word" if name == "message" else "concept"
    several = f"{mark!r} stands between {parts}s" if mark else f"each character is a {parts}"
    return UserError(
        f"In {path}, a {name} such as {example[:40]!r} may be one {parts} or several. Give {flag}={mark!r} if "
        f"{several}, or {flag}=' ' if it is one."
    )
