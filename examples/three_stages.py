"""A curriculum of three stages. In the last, a new receiver learns the language of a frozen codebook."""

from ml_collections import ConfigDict

import ctd_jax
from ctd_jax import Settings, Stage


def relearn(settings: Settings) -> list[Stage]:
    third = Stage(
        "relearn",
        rounds="composite",
        steps=200,
        learning_rate=3e-3,
        validations=4,
        start="compose",
        reset=("receiver",),
        freeze=("codebook",),
        regimes={"Relearned": "composite"},
    )
    return [*ctd_jax.standard_curriculum(settings), third]


ctd_jax.CURRICULA["relearn"] = relearn


def get_config() -> ConfigDict:
    return ctd_jax.load_config("thing", {"curriculum": "relearn"})


if __name__ == "__main__":
    results = ctd_jax.run(get_config(), "runs/three-stages")
    print(results.to_frame().groupby("regime", sort=False)[["acc", "cbm"]].mean())
