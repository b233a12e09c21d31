"""Reads labels from the parts of a file's path, as `data.pattern` names them."""

import re
import unicodedata
from pathlib import Path

from ctd_jax.data.spelling import column_name
from ctd_jax.errors import UserError


class Pattern:
    """Names the parts of a file's last folders and, if it ends in a suffix, of its name too.

    >>> Pattern("{number}-{shape}[s]/{camera}_*.jpg").read(Path(), "cards/2-ovals/old_nikon_17.JPG")
    ('2', 'oval', 'old_nikon')
    """

    def __init__(self, text: str, file_column: str = "image") -> None:
        self._text, text = text, composed(text).replace("\\", "/").strip("/")
        pieces = re.split(r"(\{[^{}]*\}(?:\[[^][]+\])?|\*)", text)
        literals, fields = pieces[::2], [piece.lstrip("{").partition("}") for piece in pieces[1::2]]
        named = [(column_name(name), ending.strip("[]")) for name, _, ending in fields]
        self.names = [name for name, _ in named if name not in ("", "*")]
        self._endings = [ending for name, ending in named if name not in ("", "*")]
        if not self.names or len({*self.names, file_column}) <= len(self.names) or {"{", "}"} & set("".join(literals)):
            raise UserError(
                f"data.pattern is {self._text!r}; give each part a name of its own, as in {{colour}}-{{shape}}."
            )
        self._depth, self.has_file = text.count("/") + 1, bool(re.search(r"\.(\w+|\*)$", text))
        self._folders = text.split("/")[: -1 if self.has_file else None]
        marks = re.escape("".join({character for character in "".join(literals) if not character.isalnum()} | {"/"}))

        def compiled(field: str, skipped: str) -> re.Pattern[str]:
            parts = [skipped if name in ("", "*") else field for name, _ in named]
            return re.compile(
                "".join(re.escape(literal) + part for literal, part in zip(literals, [*parts, ""], strict=True)), re.I
            )

        # A * first stands for text without the pattern's separators. Each reading is tried from both ends.
        self._readings = [
            [compiled(field, star) for field in ("([^/]*?)", "([^/]*)")] for star in (f"[^{marks}]*", "[^/]*")
        ]
        self._known: dict[str, tuple[str, ...]] = {}

    def read(self, folder: Path, path: str) -> tuple[str, ...]:
        """Returns the labels in a file's `path` within `folder`, one for each of `names`."""
        text = "/".join(composed(path).split("/")[: None if self.has_file else -1][-self._depth :])
        if text not in self._known:
            self._known[text] = self._parts(text, folder / path)
        return self._known[text]

    def names_folder(self, below: int) -> bool:
        """Tells whether a label is read from the folder that lies `below` levels above the file's own."""
        return below < len(self._folders) and bool(re.search(r"\{[^{}]+\}", self._folders[-1 - below]))

    def _parts(self, text: str, path: Path) -> tuple[str, ...]:
        for reading in self._readings:
            if found := list(dict.fromkeys(match.groups() for regex in reading if (match := regex.fullmatch(text)))):
                if len(found) > 1:
                    raise UserError(
                        f"data.pattern {self._text} reads {text!r} of {path} both as {' + '.join(found[0])} and "
                        f"as {' + '.join(found[1])}; rename it, or list the labels in a metadata.csv."
                    )
                return tuple(map(_without_ending, found[0], self._endings))
        advice = "" if self.has_file else " To read the files' names, end the pattern with their suffix, or with .*"
        raise UserError(
            f"data.pattern {self._text} does not fit {text!r} of {path}; change it, or leave that file out with "
            f"data.exclude.{advice}"
        )


def _without_ending(part: str, ending: str) -> str:
    return re.sub(f"{re.escape(ending)}$", "", part, flags=re.IGNORECASE)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
