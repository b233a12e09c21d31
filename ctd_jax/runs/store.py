"""The folders of runs that train together. Each run's seeds are a slice of the seed axis."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ctd_jax.functional.vectors import PyTree
from ctd_jax.runs import checkpoints
from ctd_jax.runs.board import write_events
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.binding import Modules, split
from ctd_jax.training.hosts import from_leader
from ctd_jax.training.loop import StageLoop
from ctd_jax.training.plan import Plan
from ctd_jax.training.program_cache import ProgramCache
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import concatenate, take, to_arrays, with_members

SNAPSHOTS_KEPT = 2
log = logging.getLogger(__name__)


class FolderStore:
    """Every process calls the methods alike. The first does the work on disk, and shares what it reads."""

    def __init__(
        self, folders: Sequence[RunFolder], num_seeds: int, save_seconds: float, programs: ProgramCache | None = None
    ) -> None:
        self.save_seconds, self.programs = save_seconds, programs
        self.slices = {folder: slice(n * num_seeds, (n + 1) * num_seeds) for n, folder in enumerate(folders)}

    def selected(self, plan: Plan) -> Selected | None:
        """Returns the outcome of a stage, if every run has finished it."""
        paths = [folder.checkpoint(plan.stage.name) for folder in self.slices]
        if not (arrays := from_leader(lambda: _read(paths, plan))):
            return None
        checkpoints.check_shapes(paths[0], (selected := Selected.from_arrays(arrays)).pair(), plan.trainer.shapes)
        return selected

    def save_selected(self, stage: str, selected: Selected) -> None:
        from_leader(lambda: self._write({f: f.checkpoint(stage) for f in self.slices}, selected.to_arrays()))

    def snapshot(self, plan: Plan) -> dict[str, PyTree] | None:
        """Returns the newest sound snapshot that all the runs have."""
        stage = plan.stage.name

        def newest() -> dict[str, PyTree] | None:
            for step in sorted(set.intersection(*(set(f.snapshot_steps(stage)) for f in self.slices)), reverse=True):
                if arrays := _read([folder.snapshot(stage, step) for folder in self.slices], plan):
                    return arrays
            return None

        return from_leader(newest)

    def save_snapshot(self, loop: StageLoop) -> None:
        """Also saves the curves so far."""
        stage, arrays = loop.plan.stage.name, loop.snapshot()

        def write() -> None:
            self._write({folder: folder.snapshot(stage, loop.step) for folder in self.slices}, arrays)
            for folder in self.slices:
                steps = folder.snapshot_steps(stage)
                kept = [step for step in steps if step <= loop.step][-SNAPSHOTS_KEPT:]
                for step in set(steps) - set(kept):
                    shutil.rmtree(folder.snapshot(stage, step))

        from_leader(write)
        self._save_curves(loop)

    def save_outcome(self, loop: StageLoop) -> None:
        self._save_curves(loop)
        self.save_selected(loop.plan.stage.name, loop.best)

    def _save_curves(self, loop: StageLoop) -> None:
        stage = loop.plan.stage.name

        def write() -> None:
            for folder, rows in self.slices.items():
                folder.write_curves(stage, lines := list(loop.lines(rows)))
                write_events(folder.path / "tensorboard", stage, lines)

        from_leader(write)

    def _write(self, paths: dict[RunFolder, Path], arrays: dict[str, PyTree]) -> None:
        for folder, path in paths.items():
            if not path.exists():
                checkpoints.save(path, take(arrays, self.slices[folder]))


def read_selected(path: Path, agents: Modules) -> Selected:
    """Returns a checkpoint of any format."""
    return Selected.from_arrays(_restore(path, agents))


def _restore(path: Path, agents: Modules) -> dict[str, PyTree]:
    return checkpoints.restore(path, lambda variables: to_arrays(with_members(split(agents, variables))))


def _read(paths: list[Path], plan: Plan) -> dict[str, PyTree] | None:
    """Joins checkpoints along the seed axis, unless one is missing. A damaged one is set aside, and so is missing."""
    parts = []
    for path in filter(Path.exists, paths):
        try:
            parts.append(_restore(path, plan.trainer.agents))
        except checkpoints.Damaged as error:
            aside = path.replace(tempfile.mkdtemp(prefix=f"damaged-{path.name}-", dir=path.parents[1]))
            log.warning("%s It is now %s, and the run goes on from the last good one.", error, aside)
    return concatenate(parts) if len(parts) == len(paths) else None
