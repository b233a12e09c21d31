"""Reads the tensors of an EGG interaction from an .npz file. Nothing is unpickled."""

import logging
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.metrics.corpus import CodedRows, encode

MEANINGS = ("sender_input", "labels")
log = logging.getLogger(__name__)


def read_interaction(
    path: str | Path, meaning: str = MEANINGS[0], measured: bool = False
) -> tuple[CodedRows, CodedRows]:
    """Returns the messages, and as their phrases the array `meaning`, whose rows are concepts unless `measured`."""
    arrays = _arrays(user_path(path), ("message", meaning))
    words, meanings = arrays["message"], arrays[meaning]
    if words.ndim not in (1, 2, 3) or not meanings.ndim or not words.size or len(words) != len(meanings):
        raise UserError(
            f"In {path}, message is {words.shape} and {meaning} {meanings.shape}; give a row for each round."
        )
    words = words.argmax(axis=-1) if words.ndim == 3 or _is_relaxed(words) else words.reshape(len(words), -1)
    if (words != np.rint(words)).any():
        raise UserError(f"In {path}, message holds numbers that are neither word ids nor a softmax over words.")
    words = words.reshape(len(words), -1).astype(np.int64)
    lengths = _lengths(words, arrays.get("message_length"), path)
    messages = [list(map(str, row[:length])) for row, length in zip(words.tolist(), lengths.tolist(), strict=True)]
    phrases = meanings.reshape(len(words), -1).astype(str).tolist() if measured else _concepts(meanings, meaning, path)
    return CodedRows(encode(messages, "messages")), CodedRows(encode(phrases, "phrases"))


def _arrays(path: Path, needed: tuple[str, ...]) -> dict[str, np.ndarray]:
    arrays = {}
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            for name in {*needed, "message_length"} & set(stored):
                try:
                    arrays[name] = stored[name]
                except ValueError as error:  # NumPy pickles the None that EGG has for a tensor that it did not keep.
                    if name in needed:
                        raise UserError(f"In {path}, {name} is no plain array ({error}); save it as one.") from error
                    log.warning("note: %s is no plain array, and is passed over.", name)
            if missing := [name for name in needed if name not in arrays]:
                raise UserError(f"{path} has no array {missing[0]}, only {', '.join(stored) or 'none'}. See --phrases.")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is not a whole .npz file ({error}); save it with numpy.savez.") from error
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise UserError(f"In {path}, {name} must hold finite numbers only.")
    return {name: array.astype(np.int8) if array.dtype == bool else array for name, array in arrays.items()}


def _is_relaxed(words: np.ndarray) -> bool:
    """Gumbel's message of one word is `[rounds, vocabulary]`."""
    fits = words.ndim == 2 and words.shape[1] > 1 and words.dtype.kind == "f"
    return fits and words.min() >= 0 and np.allclose(words.sum(axis=1), 1, atol=1e-2)


def _lengths(words: np.ndarray, given: np.ndarray | None, path: str | Path) -> np.ndarray:
    """Word 0 ends a message, unless there are no lengths, or all are full although some message goes on past a 0."""
    full, is_end = np.full(len(words), words.shape[1]), words == 0
    if given is None:
        return full
    if given.size != len(words) or given.min() < 0 or given.max() > words.shape[1] + 1e-3:
        raise UserError(f"In {path}, message_length must hold a number from 0 to {words.shape[1]} for each round.")
    given = given.ravel()
    if (given == full).all() and (is_end[:, :-1].any() or not is_end[:, -1].all()):
        return full
    before_the_end = (is_end.cumsum(axis=1) == 0).sum(axis=1)
    expected = (given != np.rint(given)).any()  # Gumbel's are means over where a message may stop.
    return before_the_end if expected else np.minimum(before_the_end, given.astype(np.int64))


def _concepts(meanings: np.ndarray, name: str, path: str | Path) -> list[list[str]]:
    """A concept is the column of a 1 among joined one-hot vectors, or else a column with its value."""
    rows = meanings.reshape(len(meanings), -1)
    binary = rows.shape[1] > 1 and np.isin(rows, (0, 1)).all()
    by_attribute = meanings.ndim == 3 and binary and (meanings.sum(axis=-1) == 1).all()
    if (meanings.ndim > 2 and not by_attribute and rows.shape[1] != meanings.shape[-1]) or (
        rows != np.rint(rows)
    ).any():
        raise UserError(
            f"In {path}, {name} is {meanings.dtype} {meanings.shape}, and no row of concepts for each round. Give "
            "--phrases=labels if those name the targets, or --distance=euclidean for topsim alone."
        )
    if binary and not np.ptp(ones := rows.sum(axis=1)) and ones[0]:
        return [[f"column {own}" for own in row] for row in np.nonzero(rows)[1].reshape(len(rows), -1).tolist()]
    return [[f"column {column}={value}" for column, value in enumerate(row)] for row in rows.astype(np.int64).tolist()]
