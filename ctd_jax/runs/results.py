"""A finished run's results, transcripts and curves, as a dict and as DataFrames. Imports no JAX."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from ctd_jax.errors import choose
from ctd_jax.files import accessible
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json

if TYPE_CHECKING:
    from pandas import DataFrame


class Results(dict[str, Json]):
    """What a run wrote to results.json, as a dict with a short repr. docs/reference/run-folder.md lists its keys."""

    @overload
    def __getitem__(self, key: Literal["regimes"], /) -> dict[str, dict[str, list[float | None]]]: ...
    @overload
    def __getitem__(self, key: Literal["selected_step", "diverged", "untrained"], /) -> dict[str, list[int]]: ...
    @overload
    def __getitem__(self, key: Literal["seeds"], /) -> list[int]: ...
    @overload
    def __getitem__(self, key: str, /) -> Json: ...
    def __getitem__(self, key: str, /) -> Json:
        return super().__getitem__(key)

    def to_frame(self) -> "DataFrame":
        """Returns a row per regime and seed, with a column per metric. An undefined score is NaN."""
        return frame(list(rows_of(self)), text=("regime",))

    def __str__(self) -> str:
        return super().__repr__()

    def __repr__(self) -> str:
        def mean(values: list[float | None]) -> str:
            defined = [value for value in values if value is not None]
            return f"{sum(defined) / len(defined):.3f}" if defined else "undefined"

        scores = "; ".join(f"{name} ACC {mean(by_key['acc'])}" for name, by_key in self.get("regimes", {}).items())
        return f"<Results of {len(self.get('seeds', ()))} seeds: {scores}>"


def rows_of(results: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for regime, scores in results["regimes"].items():
        for row, seed in enumerate(results["seeds"]):
            yield {"regime": regime, "seed": seed} | {key: values[row] for key, values in scores.items()}


def frame(rows: list[dict[str, Any]], text: tuple[str, ...] = ()) -> "DataFrame":
    """A column that holds only None becomes one of NaN, unless it is among `text`."""
    from pandas import DataFrame  # It takes a while to load, which a run need not wait for.

    table = DataFrame(rows)
    return table.astype({name: float for name in table if name not in text and table[name].isna().all()})


@accessible()
def read_transcript(workdir: str | Path, regime: str | None = None, seed: int | None = None) -> "DataFrame":
    """Returns a finished run's scored rounds, a row each, with their `seed`, `round`, `phrase` and `message`.

    Args:
        workdir: the run's folder.
        regime: by default the most advanced.
        seed: by default every seed that did not diverge.
    """
    folder = RunFolder(workdir)
    results, regime = folder.results(), regime or folder.main_regime()
    diverged = choose("The regime", regime, results["diverged"])
    seeds = {str(one): one for one in results["seeds"] if one not in diverged}
    rows = [
        {"seed": one, "round": number, **row}
        for one in (seeds.values() if seed is None else [choose("The seed", str(seed), seeds)])
        for number, row in enumerate(folder.transcript(regime, one))
    ]
    return frame(rows, text=("message",))


@accessible()
def read_curves(workdir: str | Path) -> "DataFrame":
    """Returns a run's learning curves so far, with a row per `stage`, `seed` and validated `step`.

    Args:
        workdir: the run's folder.
    """
    folder = RunFolder(workdir)
    stored = folder.results() if folder.finished else folder.description()
    names = [stage["name"] for stage in stored["stages"] if folder.has_curves(stage["name"])]
    table = frame([{"stage": name, **row} for name in names for row in folder.curves(name)])
    return table.astype({"seed": int, "step": int}) if names else table
