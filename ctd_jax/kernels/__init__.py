"""Layers for the CPU, written in C++ and called from XLA. The package works without them."""

from ctd_jax.kernels.gru import gru_step
from ctd_jax.kernels.library import Library, library
from ctd_jax.kernels.lstm import lstm_step
from ctd_jax.kernels.maps import Activated, Table, Window, convolve, shape_of, summarise
from ctd_jax.kernels.perceptron import perceptron

__all__ = [
    "Activated",
    "Library",
    "Table",
    "Window",
    "convolve",
    "gru_step",
    "library",
    "lstm_step",
    "perceptron",
    "shape_of",
    "summarise",
]
