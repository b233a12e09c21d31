"""A new game with a config key of its own: MREF with a hinge loss, whose margin is `hinge.margin`."""

import jax
from jax import Array
from ml_collections import ConfigDict

import ctd_jax
from ctd_jax.functional import View, mean_where
from ctd_jax.games import GAMES, Mref


class HingeOptions(ctd_jax.Options):
    margin: float = ctd_jax.within(4.0, 0, 20)


class Hinge(Mref):
    options: HingeOptions = HingeOptions()

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        scores, _ = super().judge(meanings, inputs, view, training)
        lead = mean_where(scores, view.targets)[..., None] - scores
        return scores, mean_where(jax.nn.relu(self.options.margin - lead), view.distractors)


GAMES["hinge"] = Hinge


def get_config() -> ConfigDict:
    return ctd_jax.load_config("thing", {"game.kind": "hinge", "regimes": "D", "evaluation.split": "validation"})


if __name__ == "__main__":
    table = ctd_jax.sweep(get_config(), {"hinge.margin": [1.0, 8.0]}, "runs/hinge")
    print(table.groupby("hinge.margin")[["acc", "cbm"]].mean())
