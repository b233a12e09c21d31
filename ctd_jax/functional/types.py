"""Names for the arrays that pass between agents, channels and games, each with its shape."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from jax import Array

Key: TypeAlias = Array  # A JAX random key.
Scalar: TypeAlias = Array | float  # []
Inputs: TypeAlias = Array  # [objects, ...]: what an agent sees.
Encodings: TypeAlias = Array  # [objects, latent]
Mask: TypeAlias = Array  # [rounds, objects] booleans.
Latents: TypeAlias = Array  # [rounds, latent]: what a speaker has to say.
WordIds: TypeAlias = Array  # [rounds, length] integers.
Meanings: TypeAlias = Array  # [stops, rounds, latent]: what a listener has understood wherever a message may stop.
Scores: TypeAlias = Array  # [..., rounds, candidates]
Losses: TypeAlias = Array  # [..., rounds]

Batch: TypeAlias = Any  # Any pytree that a game's `sample` returns and its `play` takes.
Variables: TypeAlias = Mapping[str, Any]  # Flax variables, by collection and then by module.
