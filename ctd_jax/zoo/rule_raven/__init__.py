"""rule-RAVEN: a reasoning game whose language names rules (Guo et al.)."""

from ctd_jax.zoo.rule_raven.settings import WORLD, RavenSettings

SYSTEMS = {WORLD: f"{__name__}.system"}
SECTIONS = {WORLD: RavenSettings()}
