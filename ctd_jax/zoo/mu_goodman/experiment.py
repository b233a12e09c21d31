"""A run of the concept game: its world, its sets of formulas, and its score for equivalent messages."""

import logging

import numpy as np

from ctd_jax import Setup, UserError
from ctd_jax.games.batches import WorldData
from ctd_jax.games.sampling.every_concept import evened
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.runs.setups import SetupExperiment, completed
from ctd_jax.settings import Json
from ctd_jax.training.transcripts import Scores, Transcript
from ctd_jax.worlds import WORLDS
from ctd_jax.zoo.mu_goodman.build import stages
from ctd_jax.zoo.mu_goodman.formulas import OPERATIONS, all_formulas, equivalent_share
from ctd_jax.zoo.mu_goodman.rounds import formula_set, has_features, labelled
from ctd_jax.zoo.mu_goodman.settings import concepts_of
from ctd_jax.zoo.mu_goodman.shapeworld import shapeworld

# The formulas of each set, and the split that its objects come from.
SETS = {
    "train": ("train", "train"),
    "validation": ("validation", "validation"),
    "validation features": ("features", "validation"),
    "features": ("features", "test"),
    "seen": ("train", "test"),
    "unseen": ("unseen", "test"),
    "triples": ("triples", "test"),
}


class ConceptExperiment(SetupExperiment):
    def load(self) -> tuple[Setup, dict[str, Json]]:
        settings = self.settings
        world = WORLDS["custom"](settings) if concepts_of(settings).objects == "custom" else shapeworld()
        self._has = has_features(world, np.unique(world.objects[labelled(world)], axis=0))
        formulas, names = all_formulas(self._has, settings.data.seed), [*world.concepts, *OPERATIONS]
        curriculum = stages(settings, names, world.stimuli.style_size)
        if unscored := [name for name in settings.regime_names if not any(name in one.regimes for one in curriculum)]:
            text = f"Validation has no formulas for {', '.join(unscored)}"
            if not curriculum:
                raise UserError(f"{text}; list other regimes, such as CtD.")
            logging.getLogger(__name__).warning("warning: %s, so those regimes are left out.", text)

        used = {name for stage in curriculum for name in (stage.rounds, str(stage.validation), *stage.regimes.values())}
        data: dict = {name: formula_set(world, formulas[SETS[name][0]], SETS[name][1]) for name in used & SETS.keys()}
        if "train" in used:
            data["train"] = data["train"].replace(rounds=settings.compose.rounds, pool=settings.compose.sender_pool)
        if "naming" in used:
            data["naming"] = WorldData(world.stimuli, evened(make_sampler(world, False, "train", settings.data)))
        description: dict[str, Json] = {
            "source": world.source,
            "fingerprint": f"{world.fingerprint()}-{settings.data.seed}",
        }
        description |= {"concepts": names, "formulas": {name: len(listed) for name, listed in formulas.items()}}
        description |= {"input_shape": list(world.input_shape), "input_kind": getattr(world.stimuli, "kind", "arrays")}
        last = curriculum[-1]
        assert last.game and last.agents
        return completed(Setup(last.game, last.agents, data, curriculum)), description

    def further_scores(self, regime: str, transcript: Transcript) -> Scores:
        return {"equivalent": equivalent_share(transcript, self.data["concepts"], self._has)}

    def agent_keys(self) -> list[str]:
        return ["world", "data.seed", "concepts.objects", "agents."]

    def outline(self) -> str:
        counts = self.data["formulas"]
        formulas = ", ".join(f"{counts[name]:,} {name}" for name in ("train", "validation", "unseen"))
        return f"concepts: {self.data['source']}\n  {counts['features']} features\n  Formulas: {formulas}"
