"""Splits a column of text into sequences. How its cells are written is decided once, for the whole column."""

import ast
import re
import sys
from collections.abc import Sequence

Words = list[str | None]  # None is padding.

CERTAIN_SEPARATORS = ",;|"
POSSIBLE_SEPARATORS = ".-_/:+"  # These are also found within words, as in dark-red.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WRAPPED = rf"[\w.]+\((?P<wrapped>{_QUOTED}|[^\s,()\[\]]+)(?:,[^()]*)?\)"  # As in np.int64(3) and tensor(3).
_BARE = rf"""(?:b(?=['"]))?(?P<bare>{_QUOTED}|[^\s,()\[\]{{}}]+)"""
_ITEMS = re.compile(rf"(?:{_WRAPPED}|{_BARE})(?:[\s,]+|$)")
# A list, a tuple or a set, alone or as NumPy, PyTorch, JAX and TensorFlow print an array. It may be a batch of one.
_PRINTED = re.compile(r"[\w.]+\(\[(.*)\](?:,[^\[\]]*)?\)|\[(.*)\]|\((.*)\)|\{(.*)\}|set\(()\)", re.DOTALL)
_PADDING = ("None", "null", "nan", "NaN", "<NA>", "--")  # The last is a masked array's.


def printed_sequence(cell: str) -> Words | None:
    """Reads a sequence as Python tools print one. Returns None for other text, such as `[CLS] a [SEP]`.

    >>> [printed_sequence(cell) for cell in ("[0,2]", "tensor([0., 2.])", "['dark red' 'star']", "(0, None)", "a")]
    [['0', '2'], ['0.', '2.'], ['dark red', 'star'], ['0', None], None]
    """
    if not (whole := _PRINTED.fullmatch(cell)):
        return None
    inside = whole[whole.lastindex or 0].strip()
    if inside.startswith("["):
        return printed_sequence(inside)
    words: Words = []
    place = 0
    while place < len(inside):
        if not (item := _ITEMS.match(inside, place)):
            return None
        words.append(_word(item["wrapped"] or item["bare"]))
        place = item.end()
    return words


def is_nested(cell: str) -> bool:
    """Tells a printed matrix, or a printed sequence that was cut short, from words."""
    return bool(re.match(r"([\w.]+\()?[\[(]\s*[\[(].*[\])]$|([\w.]+\(\[|\[[-\d'\"][^\]]*[ ,][^\]]*$)", cell, re.DOTALL))


def split(cell: str, separator: str) -> Words:
    """Cuts a cell into words. A space means any white space, and an empty separator cuts it into characters."""
    if separator in (" ", ""):
        return list(map(sys.intern, cell.split() if separator else "".join(cell.split())))
    return [sys.intern(word.strip()) or None for word in cell.split(separator)]


def certain_separator(cells: Sequence[str]) -> str:
    """Returns the mark that stands between the words of a column, or a space if there is no other."""
    spaced = [cell for cell in cells if len(cell.split(maxsplit=1)) > 1]
    for mark in CERTAIN_SEPARATORS:
        marked = sum(mark in cell for cell in cells)
        if marked > sum(mark not in cell for cell in spaced) and not _is_a_word(mark, spaced):
            return mark
    return " "


def possible_separator(cells: Sequence[str]) -> str:
    """Returns a mark that stands within most of a column's cells, where each is a single word, or else nothing."""
    if any(len(cell.split(maxsplit=1)) > 1 for cell in cells):
        return ""
    counts = {mark: sum(mark in cell[1:-1] for cell in cells) for mark in POSSIBLE_SEPARATORS}
    return next((mark for mark, count in counts.items() if count and 2 * count >= len(cells)), "")


def recombines(cells: Sequence[str], mark: str) -> bool:
    """Tells whether cutting the cells at `mark` gives first and last parts that vary and recur, as words do.

    The parts of `msg_17`, `3.0`, `colour_red` and `0.2841` do not.
    """
    parts = [cell.split(mark) for cell in set(cells) if mark in cell[1:-1]]
    return all(1 < len({part[end] for part in parts}) <= 0.75 * len(parts) for end in (0, -1))


def _is_a_word(mark: str, spaced: Sequence[str]) -> bool:
    """Whether the mark is itself one of the words, as a comma is in `a b , c`."""
    lone = sum(mark in (words := cell.split()) and set(words[1::2]) != {mark} for cell in spaced)
    return 2 * lone > sum(mark in cell for cell in spaced)


def _word(text: str) -> str | None:
    if not re.fullmatch(_QUOTED, text):
        return None if text in _PADDING else sys.intern(text)
    try:
        return sys.intern(ast.literal_eval(text) if "\\" in text else text[1:-1])
    except (SyntaxError, ValueError):
        return text[1:-1]
