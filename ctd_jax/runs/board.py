"""Learning curves as TensorBoard events."""

import collections
import functools
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ctd_jax.files import writable

PREFIX = "events.out.tfevents."


def write_events(folder: Path, stage: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Adds the rows that are not there yet, as one more file for each seed. A file is named after its last step."""
    by_seed = collections.defaultdict(list)
    for row in rows:
        by_seed[folder / stage / f"seed-{row['seed']}"].append(row)
    for place, seed_rows in by_seed.items():
        written = max((int(path.name.removeprefix(PREFIX)) for path in place.glob(f"{PREFIX}*")), default=-1)
        if new := [row for row in seed_rows if row["step"] > written]:
            with writable(folder):
                place.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
                    _write(draft, stage, new)
                    next(Path(draft).iterdir()).replace(place / f"{PREFIX}{new[-1]['step']:010}")


def _write(folder: str, stage: str, rows: Sequence[Mapping[str, Any]]) -> None:
    with _writer_class()(folder) as writer:
        for row in rows:
            for name, value in row.items():
                if name not in ("seed", "step") and value:
                    writer.add_scalar(f"{stage}/{name}", float(value), row["step"])


@functools.cache
def _writer_class() -> Any:
    """tensorboardX imports PyTorch and cloud storage if they are there, which takes seconds. So they are hidden."""
    hidden = [name for name in ("torch", "boto3", "google.cloud.storage") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        from tensorboardX import SummaryWriter
    finally:
        for name in hidden:
            del sys.modules[name]
    return SummaryWriter
