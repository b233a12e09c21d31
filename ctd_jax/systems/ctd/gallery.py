"""The few scored rounds whose objects a run keeps, so that its report needs no data set."""

import base64
import collections
import io
from typing import Any

import jax
import numpy as np
from PIL import Image

from ctd_jax.engine.scoring import GALLERY_WORDS
from ctd_jax.systems.ctd.trainer import RoundTrainer
from ctd_jax.worlds import Sightings, Stimuli

RIGHT_ROUNDS, WRONG_ROUNDS, SENDER_TARGETS = 4, 4, 4
OBJECTS_PER_WORD = 6
BATCH, THUMBNAIL = 64, 64


def make_gallery(trainer: RoundTrainer, seed: int, transcript: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the first right and wrong rounds, and for the commonest words a target of their first rounds."""
    rounds = trainer.scored_rounds[0]
    wanted: list[tuple[Sightings, dict[str, Any]]] = []

    def shown(side: Sightings, number: int, place: int) -> dict[str, Any]:
        seen = Sightings(*(part[number, place] for part in side))
        wanted.append((seen, {"concepts": trainer.world.names(trainer.world.objects[seen.objects])}))
        return wanted[-1][1]

    right, wrong = ([n for n, row in enumerate(transcript) if row["correct"] == value] for value in (True, False))
    samples = [
        {
            "round": number,
            "sender": [
                shown(rounds.sender, number, n) for n in range(min(SENDER_TARGETS, trainer.cast.sender_targets))
            ],
            "target": shown(rounds.receiver, number, 0),
            "choice": shown(rounds.receiver, number, transcript[number]["choice"]),
        }
        for number in right[:RIGHT_ROUNDS] + wrong[:WRONG_ROUNDS]
    ]
    uses = collections.defaultdict(list)
    for number, row in enumerate(transcript):
        for word in dict.fromkeys(row["message"] or ()):
            uses[word].append(number)
    dictionary = [
        {"word": word, "objects": [shown(rounds.sender, number, 0) for number in uses[word][:OBJECTS_PER_WORD]]}
        for word in sorted(uses, key=lambda word: (-len(uses[word]), word))[:GALLERY_WORDS]
    ]
    if len(trainer.world.input_shape) == 3 and trainer.world.input_shape[-1] in (1, 3):
        for (_, entry), picture in zip(wanted, _pictures(trainer.stimuli, [seen for seen, _ in wanted]), strict=True):
            entry["png"] = picture
    return {"seed": seed, "rounds": samples, "dictionary": dictionary}


@jax.jit
def observe(stimuli: Stimuli, sightings: Sightings) -> jax.Array:
    return stimuli.observe(sightings, False)


def _pictures(stimuli: Stimuli, seen: list[Sightings]) -> list[str]:
    sightings = Sightings(*map(np.array, zip(*seen, strict=True)))
    pictures = []
    for start in range(0, len(seen), BATCH):
        batch = Sightings(*(part.take(start + np.arange(BATCH), axis=0, mode="clip") for part in sightings))
        for pixels in np.rint(255 * np.clip(observe(stimuli, batch), 0, 1)).astype(np.uint8)[: len(seen) - start]:
            image, file = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), io.BytesIO()
            image.thumbnail((THUMBNAIL, THUMBNAIL))
            image.save(file, "PNG")
            pictures.append(base64.b64encode(file.getvalue()).decode())
    return pictures
