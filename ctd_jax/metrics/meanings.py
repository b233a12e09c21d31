"""Tells concepts from measurements. Only topsim has a meaning for measurements, or for pixels."""

import numbers
import re
from collections.abc import Hashable, Iterable

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.metrics.corpus import ABSENT, MAX_LENGTH, CodedRows, Sequences, Tensor, encode, row_ids

MAX_LEVELS = 64  # Fractions that take more values than this at one place are measurements.
PIXELS = 64  # A phrase of this many numbers is taken for pixels, unless the caller says that they are concepts.
SURELY_PIXELS = 256  # A phrase of this many is taken for pixels in any case.
CURE = (
    "Give concepts, such as class ids. For topsim alone, choose a distance between them: "
    "distance='euclidean' in Python, or --distance=euclidean."
)
SAMPLE = 20_000  # Rounds of a file that are looked at for measurements.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


def as_vectors(rows: Iterable[Tensor]) -> np.ndarray:
    """Returns `[rounds, numbers]`. A round's numbers may have any shape, as a picture's do."""
    try:
        listed = [_plain_array(row) for row in rows] if not hasattr(rows, "ndim") else _plain_array(rows)
        vectors = np.asarray(listed, float)
    except (ValueError, TypeError) as error:
        raise UserError(f"With this distance, each phrase must be the same count of numbers ({error}).") from error
    if not vectors.size or not np.isfinite(vectors).all():
        raise UserError("With this distance, the phrases must be finite numbers.")
    return vectors.reshape(len(vectors), -1)


def refuse_pictures(phrases: Tensor, declared: bool) -> None:
    """Refuses phrases that look like pixels. `declared` is whether the caller has given `shared_concepts`."""
    first = phrases if hasattr(phrases, "ndim") else phrases[:1]
    try:
        sample = np.asarray(_plain_array(first[:100]) if hasattr(first, "ndim") else list(map(_plain_array, first)))
    except ValueError:
        return
    if sample.dtype.kind not in "biuf" or sample.ndim < 2 or not sample.size:
        return
    one_hot = sample.ndim == 3 and sample.min() >= 0 and np.allclose(sample.sum(axis=2), 1, atol=1e-2)
    max_numbers = SURELY_PIXELS if declared else PIXELS
    if (sample.ndim == 2 and sample.shape[1] >= max_numbers) or (sample.ndim > 2 and not one_hot):
        raise UserError(
            f"Each phrase is an array of shape {sample.shape[1:]}, which looks like a picture, features or one-hot "
            f"vectors. {CURE}"
        )


def refuse_measurements(sequences: Sequences, name: str, values: Iterable[Hashable]) -> None:
    """Refuses continuous `values`, one for each symbol. A few fractions that recur, as sizes 0.5 and 1.5, pass."""
    fractions = np.array([isinstance(value, numbers.Real) and value % 1 != 0 for value in values] + [False])
    if not fractions.any():
        return
    codes, distinct = sequences.codes, int(row_ids(sequences.codes).max()) + 1
    levels = [len(np.unique(column[column != ABSENT])) for column in codes.T if fractions[column].any()]
    each_identifies_row = len(levels) > 2 and min(levels) == distinct
    if max(levels) > min(MAX_LEVELS, len(codes) / 2) or each_identifies_row:
        cure = CURE if name == "phrases" else "Give word ids, such as the argmax of each word's vector."
        raise UserError(f"The {name} hold continuous values, and these scores count equal ones. {cure}")


def refuse_written_measurements(rows: CodedRows, name: str) -> None:
    """Does what `refuse_measurements` does for a file, where every value is text."""
    sample = encode(rows[:: max(1, len(rows) // SAMPLE)], name)
    refuse_measurements(sample, name, map(as_number, sample.symbols))


def as_number(word: object) -> float | str:
    return float(text) if _NUMBER.fullmatch(text := str(word)) else text


def is_softmax(rows: np.ndarray) -> bool:
    """Tells whether each row of a matrix is a one-hot or relaxed vector, as Gumbel's message of one word is."""
    if rows.ndim != 2 or not rows.size or rows.shape[1] < 2 or rows.dtype.kind != "f":
        return False
    return bool(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=1e-2))


def starts_with_bits(phrases: Tensor) -> bool:
    """Tells whether the first phrase is a vector of zeros and ones."""
    first = phrases[:1]
    try:
        row = np.asarray(_plain_array(first) if hasattr(first, "ndim") else list(map(_plain_array, first)))
    except ValueError:
        return False
    return row.ndim == 2 and row.dtype.kind in "biuf" and row.size <= MAX_LENGTH and bool(np.isin(row, (0, 1)).all())


def float_matrix(rows: Tensor) -> np.ndarray | None:
    """Returns an array or a tensor of floats with two axes as NumPy's, and None for anything else."""
    if getattr(rows, "ndim", 0) != 2 or "float" not in str(getattr(rows, "dtype", "")):
        return None
    return np.asarray(_plain_array(rows), float)


def _plain_array(values: Tensor) -> Tensor:
    """Converts a PyTorch tensor, which NumPy cannot take if it has a gradient or is on an accelerator."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values
