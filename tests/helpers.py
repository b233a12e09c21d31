import functools
import gzip

import jax
import numpy as np

import ctd_jax
from ctd_jax.config import to_settings
from ctd_jax.worlds import WORLDS


def settings(name, overrides=None):
    return to_settings(ctd_jax.load_config(name, overrides))


@functools.cache
def world(name):
    return WORLDS[name](settings(name))


def observe(world, sightings, training=False):
    return np.asarray(jax.jit(lambda stimuli, seen: stimuli.observe(seen, training))(world.stimuli, sightings))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_mnist(folder, suffix=""):
    """Writes 200 training and 40 test digits as IDX files. Each image is filled with a number that no other has."""
    folder.mkdir(exist_ok=True)
    for prefix, numbers in (("train", np.arange(1, 201)), ("t10k", np.arange(201, 241))):
        images = np.broadcast_to(numbers[:, None, None], (len(numbers), 28, 28))
        for name, array in (("images-idx3", images), ("labels-idx1", numbers % 10)):
            content = (
                bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype("u1").tobytes()
            )
            (folder / f"{prefix}-{name}-ubyte{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    return folder
