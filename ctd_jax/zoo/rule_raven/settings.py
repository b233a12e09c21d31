"""The config's section `raven`. Imports no JAX."""

from ctd_jax.settings import Settings
from ctd_jax.settings.options import Options, one_of, within

WORLD = "raven"


class RavenSettings(Options):
    values: int = within(20, 2, 128)
    """N: an attribute's values run from 1 to N−1. Below 8, too few problems exist."""
    distractors: str = one_of("rules", "i-raven")
    """`rules` or `i-raven`."""
    redraw: bool = False
    """`i-raven` draws a changed value afresh in each branch, as the authors do. The shipped config has it on."""
    problems: int = within(10, 1, 100)
    """Problems per combination of rules in each set."""
    features: int = within(0, 0, 1024)
    """f's outputs per attribute; 0 gives N, and at most 60."""
    ramp: float = within(0.0, 0, 100)
    """Added to each of f's outputs, rising evenly from minus this at value 0 to plus this at N−1."""
    small_start: bool = False
    """f and g have [the authors' layers and small initial weights](raven.md#the-agents)."""
    blank_table: bool = False
    """f is [a table that starts at zero](raven.md#the-order-of-the-values), and not a network. It needs
    `raven.small_start` or a ramp."""
    experts: int = within(5, 1, 64)
    """Experts in g."""
    tanh: bool = True
    """The receiver takes tanh of g."""
    hidden: int = within(0, 0, 16384)
    """Width of h; 0 gives g's, which is 4 × features × experts."""
    samples: int = within(1, 1, 256)
    """REINFORCE's messages per problem. From 2, a message's baseline is the mean loss of the others."""
    closing_token: bool = False
    """The receiver reads an end token after a message that filled every place."""
    passes: bool = False
    """Training goes through the problems in shuffled passes, where otherwise each batch is drawn afresh. A population's
    pairs share a step's batch."""
    pretraining_problems: int = within(2000, 1, 100_000)
    """Problems that pre-training trains on, and as many that validate it. Another number draws the problems of every
    set anew."""
    sampled_feedback: bool = False
    """In pre-training, h is fed a sampled token and not its likeliest."""
    shared_pretraining: bool = False
    """The first stage is seeded by `data.seed`, so that all seeds share its outcome. Unless `compose.load` is `all`,
    its h has 15 tokens, so that all vocabularies share it too."""
    scaled_pretraining: bool = False
    """Above N = 20, the first stage has (N / 20)² times `decompose.steps`."""
    restarts: int = within(0, 0, 20)
    """How often a seed whose pre-training [failed](raven.md#the-order-of-the-values) starts it again. The default
    recipe has 3."""

    @property
    def pretraining_factor(self) -> float:
        """Multiplies the first stage's steps, since more values take longer to put in order."""
        return max(1.0, self.values / 20) ** 2 if self.scaled_pretraining else 1.0

    @property
    def width(self) -> int:
        """Features per attribute. Table 4 has N of them, but 60 at N = 80."""
        return self.features or min(self.values, 60)

    @property
    def row_size(self) -> int:
        """g's outputs for the four attributes of a row."""
        return 4 * self.width * self.experts


def raven_of(settings: Settings) -> RavenSettings:
    """Returns `settings.raven`, with its type."""
    section = settings.options_of(WORLD)
    return section if isinstance(section, RavenSettings) else RavenSettings()
