"""A run folder: where each file lives and how it is read. See docs/reference/run-folder.md. Imports no JAX."""

import contextlib
import csv
import io
import json
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.files import replacing, user_path, writable, write_text
from ctd_jax.runs.stages import by_preference, scored_count
from ctd_jax.runs.upgrade import FORMAT_VERSION, REVISION, upgrade
from ctd_jax.settings import flatten
from ctd_jax.settings.keys import INCIDENTAL, known_keys


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path).absolute()  # Orbax refuses relative paths.

    @classmethod
    def fresh(cls, world: str) -> "RunFolder":
        """Makes a new folder under `runs/`."""
        with writable(Path("runs")):
            Path("runs").mkdir(exist_ok=True)
            name = tempfile.mkdtemp(prefix=f"{world}-{time.strftime('%Y%m%d-%H%M%S')}-", dir="runs")
            Path(name).chmod(Path("runs").stat().st_mode)
        return cls(name)

    @classmethod
    def lending(cls, path: str, stage: str = "decompose") -> "RunFolder":
        """Returns the folder that `compose.init_from` names, which may be the path of the checkpoint of its `stage`."""
        named = Path(path)
        return cls(named.parent.parent if named.parts[-2:] == ("checkpoints", stage) else named)

    @property
    def finished(self) -> bool:
        return (self.path / "results.json").exists()

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def has_weights(self) -> bool:
        """Whether training has saved anything to go on from."""
        return any(next((self.path / name).glob("*"), None) for name in ("checkpoints", "snapshots"))

    def checkpoint(self, stage: str) -> Path:
        return self.path / "checkpoints" / stage

    def snapshot(self, stage: str, step: int) -> Path:
        return self.path / "snapshots" / f"{stage}-{step}"

    def snapshot_steps(self, stage: str) -> list[int]:
        listed = (self.path / "snapshots").iterdir() if (self.path / "snapshots").exists() else ()
        steps = (path.name.removeprefix(f"{stage}-") for path in listed)  # A glob would hide a refusal to list them.
        return sorted(map(int, filter(str.isdigit, steps)))

    def description(self) -> dict[str, Any]:
        """Returns config.json: the resolved config and what data it saw."""
        return read_upgraded(self.path / "config.json", ("config", "data"))

    @property
    def begun(self) -> bool:
        return (self.path / "config.json").exists()

    def results(self) -> dict[str, Any]:
        if not self.finished and self.begun:
            raise UserError(f"The run in {self.path} has not finished; give its command again, or `ctd resume DIR`.")
        return read_upgraded(
            self.path / "results.json", ("config", "seeds", "data", "regimes", "selected_step", "diverged")
        )

    def main_regime(self) -> str:
        """Returns the most advanced regime that the run has."""
        return by_preference(self.results())[0]

    def transcript(self, regime: str, seed: int) -> list[dict[str, Any]]:
        with _readable(self._transcript_path(regime, seed)) as path:
            rounds = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
            if len(rounds) != (count := scored_count(self.results(), regime)):
                raise ValueError(f"it has {len(rounds):,} of the {count:,} scored rounds")
            if not all(isinstance(row, dict) and row.keys() >= {"phrase", "message", "correct"} for row in rounds):
                raise ValueError("a line is not a round")
            return rounds

    def written_rounds(self, regime: str, seed: int) -> list[dict[str, Any]]:
        """Returns a transcript that this process has just written, before the run has results to check it by."""
        return list(map(json.loads, self._transcript_path(regime, seed).read_text("utf-8").splitlines()))

    def gallery(self, regime: str) -> dict[str, Any]:
        return read_json(self.path / _regime_file("galleries", regime), ("seed", "rounds", "dictionary"))

    def singles(self, regime: str) -> dict[str, Any] | None:
        """Returns each seed's glossary and where those fail, if the regime was scored on single pictures."""
        path = self.path / _regime_file("singles", regime)
        return read_json(path, ("glossaries", "concepts", "confusions", "disputed")) if path.exists() else None

    def familiar(self, regime: str, seed: int) -> dict[str, np.ndarray]:
        """Returns the arrays by which a sender tells familiar objects. Only a run on a user's objects has any."""
        if not (path := self._familiar_path(regime)).exists():
            return {}
        try:
            with np.load(path) as arrays:
                return {name.partition(".")[2]: arrays[name] for name in arrays if name.startswith(f"{seed}.")}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is damaged ({error}); restore it from a copy.") from error

    def population(self, regime: str) -> dict[str, Any]:
        """Returns each seed's `cross_play` and `alikeness` matrices. A lone pair has none."""
        path = self.path / _regime_file("populations", regime)
        return read_json(path, ("seeds",))["seeds"] if path.exists() else {}

    def has_curves(self, stage: str) -> bool:
        return (self.path / "curves" / f"{stage}.csv").exists()

    def curves(self, stage: str) -> list[dict[str, float | None]]:
        with _readable(self.path / "curves" / f"{stage}.csv") as path:
            if not (text := path.read_text("utf-8")).endswith("\n") or text.count("\n") < 2:
                raise ValueError("it is cut short")
            rows = csv.DictReader(text.splitlines())
            return [{key: float(value) if value else None for key, value in row.items()} for row in rows]

    def has_code_words(self, regime: str) -> bool:
        return self._code_words_path(regime).exists()

    def code_words(self, regime: str, seed: int) -> np.ndarray:
        """Returns the `[words, latent]` codebook that a regime was scored with."""
        with _readable(self._code_words_path(regime)) as path:
            words = np.load(path, allow_pickle=False)
        return words[self.results()["seeds"].index(seed)]

    def write_gallery(self, regime: str, gallery: Mapping[str, Any]) -> None:
        self._write_json(_regime_file("galleries", regime), {"format_version": FORMAT_VERSION, **gallery}, None)

    def write_singles(self, regime: str, singles: Mapping[str, Any]) -> None:
        self._write_json(_regime_file("singles", regime), {"format_version": FORMAT_VERSION, **singles}, None)

    def write_familiar(self, regime: str, seeds: Mapping[int, Mapping[str, np.ndarray]]) -> None:
        named: dict[str, Any] = {f"{seed}.{name}": array for seed in seeds for name, array in seeds[seed].items()}
        with writable(self.path), replacing(self._familiar_path(regime)) as draft:
            np.savez(draft, **named)

    def write_population(self, regime: str, seeds: Mapping[str, Any]) -> None:
        self._write_json(_regime_file("populations", regime), {"format_version": FORMAT_VERSION, "seeds": seeds}, None)

    def write_code_words(self, regime: str, words: np.ndarray) -> None:
        with writable(self.path), replacing(self._code_words_path(regime)) as draft:
            np.save(draft, words)

    def finish(self, results: Mapping[str, Any]) -> None:
        self._write_json("results.json", results)
        shutil.rmtree(self.path / "snapshots", ignore_errors=True)

    def write_transcript(self, regime: str, seed: int, rounds: Sequence[Mapping[str, Any]]) -> None:
        write_text(self._transcript_path(regime, seed), "".join(json.dumps(row) + "\n" for row in rounds))

    def write_curves(self, stage: str, rows: Sequence[Mapping[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.path / "curves" / f"{stage}.csv", text.getvalue())

    def describe(self, description: Mapping[str, Any]) -> None:
        """Writes config.json, by default as that of a run which begins today."""
        self._write_json("config.json", {"format_version": FORMAT_VERSION, "revision": REVISION, **description})

    def _transcript_path(self, regime: str, seed: int) -> Path:
        return self.path / "transcripts" / regime.replace("/", "-") / f"seed-{seed}.jsonl"

    def _familiar_path(self, regime: str) -> Path:
        return (self.path / _regime_file("singles", regime)).with_suffix(".npz")

    def _code_words_path(self, regime: str) -> Path:
        return self.path / "codebooks" / f"{regime.replace('/', '-')}.npy"

    def _write_json(self, name: str, content: Mapping[str, Any], indent: int | None = 1) -> None:
        write_text(self.path / name, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def _regime_file(folder: str, regime: str) -> str:
    return f"{folder}/{regime.replace('/', '-')}.json"


@contextlib.contextmanager
def _readable(path: Path) -> Iterator[Path]:
    try:
        yield path
    except PermissionError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); check its permissions.") from error
    except (OSError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"{path} cannot be read ({cause}); restore it or give another folder.") from error


def read_json(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    """Reads one of our own JSON files, which has a format version and `keys`."""
    with _readable(path):
        content = json.loads(path.read_text("utf-8"))
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, newer than {FORMAT_VERSION}; upgrade ctd-jax.")
    if version is None or not all(key in content for key in keys):
        raise UserError(f"{path} was not written by ctd-jax; give another folder.")
    return content


def read_upgraded(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    """Reads a config.json, a results.json or a study's record of any release, in today's format.

    Args:
        path: the file.
        keys: those that it must have.
    """
    content = read_json(path, keys)
    try:
        return upgrade(content)
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} is incomplete ({error!r}); restore it or give another folder.") from error


def differences(
    stored: Mapping[str, Any],
    config: Mapping[str, Any],
    only: tuple[str, ...] = ("",),
    places: tuple[str, str] = ("there", "here"),
    but: tuple[str, ...] = (),
) -> str:
    """Lists in words the keys on which two configs differ, or returns "" if there are none.

    Args:
        stored: a config, nested or flat. A key that it lacks has its default.
        config: the config to compare it with.
        only: the beginnings of the keys to compare.
        places: what to call the two configs.
        but: keys to leave out.
    """
    there, here = known_keys() | flatten(stored), known_keys() | flatten(config)
    keys = [key for key in there | here if key.startswith(only) and key not in (*INCIDENTAL, *but)]
    keys = [key for key in keys if there.get(key) != here.get(key)]
    return "; ".join(f"{key} is {there.get(key)!r} {places[0]} and {here.get(key)!r} {places[1]}" for key in keys)
