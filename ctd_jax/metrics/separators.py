"""Decides what stands between the words of a table's messages, and between the concepts of its phrases."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctd_jax.errors import UserError
from ctd_jax.metrics.cells import doubtful_separator, printed_sequence, recombines, split, sure_separator

SAMPLE = 2000  # Cells from which a column's form is found.
log = logging.getLogger(__name__)


class Sample(NamedTuple):
    """Some cells of a column. `texts` are those that need a separator, and `lists` those that do not."""

    texts: list[str]
    lists: list[list[Any]]
    printed: bool = False

    def holds(self, mark: str) -> bool:
        return any(mark in text for text in self.texts)

    def lengths(self, mark: str) -> set[int]:
        return {len(split(text, mark)) for text in self.texts} | set(map(len, self.lists))

    def has_several(self, mark: str) -> bool:
        return max(self.lengths(mark), default=0) > 1


def sample_of(cells: Sequence[Any]) -> Sample:
    """A column is of printed lists if all its cells are, or if one holds several words. `[UNK]` alone is a word."""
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
    """Returns the messages' separator and the phrases'. `given` is the phrases' too, if they hold it."""
    for_messages, for_phrases = _assign(path, messages, phrases, given, given_for_phrases)
    message_mark = sure_separator(messages.texts) if for_messages is None else for_messages
    phrase_mark = sure_separator(phrases.texts) if for_phrases is None else for_phrases

    # A mark such as a hyphen parts words if the parts recur as words do, and the other column has several words too.
    message_doubt = _doubt(messages, message_mark) if for_messages is None else ""
    phrase_doubt = _doubt(phrases, phrase_mark) if for_phrases is None and not _are_numbers(phrases.texts) else ""
    if message_doubt:
        if not phrase_doubt and not phrases.has_several(phrase_mark):
            raise _undecided(path, "message", messages, message_doubt, "--separator")
        message_mark = message_doubt
        log.info("note: each message is split at %r; --separator=' ' keeps it whole.", message_mark)
    if phrase_doubt:
        if given == " " or not messages.has_several(message_mark):
            raise _undecided(path, "phrase", phrases, phrase_doubt, "--phrase-separator")
        phrase_mark = phrase_doubt
        log.info("note: each phrase is split at %r; --phrase-separator=' ' keeps it whole.", phrase_mark)

    if for_messages is None and not messages.has_several(message_mark) and not _are_ids(messages.texts):
        mark = doubtful_separator(messages.texts)
        if mark or phrases.has_several(phrase_mark):
            raise _undecided(path, "message", messages, mark, "--separator")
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
    found = sure_separator(phrases.texts)
    if found == given or not phrases.has_several(found):
        return given
    even = [mark for mark in (given, found) if len(phrases.lengths(mark)) == 1]
    if len(even) != 1:
        raise UserError(
            f"The phrases of {path} hold both {given!r} and {found!r}. Say which stands between concepts, with "
            f"--phrase-separator={given!r} or --phrase-separator={found!r}."
        )
    return even[0]


def _doubt(column: Sample, mark: str) -> str:
    doubt = "" if column.has_several(mark) else doubtful_separator(column.texts)
    return doubt if doubt and recombines(column.texts, doubt) else ""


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


def _undecided(path: Path, name: str, column: Sample, mark: str, flag: str) -> UserError:
    example = next(text for text in column.texts if len(text) > 1 and mark in text)
    parts = "word" if name == "message" else "concept"
    several = f"{mark!r} stands between {parts}s" if mark else f"each character is a {parts}"
    return UserError(
        f"In {path}, a {name} such as {example[:40]!r} may be one {parts} or several. Give {flag}={mark!r} if "
        f"{several}, or {flag}=' ' if it is one."
    )
