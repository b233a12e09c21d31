"""rule-RAVEN: a reasoning game whose language names rules (Guo et al.)."""
