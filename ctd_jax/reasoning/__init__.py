"""The rule-RAVEN game (Guo et al., "Emergent Communication for Rules Reasoning"). docs/raven.md describes it."""
