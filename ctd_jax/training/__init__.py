"""Training: one seed's step, the loop over all seeds, regimes and checkpoints."""
