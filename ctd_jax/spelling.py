"""When two texts are one value written twice, and when they only look as if they might be."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

# What pandas, NumPy, R, SQL and spreadsheets write for a missing value.
MISSING = frozenset({"nan", "NaN", "NAN", "NaT", "NA", "<NA>", "N/A", "n/a", "#N/A", "None", "null", "NULL", "?"})
RARER = 5  # A value that is this many times rarer than a near twin is likely a slip.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_WHOLE = re.compile(r"(-?\d+)\.0*")


def plain(text: str) -> str:
    """Returns the one form of all the ways to write a value.

    >>> [plain(text) for text in ("2.0", "-0.", "cafe\\u0301", "dark\\u00a0 red", "007", "1.10")]
    ['2', '0', 'café', 'dark red', '007', '1.10']
    """
    text = " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())
    text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
    return "0" if text == "-0" else text


def respellings(distinct: Iterable[str]) -> dict[str, str]:
    """Maps each value that occurs in several forms to its plain one. A value with a single form keeps it."""
    forms = collections.defaultdict(list)
    for text in distinct:
        forms[plain(text)].append(text)
    return {text: form for form, texts in forms.items() if len(texts) > 1 for text in texts}


def look_alikes(counts: Mapping[str, int]) -> Iterator[tuple[str, str, str]]:
    """Yields how two of these values differ, and the two, where that may be an accident. `counts` has their uses."""
    values = sorted(counts)
    folded = [value.casefold() for value in values]
    for first, second in np.argwhere(np.triu(cdist(folded, folded, scorer=OSA.distance, score_cutoff=3) <= 3, 1)):
        rarer, commoner = sorted((counts[values[first]], counts[values[second]]))
        short, long = sorted((folded[first], folded[second]), key=len)
        if how := _difference(short, long, RARER * rarer <= commoner):
            yield how, values[first], values[second]
    numbers = sorted((float(value), value) for value in values if re.fullmatch(r"[-+]?\d{0,15}[.]?\d{1,15}", value))
    for (number, one), (next_number, other) in itertools.pairwise(numbers):
        if number == next_number:
            yield "in how a number is written", one, other


def _difference(short: str, long: str, one_is_rare: bool) -> str:
    if short == long:
        return "in case"
    if len(short) > 1 and long in (f"{short}s", f"{short}es", re.sub("y$", "ies", short), re.sub("fe?$", "ves", short)):
        return "by a plural"
    if _unaccented(short) == _unaccented(long):
        return "by an accent"
    if OSA.distance(short, long) > 1 or re.findall(r"-?\d+", short) != re.findall(r"-?\d+", long):
        return ""
    # Codes such as "type a" and "type b", and rhymes such as "pink" and "mink", are usually meant.
    words = sorted(set(re.split(r"[\W_]+", short)) ^ set(re.split(r"[\W_]+", long)), key=len)
    likely = not words or (len(words[-1]) > 3 and (len(words) != 2 or words[0][:1] == words[1][:1]))
    return "by one character" if likely or (one_is_rare and len(words[-1]) > 2) else ""


def _unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))
