"""The folders of runs that train together. Each run's seeds are a slice of the seed axis."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ctd_jax.folder import RunFolder
from ctd_jax.training import checkpoints
from ctd_jax.training.board import write_events
from ctd_jax.training.hosts import from_leader
from ctd_jax.training.loop import Fit, Selected

SNAPSHOTS_KEPT = 2
log = logging.getLogger(__name__)


class Store:
    """Every process calls the methods alike. The first does the work on disk, and shares what it reads."""

    def __init__(self, folders: Sequence[RunFolder], num_seeds: int) -> None:
        self.slices = {folder: slice(n * num_seeds, (n + 1) * num_seeds) for n, folder in enumerate(folders)}

    def selected(self, stage: str) -> Selected | None:
        """Returns the outcome of a stage, if every run has finished it."""
        arrays = from_leader(lambda: _read([folder.checkpoint(stage) for folder in self.slices]))
        return Selected(**arrays) if arrays else None

    def save_selected(self, stage: str, selected: Selected) -> None:
        from_leader(lambda: self._write({f: f.checkpoint(stage) for f in self.slices}, selected._asdict()))

    def snapshot(self, stage: str) -> dict[str, Any] | None:
        """Returns the newest sound snapshot that all the runs have."""

        def newest() -> dict[str, Any] | None:
            for step in sorted(set.intersection(*(set(f.snapshot_steps(stage)) for f in self.slices)), reverse=True):
                if arrays := _read([folder.snapshot(stage, step) for folder in self.slices]):
                    return arrays
            return None

        return from_leader(newest)

    def save_snapshot(self, stage: str, fit: Fit) -> None:
        arrays = fit.snapshot()

        def write() -> None:
            self._write({folder: folder.snapshot(stage, fit.step) for folder in self.slices}, arrays)
            for folder in self.slices:
                steps = folder.snapshot_steps(stage)
                kept = [step for step in steps if step <= fit.step][-SNAPSHOTS_KEPT:]
                for step in set(steps) - set(kept):
                    shutil.rmtree(folder.snapshot(stage, step))

        from_leader(write)

    def save_curves(self, stage: str, fit: Fit) -> None:
        def write() -> None:
            for folder, rows in self.slices.items():
                folder.write_curves(stage, lines := list(fit.curves(rows)))
                write_events(folder.path / "tensorboard", stage, lines)

        from_leader(write)

    def _write(self, paths: dict[RunFolder, Path], arrays: dict[str, Any]) -> None:
        for folder, path in paths.items():
            if not path.exists():
                checkpoints.save(path, take(arrays, self.slices[folder]))


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def join(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)


def _read(paths: list[Path]) -> dict[str, Any] | None:
    """Joins checkpoints along the seed axis, unless one is missing. A damaged one is set aside, and so is missing."""
    parts = []
    for path in filter(Path.exists, paths):
        try:
            parts.append(checkpoints.restore(path))
        except checkpoints.Damaged as error:
            aside = path.replace(tempfile.mkdtemp(prefix=f"damaged-{path.name}-", dir=path.parents[1]))
            log.warning("%s It is now %s, and the run goes on from the last good one.", error, aside)
    return join(parts) if len(parts) == len(paths) else None
