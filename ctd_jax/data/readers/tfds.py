"""Reads data sets through tensorflow-datasets, which is an optional extra."""

from typing import Any, TypeAlias

from ctd_jax.errors import UserError

Examples: TypeAlias = Any  # Dicts of NumPy arrays: an iterable of them, or one for a whole split.
FeaturesDict: TypeAlias = Any  # That of tensorflow-datasets, which may not be installed.


def tfds_split(
    name: str, split: str, batch_size: int | None = None, undecoded: str = ""
) -> tuple[Examples, FeaturesDict]:
    """Returns a split's examples, as NumPy in a fixed order, and their features. `undecoded` stays as bytes."""
    try:
        import tensorflow as tf
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise UserError(
            f"data.source=tfds needs the tfds extra ({error}); run pip install '.[tfds]' in the ctd-jax checkout."
        ) from error
    tf.config.set_visible_devices([], "GPU")  # Leaves the accelerator's memory to JAX.
    decoders = {undecoded: tfds.decode.SkipDecoding()} if undecoded else None
    try:
        examples, info = tfds.load(name, split=split, batch_size=batch_size, decoders=decoders, with_info=True)
    except Exception as error:
        raise UserError(
            f"tensorflow-datasets could not load {name} ({type(error).__name__}: {error}); "
            "check the network and TFDS_DATA_DIR, or set data.source to a folder."
        ) from error
    return tfds.as_numpy(examples), info.features
