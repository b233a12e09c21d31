"""Convolutions for the CPU, written in C++ and called from XLA. The package works without them."""

from ctd_jax.kernels.calls import Activated, Window, convolve, summarise
from ctd_jax.kernels.library import Library, library

__all__ = ["Activated", "Library", "Window", "convolve", "library", "summarise"]
