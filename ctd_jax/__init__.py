"""Composition through Decomposition in JAX.

The functions load on first use, so that `ctd_jax.metrics` can be imported without JAX.
"""

import importlib
from typing import Any

from ctd_jax.errors import UserError

__version__ = "0.1.0"
__all__ = ["UserError", "load", "load_config", "run", "run_together", "teach", "transfer"]

_HOMES = {
    "load": "ctd_jax.trained",
    "load_config": "ctd_jax.config",
    "run": "ctd_jax.api",
    "run_together": "ctd_jax.api",
    "teach": "ctd_jax.training.teaching",
    "transfer": "ctd_jax.reasoning.transfer",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("ctd_jax.metrics")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ctd_jax' has no attribute {name!r}")
