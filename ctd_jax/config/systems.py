"""Systems: a world's agents, curriculum and scoring. Each loads on first use, and its description without JAX."""

import importlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.settings import DEFAULTS, PopulationSettings, Settings, flatten, papers, registry
from ctd_jax.settings.reading import Declaration, Run, conditions_of, declaration_of, reads
from ctd_jax.settings.schema import SETUP_WORLD
from ctd_jax.settings.validation import check_names

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.runs.experiment import Experiment
    from ctd_jax.runs.folder import RunFolder
    from ctd_jax.runs.setups import Setup
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage

Stored = Mapping[str, Any]  # A run's results, or a part of them.
LISTED = 10
RUN = "the run"  # What a warning calls the system and its curriculum.
CTD, SETUP = "ctd_jax.zoo.ctd.system", "ctd_jax.runs.setup_system"


class Caution(NamedTuple):
    """`text` concerns these seeds in these regimes, and `label` is its short form for a table."""

    label: str
    text: str
    regimes: list[str]
    seeds: list[int]


class Score(NamedTuple):
    """How a score is shown: its `heading`, its `meaning`, a few `plain` words, and a `claim` about a share."""

    heading: str
    meaning: str
    plain: str = ""
    claim: str = ""

    @property
    def label(self) -> str:
        return f"{self.plain} ({self.heading})" if self.plain else self.heading


def seeds_in_words(seeds: list[int]) -> str:
    rest = f" and {len(seeds) - LISTED:,} more" if len(seeds) > LISTED else ""
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds[:LISTED]))}{rest}"


@reads("world", "setup", "num_seeds", "first_seed", "extensions", "metrics", PopulationSettings)
@reads(training="optimiser schedule clip_norm weight_decay select_by", evaluation="split rounds validation_rounds")
@reads(training="seed_batching seeds_at_once save_seconds deterministic allow_changed_code")
class System:
    """The first five methods load JAX, and no other does. It declares the keys that every run reads.

    Attributes:
        regimes: what the key `regimes` may list, each with a few words on what it scores.
        teaching: the function of `ctd_jax` that teaches its languages to new receivers.
        macros: a Jinja file in its package, whose `rounds` and `language` take the place of parts of the report.
        names_objects: whether a phrase lists concepts of one object, which a sender can then be asked about alone.
        is_setup: whether its game has its own way of calling the agents, so that they can only play whole rounds.
        scores: those that are its own, or that have their own meaning here.
        main_scores: the keys that matter most, of those that a run has.
    """

    regimes: Mapping[str, str] = {}
    teaching = ""
    macros = ""
    names_objects = False
    is_setup = False
    scores: Mapping[str, Score] = {}
    main_scores: tuple[str, ...] = (
        *("acc_rebuilt", "acc_binary", "acc", "acc_same_object", "acc_pairs"),
        *("cbm", "exact", "exact_ordered", "single_acc"),
    )

    def experiment(self, *runs: Settings) -> "Experiment":
        raise NotImplementedError

    def setup(self, settings: Settings) -> "Setup":
        """Returns the game, the agents, the data and the stages, if it `is_setup`."""
        raise NotImplementedError

    def curriculum(self, settings: Settings) -> list["Stage"]:
        """Returns the stages that the key `regimes` needs."""
        raise NotImplementedError

    def players(self, settings: Settings, data: Stored, stage: str, rounds: str) -> tuple["Game", "Modules"]:
        """Returns the game and the agents that a finished run's stage was scored with, on these rounds."""
        raise NotImplementedError

    def parts(self, run: Run) -> dict[str, Declaration]:
        """Returns what each part of a run reads, by the name that a warning gives the part."""
        return {RUN: declaration_of(type(self))}

    def checked_inputs(self, inputs: np.ndarray, settings: Settings) -> np.ndarray:
        """Returns a user's objects, which have the right shape, as trained agents take them."""
        return inputs

    def check(self, settings: Settings) -> None:
        """Refuses what this system cannot run."""
        check_names("regimes", settings.regime_names, list(self.regimes))

    def chance(self, config: Stored) -> float | None:
        """Returns the accuracy of a guess, if that is known."""
        raise NotImplementedError

    def played(self, config: Stored) -> str:
        """Names the game and the channel."""
        raise NotImplementedError

    def scored_rounds(self, results: Stored) -> str:
        """Says what the scores were measured on."""
        raise NotImplementedError

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        """Yields the labels of the rows of published.csv that may stand beside a regime, the best first."""
        raise NotImplementedError

    def cautions(self, results: Stored) -> Iterable[Caution]:
        """Returns any warnings of its own about a finished run."""
        return ()

    def language_details(self, transcript: Sequence[Stored], concepts: Sequence[str]) -> dict[str, Any]:
        """Returns what its `macros` show of a language."""
        return {}

    def record_details(self, folder: "RunFolder", seed: int) -> dict[str, Any] | None:
        """Returns what a study's record keeps of one seed's language, or None for its lexicon and code words."""
        return None


def refuse_other_keys(settings: Settings, part: object, name: str) -> None:
    """Raises `UserError` if a shared key has been changed that a part never reads.

    Args:
        settings: the run's.
        part: declares all the keys that may change.
        name: what the message calls it.
    """
    for key, value in flatten(settings.to_dict()).items():
        if value != DEFAULTS.get(key, value) and not conditions_of(key, declaration_of(part)):
            raise UserError(f"{key} is {value!r}, but {name} has no use for it; leave it out.")


def system_of(world: str) -> System:
    """Returns the system that runs a world.

    Args:
        world: it is CtD's unless a paper in the zoo claims it. One that a user has registered is, whatever its name.
    """
    claimed = {} if registry.added("world", world) else papers.systems() | {SETUP_WORLD: SETUP}
    return importlib.import_module(claimed.get(world, CTD)).SYSTEM
