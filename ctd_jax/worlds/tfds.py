"""The one door to tensorflow-datasets, which is an optional extra."""

from collections.abc import Iterable
from typing import Any

from ctd_jax.errors import UserError


def tfds_split(name: str, split: str, batch_size: int | None = None, undecoded: str = "") -> Iterable[dict[str, Any]]:
    """Returns a split's examples as NumPy, in a fixed order. The feature `undecoded` stays as its stored bytes."""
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
        examples = tfds.as_numpy(tfds.load(name, split=split, batch_size=batch_size, decoders=decoders))
    except Exception as error:
        raise UserError(
            f"tensorflow-datasets could not load {name} ({type(error).__name__}: {error}); "
            "check the network and TFDS_DATA_DIR, or set data.source to a folder."
        ) from error
    return [examples] if batch_size == -1 else examples
