"""How large a user's data set may be. docs/how-to/own-data.md lists the limits."""

from collections.abc import Mapping
from pathlib import Path

from ctd_jax.errors import UserError

MAX_ROWS = 1_000_000
MAX_ATTRIBUTES = 64
MAX_CONCEPTS = 1000
MAX_INPUT_BYTES = 8 * 10**9


def check_rows(path: Path, rows: int, bytes_each: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{path} has {rows:,} objects, and the limit is {MAX_ROWS:,}; take a sample.")
    if rows * bytes_each > MAX_INPUT_BYTES:
        raise UserError(
            f"{rows:,} pictures of {path} would take {rows * bytes_each / 1e9:.1f} GB, and the limit is "
            f"{MAX_INPUT_BYTES // 10**9}; lower data.image_size, set data.backbone or take a sample."
        )


def check_concepts(sizes: Mapping[str, int], rows: int) -> None:
    """`sizes` counts each attribute's values in the first `rows` rows. One that never varies is no attribute."""
    sizes = {name: size for name, size in sizes.items() if size > 1}
    if len(sizes) > MAX_ATTRIBUTES:
        raise UserError(
            f"{len(sizes):,} attributes vary within {rows:,} rows; pick at most {MAX_ATTRIBUTES} with "
            "data.attributes, or name measurements in data.features and columns of 0 and 1 in data.tags."
        )
    if (total := sum(sizes.values())) > MAX_CONCEPTS:
        largest = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"The attributes make {total:,} concepts within {rows:,} rows, and the limit is {MAX_CONCEPTS:,}. "
            f"{largest} alone has {sizes[largest]:,} values. Name a measurement in data.bins or data.features, "
            "lists in data.tags, sentences in data.text_column and an id in data.group. Or pick the other columns "
            "with data.attributes, or set data.min_count to leave out rare values."
        )
