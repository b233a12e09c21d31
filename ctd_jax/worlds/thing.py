"""THING: 100,000 objects with five attributes of ten values, seen as one-hot vectors (appendix B, Figure 7)."""

from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds.base import (
    PAPER_PROTOCOL,
    World,
    all_combinations,
    attributes_in_turn,
    refuse_source,
    split_phrases,
)
from ctd_jax.worlds.stimuli import OneHots, WideOneHots

ATTRIBUTES = {
    "shape": "circle ellipse square rectangle triangle oval pentagon hexagon star heart",
    "color": "red blue green yellow white gray orange purple pink brown",
    "size": "petite tiny small medium large huge miniature gigantic massive enormous",
    "age": "new vintage antique modern classic retro contemporary historic preowned timeless",
    "material": "wood metal plastic glass fabric ceramic paper leather stone rubber",
}
SPLIT_SIZES = (25_024, 950, 958)
SPECIAL_WORDS = 4  # The paper's one-hot vectors have places for SOS, EOS, PAD and UNK.


@reads(PAPER_PROTOCOL, data="wide_input")
def load(settings: Settings) -> World:
    refuse_source(settings)
    concepts = tuple(" ".join(ATTRIBUTES.values()).split())
    objects = all_combinations((10,) * len(ATTRIBUTES))
    stimuli = OneHots(objects, len(concepts))
    if settings.data.wide_input:
        stimuli = WideOneHots(objects, len(concepts) + SPECIAL_WORDS)
    return World(
        source="100,000 generated objects",
        concepts=concepts,
        objects=objects,
        phrases=split_phrases(objects, SPLIT_SIZES, settings.data.seed),
        stimuli=stimuli,
        attributes=attributes_in_turn(dict.fromkeys(ATTRIBUTES, 10)),
        paper_protocol=True,
    )
