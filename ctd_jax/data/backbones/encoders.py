"""Picks what computes the features of some data, and finds it again from the record that a run keeps."""

import functools

from ctd_jax.data.backbones.cache import Encoder
from ctd_jax.data.backbones.language import TextEncoder
from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.backbones.spectrograms import SpectrogramEncoder, rate_for
from ctd_jax.data.backbones.speech import SoundEncoder
from ctd_jax.data.backbones.vision import PictureEncoder
from ctd_jax.data.media import LOG_MEL, PICTURES, SOUNDS, Medium
from ctd_jax.data.readers.input_columns import Media
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import Json


def choose_encoder(objects: Media, backbone: str) -> tuple[Encoder, dict[str, Json]]:
    """Returns the encoder for a data set, and the record from which `stored_encoder` makes it again.

    Args:
        objects: the pictures, sounds or texts.
        backbone: `log-mel`, a model's name on the Hugging Face hub, or its folder.
    """
    options: dict[str, Json] = {"whole": True} if objects.medium == PICTURES else {}
    if backbone == LOG_MEL:
        if not isinstance(objects, Sounds):
            raise UserError(
                f"data.backbone is {LOG_MEL}, which reads sounds, but the data are {objects.medium.plural}."
            )
        options["rate"] = rate_for(objects)
    elif (folder := user_path(backbone)).is_dir():
        backbone = str(folder.absolute())
    encoder = _encoder(objects.medium, backbone, **options)
    return encoder, {"name": backbone, "digest": encoder.digest, **options}


@functools.lru_cache(1)
def stored_encoder(medium: Medium, name: str, digest: str = "", **options: Json) -> Encoder:
    """Returns a run's encoder, given its record. It is kept, so that its weights are loaded only once."""
    encoder = _encoder(medium, name, **options)
    if digest and encoder.digest != digest:
        raise UserError(f"The backbone {name} has changed since these agents were trained; restore it.")
    return encoder


def _encoder(medium: Medium, name: str, whole: bool = False, rate: int = 0) -> Encoder:
    """A record of pictures without `whole` is of a run on central crops."""
    if name == LOG_MEL:
        return SpectrogramEncoder(rate)
    model = find_model(name, medium)
    if medium == PICTURES:
        return PictureEncoder(model, whole)
    return SoundEncoder(model) if medium == SOUNDS else TextEncoder(model)
