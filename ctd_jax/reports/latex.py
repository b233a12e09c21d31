"""Writes a booktabs table, in which any text stays text."""

import re
from collections.abc import Sequence

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # At the start of a row, this and a star would be options of the line break before it.
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
}
_SAFE = re.compile("[ -~À-ÏÑ-Ýß-ïñ-ýÿ]")  # What every LaTeX engine can set in its default font.


def escaped(text: str) -> str:
    r"""Returns LaTeX for a text. pdfLaTeX shows the code point of a letter that it lacks, and other engines the letter.

    >>> print(escaped("a_b & 50% --x"))
    a\_b \& 50\% -{}-x
    """
    pieces = []
    for character, following in zip(line := " ".join(text.split()), line[1:] + " ", strict=False):
        if character in _SPECIAL or _SAFE.match(character):
            pieces.append(_SPECIAL.get(character, character) + "{}" * (character == following == "-"))
        else:
            letter = character * character.isprintable()
            pieces.append(rf"{{\ifdefined\Umathcode {letter}\else U+{ord(character):04X}\fi}}")
    return "".join(pieces)


def tabular(header: Sequence[str], *groups: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> str:
    """Returns a `tabular` with a rule between `groups` of rows. The `notes`, for a caption, come first as comments."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = [f"% {escaped(note)}" for note in (*notes, "Needs the package booktabs.")]
    lines += [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", line(header)]
    for rows in filter(None, groups):
        lines += [r"\midrule", *map(line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
