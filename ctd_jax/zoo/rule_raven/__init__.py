"""rule-RAVEN: a reasoning game whose language names rules (Guo et al.)."""

SYSTEMS = {"raven": f"{__name__}.system"}
