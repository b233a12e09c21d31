"""The few scored rounds whose objects a run keeps, so that its report needs no data set."""

import base64
import collections
import io
from collections.abc import Iterator

import jax
import numpy as np
from PIL import Image

from ctd_jax.data.readers.collection import THUMBNAIL
from ctd_jax.runs.talking import BATCH
from ctd_jax.settings import Json
from ctd_jax.training.transcripts import GALLERY_WORDS
from ctd_jax.worlds import Observations, Stimuli, World
from ctd_jax.worlds.stimuli import Jittered, Rows
from ctd_jax.zoo.ctd.task import WorldTask

RIGHT_ROUNDS, WRONG_ROUNDS, SENDER_TARGETS = 4, 4, 4
OBJECTS_PER_WORD = 6
CONFUSIONS, PAIRS_PER_CONFUSION = 6, 3


class Exhibits:
    """Gathers objects to show. Their entries get their pictures all at once."""

    def __init__(self, world: World) -> None:
        self._world, self._wanted = world, list[tuple[Observations, dict[str, Json]]]()

    def add(self, seen: Observations) -> dict[str, Json]:
        world, number = self._world, int(seen.objects)
        entry = {"concepts": world.names(world.objects[number])} | (
            {"name": world.name_of(number)} if world.name_of else {}
        )
        entry |= world.excerpt(number) if world.excerpt else {}
        self._wanted.append((seen, entry))
        return entry

    def draw(self) -> None:
        for (_, entry), image in zip(self._wanted, self._images() if self._wanted else (), strict=False):
            image.thumbnail((THUMBNAIL, THUMBNAIL))
            image.save(file := io.BytesIO(), "PNG")
            entry["png"] = base64.b64encode(file.getvalue()).decode()

    def _images(self) -> Iterator[Image.Image]:
        world, seen = self._world, Observations(*map(np.array, zip(*(seen for seen, _ in self._wanted), strict=True)))
        if len(world.input_shape) == 3 and world.input_shape[-1] in (1, 3):
            for pixels in np.rint(255 * inputs_of(world.stimuli, seen).clip(0, 1)).astype(np.uint8):
                yield Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        elif world.thumbnail:
            yield from map(world.thumbnail, seen.objects.tolist())


def make_gallery(task: WorldTask, seed: int, transcript: list[dict[str, Json]]) -> dict[str, Json]:
    """Returns the first right and wrong rounds, the commonest wrong choices, and targets of the commonest words."""
    rounds, exhibits = task.scored_rounds[0], Exhibits(task.world)

    def shown(side: Observations, number: int, place: int) -> dict[str, Json]:
        return exhibits.add(Observations(*(part[number, place] for part in side)))

    def choice(number: int) -> dict[str, Json]:
        return {
            "target": shown(rounds.receiver, number, 0),
            "choice": shown(rounds.receiver, number, transcript[number]["choice"]),
        }

    right, wrong = ([n for n, row in enumerate(transcript) if row["correct"] == value] for value in (True, False))
    senders = range(min(SENDER_TARGETS, task.spec.sender_targets))
    samples = [
        {"round": number, "sender": [shown(rounds.sender, number, n) for n in senders]} | choice(number)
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
    confusions = [
        {"asked": asked, "chosen": chosen, "count": len(lost), "pairs": list(map(choice, lost[:PAIRS_PER_CONFUSION]))}
        for (asked, chosen), lost in _confusions(task, transcript, wrong)
    ]
    exhibits.draw()
    return {"seed": seed, "rounds": samples, "dictionary": dictionary, "confusions": confusions}


def _confusions(task: WorldTask, transcript: list[dict[str, Json]], wrong: list[int]) -> list[tuple[Json, list[int]]]:
    """Groups wrong rounds by what the chosen object lacked of the phrase, and what it had for those attributes."""
    world, rounds, groups = task.world, task.scored_rounds[0], collections.defaultdict(list)
    rivals = {concept: concepts for _, _, concepts in world.attributes for concept in concepts}
    for number in wrong:
        phrase, chosen = (
            rounds.phrases[number],
            world.objects[rounds.receiver.objects[number, transcript[number]["choice"]]],
        )
        lacked = np.setdiff1d(phrase, chosen)
        others = np.setdiff1d(chosen, phrase)
        if rivals:
            others = np.intersect1d(others, [rival for concept in lacked for rival in rivals.get(concept, ())]).astype(
                int
            )
        groups[tuple(world.names(lacked)), tuple(world.names(others))].append(number)
    return sorted(groups.items(), key=lambda pair: -len(pair[1]))[:CONFUSIONS]


@jax.jit
def observe(stimuli: Stimuli, observations: Observations) -> jax.Array:
    return stimuli.observe(observations, False)


def inputs_of(stimuli: Stimuli, seen: Observations) -> np.ndarray:
    """Returns on the host what agents see of any number of observations, through one compiled program."""
    if isinstance(stimuli, Rows | Jittered):  # These may be gigabytes, which need not go to a device for a few rows.
        return np.asarray(stimuli.rows[seen.objects], np.float32) / (255 if stimuli.rows.dtype == np.uint8 else 1)
    starts, on_device = range(0, len(seen.objects), BATCH), jax.device_put(stimuli)
    batches = (
        Observations(*(part.take(start + np.arange(BATCH), axis=0, mode="clip") for part in seen)) for start in starts
    )
    return np.concatenate([observe(on_device, batch) for batch in batches])[: len(seen.objects)]
