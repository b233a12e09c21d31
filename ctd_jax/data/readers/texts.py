"""A user's texts, such as sentences or short documents."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from ctd_jax.data.media import TEXTS
from ctd_jax.data.spelling import folded

EXCERPT = 240  # The characters of a text that a report shows.


class Texts:
    """A list of texts, each with a name that says where it was found."""

    medium = TEXTS

    def __init__(self, texts: Sequence[str], names: Sequence[str]) -> None:
        self.texts = [text.encode(errors="replace").decode() for text in texts]  # JSON may hold half of an emoji.
        self.names = names

    def __len__(self) -> int:
        return len(self.names)

    def cache_keys(self) -> list[bytes]:
        return [hashlib.sha256(text.encode()).digest()[:16] for text in self.texts]

    def contents(self) -> Iterator[bytes]:
        """Yields what copies have in common. Texts that differ only in case or spacing are copies."""
        return (folded(text).encode() for text in self.texts)

    def excerpt(self, row: int) -> dict[str, str]:
        return {"text": shortened(self.texts[row], EXCERPT)}


def shortened(text: str, length: int) -> str:
    """Puts a text on one line of printable characters, and cuts off what is too long.

    >>> shortened("two\\nlines of text", 12)
    'two lines o…'
    """
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return line if len(line) <= length else line[: length - 1] + "…"
