"""Layers for the CPU, written in C++ and called from XLA. The package works without them."""

from ctd_jax.kernels.gru import gru_step
from ctd_jax.kernels.library import Library, lanes_for, library
from ctd_jax.kernels.lstm import lstm_step
from ctd_jax.kernels.maps import Activated, Table, Window, convolve, shape_of, summarise
from ctd_jax.kernels.matmul import matmul
from ctd_jax.kernels.optimiser import clip, optimiser_step
from ctd_jax.kernels.perceptron import perceptron
from ctd_jax.kernels.threefry import quick_key, standard_key

__all__ = [
    "Activated",
    "Library",
    "Table",
    "Window",
    "clip",
    "convolve",
    "gru_step",
    "lanes_for",
    "library",
    "lstm_step",
    "matmul",
    "optimiser_step",
    "perceptron",
    "quick_key",
    "shape_of",
    "standard_key",
    "summarise",
]
