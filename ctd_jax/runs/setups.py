"""A run of a user's own game, agents and data, with a folder and a report as any other run has."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ctd_jax.config.systems import system_of
from ctd_jax.errors import UserError, choose
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.runs.experiment import Experiment, Scorer, ScoreTable, Task
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json, Settings
from ctd_jax.settings.registry import Registry, with_options
from ctd_jax.training.binding import Modules
from ctd_jax.training.checks import check_setup, set_of
from ctd_jax.training.evaluation import SampledRounds
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage, check_curriculum
from ctd_jax.training.state import AgentStates, take
from ctd_jax.training.trained import with_default_regime
from ctd_jax.training.transcripts import GALLERY_WORDS, Scores, Transcript, by_key, score_rounds, transcribe

SHOWN = 4  # Rounds of each outcome in the report.


class Setup(NamedTuple):
    """The first four arguments of `fit`."""

    game: Game
    agents: Modules
    data: Mapping[str, PyTree]
    stages: Sequence[Stage]


SETUPS: Registry[Callable[..., Setup]] = Registry(
    "setup", {}, "What the key `setup` may name. Each is a function that returns a `Setup`."
)


def registered(settings: Settings) -> Setup:
    """Returns the setup that the key `setup` names."""
    setup = with_options(SETUPS.choose(settings.setup), settings.options_of(settings.setup))()
    if not isinstance(setup, Setup):
        raise UserError(f"The setup {settings.setup} must return ctd_jax.Setup(game, agents, data, stages).")
    return setup


def completed(setup: Setup) -> Setup:
    """Checks a setup, and gives each of its stages its game and its agents."""
    check_curriculum(setup.stages)
    stages = [
        dataclasses.replace(stage, game=stage.game or setup.game, agents=stage.agents or setup.agents)
        for stage in with_default_regime(setup.stages, setup.data)
    ]
    check_setup(setup.agents, setup.data, stages)
    return setup._replace(stages=stages)


class SetupExperiment(Experiment):
    """A paper's subclass may override `load`, `rewritten` and `further_scores`."""

    def load(self) -> tuple[Setup, dict[str, Json]]:
        """Returns the setup, and what config.json says of its data."""
        settings, digest = self.settings, hashlib.sha256()
        setup = completed(system_of(settings.world).setup(settings))
        for name in sorted(setup.data):
            for array in map(np.ascontiguousarray, jax.tree.leaves(set_of(setup.data, name))):
                digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
        concepts = list(getattr(setup.game, "concept_names", ()))
        source = settings.setup or "generated"
        return setup, {"source": source, "fingerprint": digest.hexdigest()[:16], "concepts": concepts}

    def rewritten(self, transcript: Transcript) -> Transcript:
        """Returns one seed's transcript as it is stored and scored."""
        return transcript

    def further_scores(self, regime: str, transcript: Transcript) -> Scores:
        """Returns the scores that one seed's transcript gets beside those of any game."""
        return {}

    def prepare(self) -> None:
        self._setup, self.data = self.load()
        self.data["scored_rounds"] = {
            regime: self._rounds(regime).count(stage.game or self._setup.game)
            for stage in self._setup.stages
            for regime in stage.regimes
        }

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return self._setup.stages

    def task(self, stage: Stage) -> Task:
        data, rounds = self._setup.data, self.settings.evaluation.validation_rounds
        assert stage.game and stage.agents
        validation = SampledRounds(stage.game, str(stage.validation), set_of(data, str(stage.validation)), rounds)
        return Task(stage.game, stage.agents, set_of(data, stage.rounds), validation)

    def outline(self) -> str:
        game, agents, *_ = self._setup
        return f"{self.settings.setup or self.settings.world}: {type(game).__name__}, played by {', '.join(agents)}"

    def played(self, regime: str, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        trainer = self.plans[self.scored[regime].name].trainer
        return self.group.trainer(trainer.game, agents or trainer.agents, trainer.data).play(self._rounds(regime), pair)

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        played, agents = self.played(regime, selected.pair()), self.agents_of(regime)

        def score(rows: slice, outcome: Selected, folder: RunFolder) -> ScoreTable:
            scores: list[Scores] = [{} for _ in self.settings.seeds]
            for row in np.flatnonzero(~outcome.diverged).tolist():
                interaction, seed = take(take(played, rows), row), self.settings.seeds[row]
                phrases = self._rounds(regime).phrases(interaction, row)
                transcript = self.rewritten(transcribe(interaction, agents, phrases))
                folder.write_transcript(regime, seed, transcript)
                if not any(scores):
                    folder.write_gallery(regime, sample_gallery(seed, transcript))
                scores[row] = score_rounds(interaction, transcript) | self.further_scores(regime, transcript)
            return by_key(scores, ("acc",))

        return score

    def _rounds(self, regime: str) -> SampledRounds:
        stages = {name: stage for stage in self._setup.stages for name in stage.regimes}
        stage, evaluation = choose("The regime", regime, stages), self.settings.evaluation
        name = stage.regimes[regime] if evaluation.split == "test" else str(stage.validation)
        game, data = stage.game or self._setup.game, set_of(self._setup.data, name)
        return SampledRounds(game, name, data, evaluation.rounds, every_row=True)


def sample_gallery(seed: int, transcript: Transcript, shown: int = SHOWN) -> dict[str, Json]:
    """Returns what a report shows where there are no pictures: a few right and wrong rounds, and the words in use."""
    by_outcome = collections.defaultdict(list)
    for number, row in enumerate(transcript):
        by_outcome[row["correct"]].append({"round": number})
    uses = collections.Counter(word for row in transcript if row["phrase"] for word in set(row["message"] or ()))
    return {
        "seed": seed,
        "rounds": [sample for outcome in (True, False, None) for sample in by_outcome[outcome][:shown]],
        "dictionary": [{"word": word, "objects": []} for word, _ in uses.most_common(GALLERY_WORDS)],
    }
