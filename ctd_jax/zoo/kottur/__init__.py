"""Task and Talk: the dialogue of Kottur et al. (2017), in which one agent asks about an object that the other sees."""

from ctd_jax.zoo.kottur.settings import WORLD, DialogueSettings

SYSTEMS = {WORLD: f"{__name__}.system"}
SECTIONS = {WORLD: DialogueSettings()}
