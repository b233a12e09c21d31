"""Writes a run's messages as a corpus of the Emergent Language Corpus Collection (Boldt and Mortensen, 2024)."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ctd_jax.config.systems import system_of
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible, user_path, write_text
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.portable import portable


@accessible()
def export(
    workdir: str | Path, out: str | Path, regime: str | None = None, seeds: Sequence[int] | None = None
) -> list[Path]:
    """Writes `corpus.jsonl`, `phrases.json` and `metadata.json` of a finished run, and returns their folders.

    A corpus is one seed's language, by default the first that did not diverge. Several `seeds` each get a folder
    `seed-N` within `out`, which also gets `system.json`. If `out` is a system's folder in the collection, as
    `elcc/systems/ctd` is, each corpus goes into its `data`. A file that is there with other content is refused.
    """
    folder, out = RunFolder(workdir), user_path(out)
    results, regime = folder.results(), regime or folder.main_regime()
    diverged = choose("The regime", regime, results["diverged"])
    if not (sound := [seed for seed in results["seeds"] if seed not in diverged]):
        raise UserError(f"Every seed of {folder.path} diverged in {regime}, so there are no messages.")
    seeds = sound[:1] if seeds is None else list(dict.fromkeys(seeds))
    if not seeds or not set(seeds) <= set(sound):
        raise UserError(f"The seeds are {seeds}; {regime} has messages for {', '.join(map(str, sound))}.")
    if out.resolve().parent.name == "systems":
        variant = f"{results['config']['world']}_{regime.replace('/', '-')}"
        places = {seed: out / "data" / f"{variant}_seed-{seed}" for seed in seeds}
    else:
        places = {seed: out if len(seeds) == 1 else out / f"seed-{seed}" for seed in seeds}
    files = {places[seed] / name: text for seed in seeds for name, text in _files(folder, regime, seed).items()}
    files[out / "system.json"] = json.dumps({"system": _system(results)}, indent=1) + "\n"
    for place in places.values():
        if others := sorted(set(place.glob("*.jsonl")) - set(files)):
            raise UserError(f"XferBench could take {others[0]} for the corpus; give a new folder.")
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise UserError(f"{path} exists with other content; give a new folder.")
    for path, text in files.items():
        write_text(path, text)
    return list(places.values())


def _system(results: Mapping[str, Any]) -> dict[str, Any]:
    """Describes the game. The collection's analysis makes a column of each key."""
    if system_of(results["config"]["world"]).is_setup:
        return {}  # Only its author can say what kind of game it is.
    sees_pictures = results["data"].get("input_kind") in ("pictures", "photographs")
    return {
        "game_type": "signalling",
        "game_subtype": "reconstruction" if results["config"]["game"]["kind"] == "attributes" else "discrimination",
        "observation_type": "image" if sees_pictures else "vector",
    }


def _files(folder: RunFolder, regime: str, seed: int) -> dict[str, str]:
    results, rounds = folder.results(), folder.transcript(regime, seed)
    if rounds[0]["message"] is None:
        raise UserError(f"The channel {results['config']['channel']['kind']} has no words to export.")
    scores = {key: values[results["seeds"].index(seed)] for key, values in results["regimes"][regime].items()}
    if (accuracy := scores.pop("acc", None)) is not None:  # The analysis divides it by 100, so it cannot be null.
        scores = {"acc": 100 * accuracy, **scores}
    metadata = {"system": "ctd-jax", "regime": regime, "seed": seed, "lines": len(rounds)}
    metadata |= {"tokens": sum(len(row["message"]) for row in rounds), "metrics": {"system": scores}}
    return {
        "corpus.jsonl": "".join(json.dumps(row["message"]) + "\n" for row in rounds),
        "phrases.json": json.dumps([row["phrase"] for row in rounds]) + "\n",  # XferBench takes any .jsonl.
        "metadata.json": json.dumps(metadata | {"config": portable(results["config"])}, indent=1) + "\n",
    }
