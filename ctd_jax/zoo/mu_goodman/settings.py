"""The config's section `concepts`. Imports no JAX."""

from ctd_jax.settings import Settings
from ctd_jax.settings.options import Options, one_of, within

WORLD = "concepts"


class ConceptSettings(Options):
    objects: str = one_of("shapeworld", "custom")
    """`shapeworld`, or `custom` for your own data in `data.source`. The variant `concepts:custom` sets it."""
    connectives: int = within(3, 1, 8)
    """The words beyond one for each feature. COMPOSE gives them their meanings."""
    word_cost: float = within(0.3, 0, 20)
    """The sender says one more word only if that saves so much squared error, summed over its 20 objects."""
    exploration: float = within(0.1, 0, 20)
    """The size of the noise on that error in COMPOSE, by which the sender tries other messages."""
    start: str = one_of("average", "random")
    """A spare word's first table is near the `average` of its two sides, or `random`."""


def concepts_of(settings: Settings) -> ConceptSettings:
    """Returns `settings.concepts`, with its type."""
    section = settings.options_of(WORLD)
    return section if isinstance(section, ConceptSettings) else ConceptSettings()
