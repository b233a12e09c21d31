"""What a user adds to training: loss terms, logged values and callbacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jax import Array
from jax.typing import ArrayLike

from ctd_jax.games import Outcome
from ctd_jax.settings.options import Options
from ctd_jax.settings.registry import Registry
from ctd_jax.training.scoring import language_scores
from ctd_jax.training.state import Owners


class TrainingStep(NamedTuple):
    """One seed's batch, as the compiled step plays it.

    Attributes:
        outcome: the batch's latents, messages, scores and losses.
        owners: the agents and the codebook. A loss has a gradient for the `params` of those that are not frozen.
        progress: runs from 0 to 1 over the stage.
        key: a JAX key that is new at each step.
    """

    outcome: Outcome
    owners: Owners
    progress: Array
    key: Array


class Validation(NamedTuple):
    """One seed's validation rounds, on the host.

    Attributes:
        stage: the stage's name.
        step: steps taken so far.
        seed: the seed.
        owners: the agents and the codebook.
        messages: each round's word ids, or None on a channel without words.
        phrases: each round's concepts, or None in rule-RAVEN's first stage.
        correct: whether each round was won.
    """

    stage: str
    step: int
    seed: int
    owners: Owners
    messages: list[list[int]] | None
    phrases: list[list[str]] | None
    correct: list[bool]


class Burst(NamedTuple):
    """The steps that all seeds have just taken, up to 50 of them.

    Attributes:
        stage: the stage's name.
        step: steps taken so far.
        steps: how many of them this burst took.
        seeds: the seed of each row of the arrays.
        fresh: returns owners with new random weights and new optimisers, for a reset.
    """

    stage: str
    step: int
    steps: int
    seeds: list[int]
    fresh: Callable[[], Owners]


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

    def between_bursts(self, owners: Owners, burst: Burst) -> Owners | None:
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


def overriding(extensions: Sequence[Extension], *methods: str) -> tuple[Extension, ...]:
    """Returns the extensions that have any of these methods of their own. The others then cost nothing."""
    return tuple(
        one for one in extensions if any(getattr(type(one), name) is not getattr(Extension, name) for name in methods)
    )
