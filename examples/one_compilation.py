"""A grid over noise, weight decay and logit scale. Its eight cells train side by side, in one compiled program."""

import ctd_jax

grid = {"channel.noise": [0.0, 0.2], "training.weight_decay": [0.0, 0.1], "agents.logit_scale": [5.0, 20.0]}
fixed = {"num_seeds": 2, "regimes": "D", "decompose.steps": 300, "evaluation.split": "validation"}

table = ctd_jax.sweep("values", grid, "runs/grid", fixed)
print(table.groupby(list(grid))[["acc", "cbm"]].mean())
