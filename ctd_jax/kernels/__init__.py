"""Layers for the CPU, written in C++ and called from XLA. The package works without them."""

from ctd_jax.kernels.layers import affine, few_rows_product, gru_step, lstm_step, perceptron
from ctd_jax.kernels.library import Library, library
from ctd_jax.kernels.maps import Activated, Table, Window, convolve, shape_of, summarise

__all__ = [
    "Activated",
    "Library",
    "Table",
    "Window",
    "affine",
    "convolve",
    "few_rows_product",
    "gru_step",
    "library",
    "lstm_step",
    "perceptron",
    "shape_of",
    "summarise",
]
