"""A run of CtD: its world, its two kinds of rounds, and how a regime is scored."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from ctd_jax.agents.convolution import chosen_form
from ctd_jax.config.objects import check_kinds
from ctd_jax.data.concepts import attributes_of, seeds_differ_in_concepts
from ctd_jax.errors import UserError, choose
from ctd_jax.games import Interaction
from ctd_jax.games.sampling.samplers import is_strict
from ctd_jax.runs.experiment import Experiment, Scorer, ScoreTable, Task, channel_scores
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json, Settings, StageSettings
from ctd_jax.settings.registry import with_options
from ctd_jax.training.binding import Modules
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import AgentStates, digest_of, take
from ctd_jax.training.transcripts import Scores, by_key
from ctd_jax.worlds import WORLDS, World
from ctd_jax.worlds.base import FINGERPRINT_MARK, SPLITS
from ctd_jax.zoo.ctd.curriculum import COMPOSITE, SINGLE, curriculum
from ctd_jax.zoo.ctd.gallery import observe
from ctd_jax.zoo.ctd.labels import every_object
from ctd_jax.zoo.ctd.scoring import RESULT_KEYS, score_seeds
from ctd_jax.zoo.ctd.singles import Singles, has_singles
from ctd_jax.zoo.ctd.task import WorldTask

KINDS = {SINGLE: False, COMPOSITE: True}


class CtdExperiment(Experiment):
    def prepare(self) -> None:
        settings = self.settings
        check_kinds(settings)
        self.world = world = self.load_world()
        self.data = {"source": world.source, "fingerprint": self.fingerprint(), "concepts": list(world.concepts)}
        self.data |= {"phrase_length": world.phrase_length, "input_shape": list(world.input_shape)}
        self.data["input_kind"] = getattr(world.stimuli, "kind", "arrays")
        dtype = jax.eval_shape(observe, world.stimuli, take(every_object(world), np.s_[:1])).dtype
        self.data |= {} if dtype.kind == "f" else {"input_dtype": dtype.name}
        self.data |= {"ranges": {depth: list(ends) for depth, ends in world.ranges.items()}} if world.ranges else {}
        self.data |= {"attributes": [column._asdict() for column in world.attributes]} if world.attributes else {}
        self.data |= {"roles": world.roles} if world.roles > 1 else {}
        if world.homes is None and world.holds_out and settings.has_oracle and not is_strict(world, settings.data):
            self.data["decompose_sees_test"] = True
        self.data |= world.reading
        self._tasks = functools.cache(self._checked_task)
        self._scores: dict[bytes, Scores] = {}
        self._played: dict[tuple[WorldTask, bytes], tuple[Interaction, Interaction]] = {}
        if not world.composes and set(settings.regime_names) != {"D"}:
            if "D" not in settings.regime_names:
                raise UserError(f"This world {self._why_only_d}, so only D applies; set regimes=D.")
            logging.getLogger(__name__).warning("warning: this world %s, so only D applies.", self._why_only_d)

    def load_world(self) -> World:
        """Returns the world that the run is scored on."""
        settings = self.settings
        return with_options(WORLDS.choose(settings.world), settings.options_of(settings.world))(settings)

    def fingerprint(self) -> str:
        return self.world.fingerprint()

    def scored_task(self, rounds: str) -> WorldTask:
        """Returns the task that has the scored rounds of this kind."""
        return self._tasks(rounds, None)

    def training_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        """Returns the task that a stage trains and validates on."""
        return self._tasks(rounds, batch)

    def make_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        """Returns a new task on the world that the run is scored on."""
        return WorldTask(self.runs, self.world, self.data, KINDS[rounds], batch)

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return curriculum(settings)

    def fitted(self, settings: Settings) -> Settings:
        return settings if self.world.composes else dataclasses.replace(settings, regimes="D")

    def task(self, stage: Stage) -> Task:
        for regime, rounds in stage.regimes.items():
            choose(f"The kind of rounds of {regime}", rounds, KINDS)
            channel = self.scored_task(rounds).channel
            channel.check_length(channel.length)
        choose(f"{stage.name}.rounds", stage.rounds, KINDS)
        if stage.batch:
            self.settings.training.check_pools(f"{stage.name}.batch", stage.batch)
        task = self.training_task(stage.rounds, stage.batch)
        return Task(task.game, task.agents, task.data, task.validated_on)

    def agent_keys(self) -> Sequence[str]:
        ends = (
            ["channel.end_token", "channel.network"]
            if self.agents_of(self.regimes[0])["channel"].reads_in_order
            else []
        )
        return (
            *super().agent_keys(),
            *(["data.strict_holdout"] if self.world.paper_protocol else []),
            "channel.roles",
            "decompose.oracle",
            "discovery.",
            "agents.kind",
            "agents.encoder",
            "agents.layers",
            "agents.similarity",
            *ends,
        )

    def same_data(self, stored: Mapping[str, Json]) -> bool:
        if stored["fingerprint"].startswith(FINGERPRINT_MARK):
            return super().same_data(stored)
        return self.world.had_unmarked_fingerprint(stored)

    def outline(self) -> str:
        world, stages = self.world, [plan.stage for plan in self.plans.values()]
        composes = any(COMPOSITE in (stage.rounds, *stage.regimes.values()) for stage in stages)
        task = self.scored_task(COMPOSITE if composes else SINGLE)
        sizes = f"{len(world.concepts)} concepts, {task.channel.vocabulary} words, message length {task.channel.length}"
        lines = [f"{self.settings.world}: {world.source}", *world.notes, sizes]
        if composes:
            lines.append("Phrases: " + ", ".join(f"{len(world.phrases[split]):,} {split}" for split in SPLITS))
        encoder = getattr(task.agents["sender"], "encoder", None)
        if len(world.input_shape) == 3 and getattr(encoder, "convolves", False):
            form, note = chosen_form(self.settings.agents.convolution)
            lines.append(f"Convolution: {form}" + f" ({note})" * bool(note))
        return "\n  ".join(lines)

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        task = self._task_of(regime)
        if (key := (task, digest_of(selected.pair()))) not in self._played:  # CtD often keeps the zero-shot agents.
            self._played[key] = task.play_scored(self.group, selected.pair())
        played = self._played[key]

        def score(rows: slice, outcome: Selected, folder: RunFolder) -> ScoreTable:
            scores = by_key(self.score_seeds(regime, task, take(played, rows), outcome.diverged, folder), RESULT_KEYS)
            scores |= channel_scores(task.agents, outcome, regime, folder)
            if len(played[0].turns) == 1 and task.channel.has_words:
                scores |= self.score_objects(regime, outcome, rows.start, folder)
            return scores

        return score

    def score_seeds(
        self,
        regime: str,
        task: WorldTask,
        played: tuple[Interaction, Interaction],
        diverged: np.ndarray,
        folder: RunFolder,
    ) -> list[Scores]:
        """Writes the transcripts of one run's seeds, and returns their scores."""
        return score_seeds(regime, task, played, diverged, folder, self._scores)

    def score_objects(self, regime: str, outcome: Selected, first_row: int, folder: RunFolder) -> ScoreTable:
        """Scores one run's senders on single objects. That needs a game with one message."""
        return by_key(self._singles.score(regime, outcome, first_row, folder)) if self._singles else {}

    def played(self, regime: str, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        return self._task_of(regime).play_scored(self.group, pair, agents)[0]

    def agents_of(self, regime: str) -> Modules:
        return self._task_of(regime).agents

    def counted(self, regime: str) -> np.ndarray:
        return ~self._task_of(regime).same_object

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        task = self.scored_task(rounds)
        stimuli = self.group.trainer(task.game, task.agents, task.data).on_device(task.data).stimuli
        seen = jax.tree.map(lambda part: np.concatenate(part[numbers]), task.scored_rounds[0].receiver)
        return np.asarray(observe(stimuli, seen)).reshape(len(numbers), -1, *self.world.input_shape)

    @functools.cached_property
    def _singles(self) -> Singles | None:
        if not has_singles(self.world, self.data["input_kind"]):
            return None
        has_labels = not seeds_differ_in_concepts(self.data)
        return Singles(self._task_of(self.regimes[0]), len(self.group.seeds), attributes_of(self.data), has_labels)

    def _task_of(self, regime: str) -> WorldTask:
        return self.scored_task(self.scored[regime].regimes[regime])

    @property
    def _why_only_d(self) -> str:
        if self.world.phrase_length == 1:
            return "has one attribute"
        return f"has too few {'fully labelled ' * bool(self.world.unknown)}combinations to hold any out"

    def _checked_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        if KINDS[rounds] and not self.world.composes:
            raise UserError(f"This world {self._why_only_d}, so it has no composite rounds.")
        return self.make_task(rounds, batch)
