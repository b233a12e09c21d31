"""What a user adds to training: loss terms, logged values and callbacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
from jax import Array
from jax.typing import ArrayLike

from ctd_jax.errors import UserError
from ctd_jax.games import Interaction
from ctd_jax.settings.options import Options
from ctd_jax.settings.registry import Registry
from ctd_jax.training.state import AgentStates
from ctd_jax.training.transcripts import language_scores

Value = TypeVar("Value")
NamedValues = list[tuple[str, ArrayLike]]
FIRST_STREAM = 3  # Each extension folds its number into the step's key, after those that the step itself uses.


class TrainingStep(NamedTuple):
    """One seed's batch, as the compiled step plays it.

    Attributes:
        outcome: the batch's turns, scores and losses.
        owners: each agent's state. A loss has a gradient for the `params` of those that are not frozen.
        progress: runs from 0 to 1 over the stage.
        key: a JAX key that is new at each step.
    """

    outcome: Interaction
    owners: AgentStates
    progress: Array
    key: Array


class Validation(NamedTuple):
    """One seed's validation rounds, on the host.

    Attributes:
        stage: the stage's name.
        step: steps taken so far.
        seed: the seed.
        owners: each agent's state.
        messages: each round's word ids, or None on a channel without words.
        phrases: each round's concepts, or None where the game gives none.
        correct: whether each round was won, or None where the game does not say.
    """

    stage: str
    step: int
    seed: int
    owners: AgentStates
    messages: list[list[int]] | None
    phrases: list[list[str]] | None
    correct: list[bool] | None


class Burst(NamedTuple):
    """The steps that all seeds have just taken, up to 50 of them.

    Attributes:
        stage: the stage's name.
        step: steps taken so far.
        steps: how many of them this burst took.
        seeds: the seed of each row of the arrays.
        fresh: returns agents with new random weights and new optimisers, for a reset.
    """

    stage: str
    step: int
    steps: int
    seeds: list[int]
    fresh: Callable[[], AgentStates]


class Extension:
    """Base of what is added to training. Override any of the methods.

    A name that one returns becomes a column of the curves and a tag in TensorBoard, for each seed. Keep nothing on
    `self` between calls, since a resumed run would not have it.
    """

    def __init__(self, options: Options | None = None) -> None:
        if options is not None:
            self.options = options

    def applies_to(self, stage: str) -> bool:
        """Tells whether it takes part in the stage of this name. By default it does in all."""
        return True

    def losses(self, step: TrainingStep) -> Mapping[str, ArrayLike]:
        """Returns terms whose means are added to the training loss, and logged as `train_NAME`. It is compiled."""
        return {}

    def measure(self, step: TrainingStep) -> Mapping[str, ArrayLike]:
        """Returns values whose means are only logged, as `train_NAME`. It is compiled."""
        return {}

    def validate(self, validation: Validation) -> Mapping[str, float | None]:
        """Returns values to log as `validation_NAME`. It is plain Python, called for each seed at each validation."""
        return {}

    def between_bursts(self, owners: AgentStates, burst: Burst) -> AgentStates | None:
        """Reads all seeds' state as NumPy arrays, before any validation that is due. Returns a new state, or None."""
        return None


EXTENSIONS: Registry[type[Extension]] = Registry(
    "extensions", {}, "The extensions that the key `extensions` may list. Each is a subclass of `Extension`."
)


@dataclass(frozen=True)
class LanguageCurves(Extension):
    """Logs the language metrics that `evaluation.curves` lists."""

    keys: Sequence[str]

    def validate(self, validation: Validation) -> Mapping[str, float | None]:
        if validation.messages is None or validation.phrases is None:
            return {}
        scores = language_scores(validation.messages, validation.phrases)
        return {key: scores[key] for key in self.keys}


def losses_and_measures(extensions: Sequence[Extension], step: TrainingStep) -> tuple[NamedValues, NamedValues]:
    """Returns the extensions' loss terms and their measurements. Each extension gets a key of its own."""
    terms: NamedValues = []
    measured: NamedValues = []
    for number, extension in enumerate(extensions, FIRST_STREAM):
        keyed = step._replace(key=jax.random.fold_in(step.key, number))
        terms += named_values(extension.losses(keyed), extension, "losses")
        measured += named_values(extension.measure(keyed), extension, "measure")
    return terms, measured


def named_values(returned: Mapping[str, Value], extension: Extension, method: str) -> list[tuple[str, Value]]:
    """Returns the items of what an extension's method gave."""
    if not isinstance(returned, Mapping):
        raise UserError(f'{type(extension).__name__}.{method} must return a dict of names, as in {{"mine": value}}.')
    return list(returned.items())
