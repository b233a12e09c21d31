"""Reads the tensors of an EGG interaction from an .npz file. Nothing is unpickled."""

import contextlib
import shlex
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.metrics.corpus import CodedRows, encode
from ctd_jax.metrics.meanings import is_softmax
from ctd_jax.metrics.padding import ambiguous_end_error
from ctd_jax.metrics.places import column_names, hot_columns

MEANINGS = ("sender_input", "labels")
TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # It begins a file in torch.save's older format.
CONVERTER = (
    'import sys, numpy as np, torch; saved = torch.load(sys.argv[1], map_location="cpu", weights_only=False); '
    "fields = saved if isinstance(saved, dict) else vars(saved); "
    "np.savez(sys.argv[2], **{name: (value.float() if value.is_floating_point() else value).detach().numpy() "
    "for name, value in fields.items() if torch.is_tensor(value)})"
)


def is_interaction(path: Path) -> bool:
    """Tells an .npz file from a table. A file from `torch.save` is refused, with the command that converts it."""
    if not path.is_file():
        return path.suffix.lower() == ".npz"
    with path.open("rb") as file:
        start = file.read(32)
    members: list[str] = []
    if start.startswith(b"PK"):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    if TORCH_MAGIC in start or any(name.endswith("/data.pkl") for name in members):
        source = str(path.absolute())
        raise UserError(
            f"{path} is from torch.save. That is a pickle, which can run code, so it is not opened. If you trust it, "
            f"convert it where EGG is installed, and score the result:\n"
            f"{shlex.join(['python', '-c', CONVERTER, source, source + '.npz'])}\n"
            f"{shlex.join(['ctd', 'score', source + '.npz'])}"
        )
    return path.suffix.lower() == ".npz" or "message.npy" in members


def read_interaction(
    path: Path,
    meaning: str = MEANINGS[0],
    measured: bool = False,
    *,
    shared: bool | None = None,
    zero_ends: bool | None = None,
) -> tuple[CodedRows, CodedRows, bool | None]:
    """Reads the messages and phrases of an EGG interaction.

    Args:
        path: an .npz file.
        meaning: the name of the array that holds the phrases.
        measured: whether its rows are measurements, and not concepts.
        shared: whether a value is one concept at every place, if the user has said.
        zero_ends: whether word 0 ends a message, if the user has said.

    Returns:
        The messages, their phrases, and `shared` as far as the user or the file settles it.
    """
    arrays = _arrays(path, ("message", meaning))
    words, meanings = arrays["message"], arrays[meaning]
    if words.ndim not in (1, 2, 3) or not meanings.ndim or not words.size or len(words) != len(meanings):
        raise UserError(
            f"In {path}, message is {words.shape} and {meaning} {meanings.shape}; give a row for each round."
        )
    words = words.argmax(axis=-1) if words.ndim == 3 or is_softmax(words) else words.reshape(len(words), -1)
    if (words != np.rint(words)).any():
        raise UserError(f"In {path}, message holds numbers that are neither word ids nor a softmax over words.")
    words = words.reshape(len(words), -1).astype(np.int64)
    lengths = _lengths(words, arrays.get("message_length"), zero_ends, path)
    messages = [list(map(str, row[:length])) for row, length in zip(words.tolist(), lengths.tolist(), strict=True)]
    if measured:
        phrases = meanings.reshape(len(words), -1).astype(str).tolist()
    else:
        phrases, shared = _concepts(meanings, meaning, shared, path)
    return CodedRows(encode(messages, "messages")), CodedRows(encode(phrases, "phrases")), shared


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
            if missing := [name for name in needed if name not in arrays]:
                raise UserError(f"{path} has no array {missing[0]}, only {', '.join(stored) or 'none'}. See --phrases.")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is not a whole .npz file ({error}); save it with numpy.savez.") from error
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise UserError(f"In {path}, {name} must hold finite numbers only.")
    return {name: array.astype(np.int8) if array.dtype == bool else array for name, array in arrays.items()}


def _lengths(words: np.ndarray, stored: np.ndarray | None, zero_ends: bool | None, path: Path) -> np.ndarray:
    """Returns how many words of each message count. `stored` is EGG's `message_length`, which counts a final 0."""
    width = words.shape[1]
    before_zero = ((words == 0).cumsum(axis=1) == 0).sum(axis=1)
    if stored is None:
        if zero_ends is None and width > 1 and not words.all():
            raise ambiguous_end_error(f"{path} has no message_length that would show whether 0 ends a message", "0")
        return before_zero if zero_ends else np.full(len(words), width)
    if stored.size != len(words) or stored.min() < 0 or stored.max() > width + 1e-3:
        raise UserError(f"In {path}, message_length must hold a number from 0 to {width} for each round.")
    if (stored != np.rint(stored)).any():  # With Gumbel-softmax, EGG stores expected lengths.
        return np.full(len(words), width) if zero_ends is False else before_zero
    lengths = stored.ravel().astype(np.int64)
    if zero_ends is None:
        zero_ends = _zero_ends(lengths, before_zero, width, path)
    return np.minimum(lengths, before_zero) if zero_ends else lengths


def _zero_ends(lengths: np.ndarray, before_zero: np.ndarray, width: int, path: Path) -> bool:
    """Word 0 ends messages if the lengths are those that EGG would then give."""
    has_zero = before_zero < width
    if not np.array_equal(lengths, before_zero + has_zero):
        return False
    if (lengths == width).all() and has_zero.any() and not has_zero.all():
        if width == 1:
            return False
        raise ambiguous_end_error(
            f"In {path}, every message has the full length, and some have 0 at the last place", "0"
        )
    return True


def _concepts(meanings: np.ndarray, name: str, shared: bool | None, path: Path) -> tuple[list[list[str]], bool | None]:
    """A concept is the column of a 1 among joined one-hot vectors, or else a whole number."""
    rows = meanings.reshape(len(meanings), -1)
    columns = hot_columns(rows) if rows.shape[1] > 1 else None
    by_attribute = meanings.ndim == 3 and columns is not None and (meanings.sum(axis=-1) == 1).all()
    is_flat = rows.shape[1] == meanings.shape[-1] or meanings.ndim == 1
    if not (is_flat or by_attribute) or (rows != np.rint(rows)).any():
        raise UserError(
            f"In {path}, {name} is {meanings.dtype} {meanings.shape}, and no row of concepts for each round. Give "
            "--phrases=labels if those name the targets, or --distance=euclidean for topsim alone."
        )
    if columns is None:
        return rows.astype(np.int64).astype(str).tolist(), shared
    if shared and by_attribute:
        return meanings.argmax(axis=-1).astype(str).tolist(), True
    if shared and columns.shape[1] > 1:
        raise UserError(
            f"In {path}, {name} is joined one-hot vectors, in which each column is a concept. For --shared-concepts, "
            "save it as [rounds, attributes, values]."
        )
    return column_names(columns), True
