"""Logical concepts: the game of Mu and Goodman (2021), whose concepts are formulas such as "red and not square"."""

from ctd_jax.zoo.mu_goodman.settings import WORLD, ConceptSettings

SYSTEMS = {WORLD: f"{__name__}.system"}
SECTIONS = {WORLD: ConceptSettings()}
