"""A new loss term that keeps code words apart, and a metric that is logged at each validation."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict

import ctd_jax
from ctd_jax.functional import unit


class ApartOptions(ctd_jax.Options):
    weight: float = ctd_jax.within(10.0, 0)


class Apart(ctd_jax.Extension):
    options: ApartOptions = ApartOptions()

    def losses(self, step: ctd_jax.TrainingStep) -> dict[str, Array]:
        words = unit(step.owners.codebook.params["words"])
        return {"overlap": self.options.weight * jnp.triu(words @ words.T, 1) ** 2}

    def validate(self, validation: ctd_jax.Validation) -> dict[str, float]:
        return {"words_in_use": len(np.unique(validation.messages or []))}


ctd_jax.EXTENSIONS["apart"] = Apart


def get_config() -> ConfigDict:
    return ctd_jax.load_config("thing:adam", {"extensions": "apart", "evaluation.curves": "cbm", "regimes": "D"})


if __name__ == "__main__":
    ctd_jax.run(get_config(), "runs/apart")
    curves = ctd_jax.read_curves("runs/apart")
    print(curves.groupby("step")[["train_overlap", "validation_words_in_use", "validation_cbm"]].mean())
