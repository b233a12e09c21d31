"""Turns a column's cells into text: one spelling for each value, and an empty text for what is unknown."""

import collections
import json
import re
from collections.abc import Collection, Sequence

from ctd_jax.data.spelling import column_name, folded, plain, usual_spellings
from ctd_jax.data.table import Cell, Table
from ctd_jax.errors import UserError
from ctd_jax.settings import listed

AUTO = "auto"
YES, NO = {"1", "true", "yes", "y", "t", "x"}, {"0", "-1", "false", "no", "n", "f"}
# What pandas, NumPy, R, SQL, spreadsheets and people write for a missing value. The first set is read in any case.
MARKS = {"na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "<null>", "\\n", "?"}
EXACT_MARKS = {"None", "NaT", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"}
DASHES = {"-", "--", "\u2013", "\u2014", "."}  # They may also mean none, no or zero.
# A mark of a missing value could be a real value if half of the column's other values match its pattern.
_SIMILAR_VALUES = {
    "NA": r"[A-Z]{2}|EMEA|APAC|LATAM",
    "Na": r"[A-Z][a-z]?",
    "na": r"[a-z]{2}",
    "NAN": r"[A-Z]{3}",
    "Nan": r"[A-Z][a-z]+",
    "nan": r"[a-z]{2,4}",
    "None": r".*[^\W\d_e].*",
    "none": r".*[^\W\d_e].*",
    "?": r"\W+",
}
_LONGEST_MARK = 8


def distinct_cells(table: Table, name: str) -> set[Cell]:
    try:
        return set(table.columns[name])
    except TypeError as error:
        row, cell = next(pair for pair in enumerate(table.columns[name]) if isinstance(pair[1], list | dict))
        cure = "name a list of tags in data.tags, or pick the other columns with data.attributes"
        raise table.error(
            row, f"{name} is {json.dumps(cell, default=str)[:40]}, but a cell holds one value; {cure}."
        ) from error


def text_of(cell: Cell) -> str:
    """Returns a cell as text, which is empty if the cell is missing or invisible."""
    if cell is None:
        return ""
    if not isinstance(cell, str):
        return json.dumps(cell)
    return cell.strip() if cell.isascii() or plain(cell) else ""


def texts_of(table: Table, name: str) -> list[str]:
    texts = {cell: text_of(cell) for cell in distinct_cells(table, name)}
    return list(map(texts.__getitem__, table.columns[name]))


def are_flags(values: Collection[str]) -> bool:
    return all(folded(value) in YES | NO for value in values)


def is_usual_mark(text: str) -> bool:
    if len(text) > _LONGEST_MARK or text[-1:].isdigit():  # Folding every id and number would be slow.
        return False
    return text in EXACT_MARKS or folded(text) in MARKS


class ColumnReader:
    """Reads the columns of one table as `data.missing` says, and keeps `notes` of how it interpreted them.

    A mark is a text, such as NA, that stands for a missing value.
    """

    def __init__(self, table: Table, missing: str = AUTO) -> None:
        self.table, self.is_auto = table, missing == AUTO
        self._unknown: dict[str, list[str]] = {}  # The columns that have each mark.
        self._respelt: list[str] = []
        self._marks: list[tuple[str, str]] = []  # Each with its column, or with an empty text if it is for all.
        for entry in () if self.is_auto else listed(missing):
            name, colon, mark = entry.partition(":")
            is_for_one = colon and column_name(name) in table.columns
            self._marks.append((column_name(name), plain(mark)) if is_for_one else ("", plain(entry)))

    @property
    def notes(self) -> list[str]:
        unknown = [
            f"{mark} is read as unknown (data.missing) in {', '.join(dict.fromkeys(names))}."
            for mark, names in sorted(self._unknown.items())
        ]
        return [*unknown, *self._respelt]

    def values(self, name: str) -> list[str]:
        """Returns each object's value of an attribute."""
        texts = texts_of(self.table, name)
        counts = collections.Counter(texts)
        if self.is_auto and name not in self.table.classes:
            self._refuse_minus_one(name, texts, counts.keys() - {""})
        marks = self.marks(name, counts.keys() - {""}, texts)
        changes = self.spellings(name, {text: count for text, count in counts.items() if text not in marks})
        changes |= dict.fromkeys(marks, "")
        return list(map(changes.get, texts, texts)) if changes else texts

    def marks(self, name: str, values: set[str], cells: Sequence[Cell]) -> set[str]:
        """Returns those of a column's `values` that mean unknown. `cells` has each row's value, or a tuple of them."""
        if not self.is_auto:
            found = self.listed_marks(name, values)
        elif name in self.table.classes:
            found = set()
        else:
            found = set(filter(is_usual_mark, values))
            dashes = values & DASHES
            others = values - found - dashes
            if dashes and any(re.fullmatch(r"\W+", value) for value in others):  # Among signs, a dash is one too.
                dashes = set()
            for mark in sorted(found | dashes):
                if mark in dashes or _could_be_a_value(mark, others):
                    raise self.ambiguity_error(name, mark, cells, others)
        for mark in found:
            self._unknown.setdefault(mark, []).append(name)
        return found

    def spellings(self, name: str, counts: dict[str, int]) -> dict[str, str]:
        usual = usual_spellings(counts)
        if changed := sorted(text for text in usual if plain(text) != usual[text]):
            self._respelt.append(f"In {name}, case and width make no difference: {changed[0]} is {usual[changed[0]]}.")
        return usual

    def ambiguity_error(self, name: str, mark: str, cells: Sequence[Cell], others: Collection[str]) -> UserError:
        """Returns the error for a mark that could also be a value. It names the first row that has the mark."""
        row = next(row for row, cell in enumerate(cells) if mark in (cell if isinstance(cell, tuple) else (cell,)))
        beside = f" like {' and '.join(sorted(others)[:2])}" if others else ""
        return self.table.error(
            row,
            f"{name} is {mark}, which may mean unknown or be a value{beside}. List all the marks of unknown in "
            f"data.missing, as in data.missing='{mark}', or give data.missing='' to keep them all as values.",
        )

    def listed_marks(self, name: str, values: set[str]) -> set[str]:
        """Returns the values that `data.missing` lists. Case is ignored, unless that would catch a value such as Na."""
        marks = {mark for column, mark in self._marks if column in ("", name)}
        any_case = set(map(folded, marks))
        found = {value for value in values if folded(value) in any_case} if marks else set()
        return {value for value in found if plain(value) in marks or not _could_be_a_value(value, values - found)}

    def _refuse_minus_one(self, name: str, texts: list[str], values: set[str]) -> None:
        """Beside classes that are numbered from 0, -1 often stands for no label."""
        for mark in sorted(values & {"-1", "-1.0"}):
            others = {plain(value) for value in values if not is_usual_mark(value)} - {"-1"}
            if len(others) > 2 and "0" in others and all(map(str.isdecimal, others)):
                raise self.ambiguity_error(name, mark, texts, others)


def _could_be_a_value(mark: str, others: set[str]) -> bool:
    """Tells whether a mark looks like the column's other values, as NA does among country codes.

    >>> [_could_be_a_value("NA", others) for others in ({"DE", "FR"}, {"M", "F"}, {"YES", "NO"}, {"red"})]
    [True, False, False, False]
    """
    if mark not in _SIMILAR_VALUES or are_flags(others):
        return False
    similar = re.compile(_SIMILAR_VALUES[mark])
    return 2 * sum(bool(similar.fullmatch(value)) for value in others) >= len(others)
