"""Takes end tokens and padding out of a file's messages, and refuses a word that may be either."""

import itertools
import logging
import re
import shlex
from pathlib import Path

import numpy as np

from ctd_jax.data.spelling import MISSING, plain
from ctd_jax.errors import UserError
from ctd_jax.metrics.corpus import CodedRows, Sequences, encode

USUAL = MISSING | {"0", "-1", "-100", "PAD", "pad", "EOS", "eos"}
_END = re.compile(r"<(eos|/s)>|\[eos\]", re.IGNORECASE)
_FILLER = re.compile(r"<(pad|sos|bos|s)>|\[(pad|sos|bos)\]", re.IGNORECASE)
log = logging.getLogger(__name__)


def without_padding(path: Path, messages: CodedRows, phrases: CodedRows, end_token: str | None) -> CodedRows:
    """Cuts each message at its end token, and drops padding. Tokens such as `<eos>` and `<pad>` are recognised.

    Args:
        path: names the file in errors.
        messages, phrases: the file's rounds. The phrases help to tell padding from a word.
        end_token: the word that the user named, if any.

    Returns:
        The messages with only their words.

    Raises:
        UserError: if no message has `end_token`, or if there is no end token but some word looks like one.
    """
    words = list(map(str, messages.sequences.symbols))
    ends, fillers = set(filter(_END.fullmatch, words)), set(filter(_FILLER.fullmatch, words))
    if ends or fillers:
        log.info("note: %s is not scored; --no-end-token keeps it.", " and ".join(sorted(ends | fillers)))
    if end_token is not None:
        named = {word for word in words if plain(word) == plain(end_token)}
        if not named:
            raise UserError(f"No message of {path} holds {end_token!r}; mend --end-token, or leave it out.")
        ends |= named
    if ends or fillers:
        cut = (itertools.takewhile(lambda word: word not in ends, message) for message in messages)
        messages = CodedRows(encode(([word for word in message if word not in fillers] for message in cut), "messages"))
    if not ends and (word := _likely_padding(messages.sequences, phrases.sequences)) is not None:
        raise ambiguous_end_error(f"In {path}, {word!r} only ever ends a message", word)
    return messages


def ambiguous_end_error(cause: str, word: str) -> UserError:
    return UserError(
        f"{cause}. Give --end-token={shlex.quote(word)} if it is an end token or padding, or --no-end-token if it is "
        "a word."
    )


def _likely_padding(messages: Sequences, phrases: Sequences) -> str | None:
    """Returns a word that looks like padding or an end token, among those that no other word ever follows."""
    codes, lengths = messages.codes, messages.lengths
    if codes.shape[1] == 1:
        return None
    inner = np.zeros(len(messages.symbols), bool)
    for place, following in itertools.pairwise(codes.T):
        inner[place[(place != following) & (following >= 0)]] = True
    last = codes[np.arange(len(codes)), lengths - 1]
    final = np.unique(last[lengths > 1])
    final = final[~inner[final]]
    usual = [code for code in final if plain(str(messages.symbols[code])) in USUAL]
    if np.ptp(lengths):  # Nothing is padded. An end token ends every message that stops before the limit.
        likely = [code for code in usual if (last[lengths < lengths.max()] == code).all()]
        likely += [code for code in final if (last == code).all()]
    else:
        doubled = np.intersect1d(final, last[(codes[:, -2] == last) & (codes[:, 0] != last)])
        likely = [code for code in usual if code in doubled or not _names_a_concept(last == code, phrases)]
        likely += list(doubled) if len(doubled) == 1 else []  # There is only one word for padding.
    return str(messages.symbols[likely[0]]) if likely else None


def _names_a_concept(said: np.ndarray, phrases: Sequences) -> bool:
    """Tells whether a word is said in just those rounds that have one value of an attribute."""
    if said.all() or np.ptp(phrases.lengths):
        return False
    return any(np.array_equal(column == column[said.argmax()], said) for column in phrases.codes.T)
