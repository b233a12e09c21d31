"""When two texts are one value written twice, and when they only look as if they might be."""

import collections
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

# What pandas, NumPy, R, SQL and spreadsheets write for a missing value.
MISSING = frozenset({"nan", "NaN", "NAN", "NaT", "NA", "<NA>", "N/A", "n/a", "#N/A", "None", "null", "NULL", "?"})
RARER = 5  # A value that is this many times rarer than a nearly equal one is probably a typo.
_INVISIBLE = dict.fromkeys(map(ord, "\x00\u00ad\u200b\u2060\ufeff"))
_OTHER_WIDTHS = re.compile("[\uff01-\uffee]+")
_WHOLE = re.compile(r"(-?\d+)\.0*")


def plain(text: str) -> str:
    """Normalises white space, Unicode and whole numbers, so that all the ways to write a value become one.

    >>> [plain(text) for text in ("2.0", "-0.", "cafe\\u0301", "dark\\u00a0 red", "007", "1.10")]
    ['2', '0', 'café', 'dark red', '007', '1.10']
    """
    text = " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())
    text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
    return "0" if text == "-0" else text


def folded(text: str) -> str:
    """Does what `plain` does, and also removes differences of case and of character width.

    >>> [folded(text) for text in ("Coffee", "COFFEE ", "\\uff43offee", "x\\u00b2")]
    ['coffee', 'coffee', 'coffee', 'x²']
    """
    return plain(_OTHER_WIDTHS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text).casefold())


@functools.lru_cache(4096)
def column_name(text: str) -> str:
    """Normalises the name of a column: in lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split()).lower()


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Maps each value that is spelt in several ways to the commonest. In a tie, lower case wins.

    >>> usual_spellings({"Tea": 1, "tea": 1, "OAT": 3, "oat": 2, "Soy": 1})
    {'Tea': 'tea', 'tea': 'tea', 'OAT': 'OAT', 'oat': 'OAT'}
    """
    concepts = collections.defaultdict(list)
    for text in counts:
        concepts[folded(text)].append(text)
    usual: dict[str, str] = {}
    for concept, texts in concepts.items():
        if len(texts) > 1:
            uses = collections.Counter[str]()
            for text in texts:
                uses[plain(text)] += counts[text]
            _, _, commonest = max((count, form == concept, form) for form, count in uses.items())
            usual |= dict.fromkeys(texts, commonest)
    return usual


def similar_spellings(counts: Mapping[str, int]) -> Iterator[tuple[str, str, str]]:
    """Finds pairs of values that may be one concept, misspelt.

    Args:
        counts: how often each value occurs.

    Yields:
        How the two differ, in words, and the two values.
    """
    values = sorted(counts)
    bare = [_unaccented(value.casefold()) for value in values]
    digits = np.unique([" ".join(re.findall(r"-?\d+", value)) for value in values], return_inverse=True)[1]
    near = (cdist(bare, bare, scorer=OSA.distance, score_cutoff=1) <= 1) & (digits[:, None] == digits)
    places = {text: place for place, text in enumerate(bare)}
    plurals = {
        (place, places[plural]) for place, text in enumerate(bare) for plural in _plurals(text) if plural in places
    }
    plurals = {(min(pair), max(pair)) for pair in plurals}
    for first, second in sorted(plurals | set(map(tuple, np.argwhere(np.triu(near, 1)).tolist()))):
        value_a, value_b = values[first], values[second]
        rarer, commoner = sorted((counts[value_a], counts[value_b]))
        if bare[first] == bare[second]:
            yield "by an accent", value_a, value_b
        elif _words(bare[first]) == _words(bare[second]):
            yield "by a space, hyphen or underscore", value_a, value_b
        elif (first, second) in plurals:
            yield "by a plural", value_a, value_b
        elif _is_a_typo(bare[first], bare[second], RARER * rarer <= commoner):
            yield "by one character", value_a, value_b
    numbers = sorted((float(value), value) for value in values if re.fullmatch(r"[-+]?\d{0,15}[.]?\d{1,15}", value))
    for (number, value_a), (next_number, value_b) in itertools.pairwise(numbers):
        if number == next_number:
            yield "in how a number is written", value_a, value_b


def _plurals(text: str) -> set[str]:
    forms = {f"{text}s", f"{text}es", re.sub("y$", "ies", text), re.sub("fe?$", "ves", text)}
    return forms - {text} if len(text) > 2 else set()


def _words(text: str) -> list[str]:
    return re.split(r"(?<=\w)[ _-](?=\w)", text)


def _is_a_typo(first: str, second: str, one_is_rare: bool) -> bool:
    """Codes such as "type a" and "type b", and rhymes such as "pink" and "mink", are usually meant."""
    words = sorted(set(re.split(r"[\W_]+", first)) ^ set(re.split(r"[\W_]+", second)), key=len)
    if not words:
        return True
    if words == [""]:  # A stray full stop, or a grade such as A+.
        return one_is_rare and min(len(first), len(second)) > 2
    likely = len(words[-1]) > 3 and (len(words) != 2 or words[0][:1] == words[1][:1])
    return likely or (one_is_rare and len(words[-1]) > 2)


def _unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))
