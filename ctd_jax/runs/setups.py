"""A run of a user's own game, agents and data, with a folder and a report as any other run has."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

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


def setup_of(settings: Settings) -> Setup:
    """Returns the setup that a config names. Each of its stages has its game and its agents."""
    setup = with_options(SETUPS.choose(settings.setup), settings.options_of(settings.setup))()
    if not isinstance(setup, Setup):
        raise UserError(f"The setup {settings.setup} must return ctd_jax.Setup(game, agents, data, stages).")
    check_curriculum(setup.stages)
    stages = [
        dataclasses.replace(stage, game=stage.game or setup.game, agents=stage.agents or setup.agents)
        for stage in with_default_regime(setup.stages, setup.data)
    ]
    check_setup(setup.agents, setup.data, stages)
    return setup._replace(stages=stages)


class SetupExperiment(Experiment):
    def prepare(self) -> None:
        self._setup, digest = setup_of(self.settings), hashlib.sha256()
        for name in sorted(self._setup.data) if isinstance(self._setup.data, Mapping) else ():
            for array in map(np.ascontiguousarray, jax.tree.leaves(set_of(self._setup.data, name))):
                digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
        self.data = {"source": self.settings.setup, "fingerprint": digest.hexdigest()[:16], "concepts": []}
        self.data["scored_rounds"] = {
            regime: self._rounds(regime).count(stage.game or self._setup.game)
            for stage in self._setup.stages
            for regime in stage.regimes
        }

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return self._setup.stages

    def task(self, stage: Stage) -> Task:
        data, rounds = self._setup.data, self.settings.evaluation.validation_rounds
        validation = SampledRounds(str(stage.validation), set_of(data, str(stage.validation)), rounds)
        assert stage.game and stage.agents
        return Task(stage.game, stage.agents, set_of(data, stage.rounds), validation)

    def outline(self) -> str:
        return f"{self.settings.setup}: {type(self._setup.game).__name__}, played by {', '.join(self._setup.agents)}"

    def played(self, regime: str, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        trainer = self.plans[self.scored[regime].name].trainer
        return self.group.trainer(trainer.game, agents or trainer.agents, trainer.data).play(self._rounds(regime), pair)

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        played, agents = self.played(regime, selected.pair()), self.agents_of(regime)

        def score(rows: slice, outcome: Selected, folder: RunFolder) -> ScoreTable:
            scores: list[Scores] = [{} for _ in self.settings.seeds]
            for row in np.flatnonzero(~outcome.diverged).tolist():
                interaction, seed = take(take(played, rows), row), self.settings.seeds[row]
                transcript = transcribe(interaction, agents, self._rounds(regime).phrases(interaction, row))
                folder.write_transcript(regime, seed, transcript)
                if not any(scores):
                    folder.write_gallery(regime, sample_gallery(seed, transcript))
                scores[row] = score_rounds(interaction, transcript)
            return by_key(scores, ("acc",))

        return score

    def _rounds(self, regime: str) -> SampledRounds:
        stages = {name: stage for stage in self._setup.stages for name in stage.regimes}
        stage, evaluation = choose("The regime", regime, stages), self.settings.evaluation
        name = stage.regimes[regime] if evaluation.split == "test" else str(stage.validation)
        return SampledRounds(name, set_of(self._setup.data, name), evaluation.rounds, every_row=True)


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
