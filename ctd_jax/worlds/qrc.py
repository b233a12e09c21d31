"""QRC: THING's objects as QR codes, which hold the same facts without showing them part by part (appendix B)."""

import dataclasses
import logging

import jax.numpy as jnp
import numpy as np
import zxingcpp
from flax import struct
from jax import Array

from ctd_jax.files import cache_folder, replacing
from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds import thing
from ctd_jax.worlds.base import PAPER_PROTOCOL, World

VERSION, SIDE = 3, 29  # The smallest QR code that holds the longest phrase.


@struct.dataclass
class QrCodes:
    """Shows a code with one pixel per module and no margin: 1 for light and -1 for dark."""

    packed: Data
    style_size = 0

    def observe(self, observations: Observations, training: bool) -> Array:
        bits = jnp.unpackbits(self.packed[observations.objects], axis=1, count=SIDE * SIDE)
        return 2 * bits.reshape(-1, SIDE, SIDE, 1).astype(jnp.float32) - 1


def encode(text: str) -> np.ndarray:
    """Returns the packed modules of the QR code of `text`, with the mask pattern that the standard picks."""
    barcode = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="L", version=VERSION)
    return np.packbits(np.asarray(zxingcpp.write_barcode_to_image(barcode, add_quiet_zones=False)) > 0)


@reads(PAPER_PROTOCOL)
def load(settings: Settings) -> World:
    """Returns THING with QR codes for inputs. The codes are made once, and cached."""
    things = thing.load(settings)
    path = cache_folder() / "qrc" / f"thing-version{VERSION}-L.npy"
    if not path.exists():
        logging.getLogger(__name__).info("Making %s QR codes, once", f"{len(things.objects):,}")
        texts = (".".join(things.concepts[concept] for concept in row) for row in things.objects.tolist())
        with replacing(path) as draft:
            np.save(draft, np.stack([encode(text) for text in texts]))
    return dataclasses.replace(things, source="QR codes of THING's 100,000 objects", stimuli=QrCodes(np.load(path)))
