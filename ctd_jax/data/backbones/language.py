"""Turns texts into features with a pretrained model."""

import collections
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.data.backbones.models import POOLED, STATES, TOKENIZER_FILES, Model
from ctd_jax.data.backbones.network import Network
from ctd_jax.data.media import TEXTS
from ctd_jax.data.readers.texts import Texts
from ctd_jax.errors import UserError

PART = 4096  # The texts that are tokenised at once.
BATCH_TOKENS = 2048
USUAL_MAX_TOKENS = 512
# From `[texts, tokens, size]` to `[texts, size]`, by the names that Sentence Transformers gives them.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len": lambda states: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: np.average(states, axis=1, weights=np.arange(states.shape[1]) + 1),
    "lasttoken": lambda states: states[:, -1],
}


class Pooling(NamedTuple):
    """How a text's tokens become one vector. A model that states nothing gets their mean."""

    modes: tuple[str, ...]
    normalises: bool
    max_tokens: int | None

    def __call__(self, states: np.ndarray) -> np.ndarray:
        vectors = np.hstack([POOLINGS[mode](states) for mode in self.modes])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if self.normalises else vectors


class TextEncoder:
    """A pretrained model that reads texts. Its weights are loaded on first use."""

    def __init__(self, model: Model) -> None:
        self._model, self._pooling = model, _stated_pooling(model)

    @functools.cached_property
    def digest(self) -> str:
        files = ("config.json", "tokenizer_config.json", "merges.txt", *TOKENIZER_FILES)
        return self._model.digest(tuple(self._pooling), *files)

    def encode(self, texts: Texts, rows: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Batches texts of equally many tokens. So no text's features depend on the others."""
        rows, cut = sorted(rows, key=lambda row: len(texts.texts[row])), list[int]()
        for start in range(0, len(rows), PART):
            part, by_length = rows[start : start + PART], collections.defaultdict(list)
            tokens = self._tokenizer([texts.texts[row] for row in part], truncation=True, max_length=self._max_tokens)
            for place, ids in enumerate(tokens["input_ids"]):
                by_length[len(ids)].append(place)
            cut += [part[place] for place in by_length.get(self._max_tokens, ())]
            for length, places in by_length.items():
                size = max(1, BATCH_TOKENS // max(1, length))
                for batch in (places[first : first + size] for first in range(0, len(places), size)):
                    features = self._features({name: [tokens[name][place] for place in batch] for name in tokens})
                    yield from zip((part[place] for place in batch), features, strict=True)
        if cut:
            logging.getLogger(__name__).warning(
                "warning: %s reads only the first %d tokens of a text. That cuts %s of the texts, first %s.",
                *(self._model.name, self._max_tokens, f"{len(cut):,}", texts.names[min(cut)]),
            )

    def _features(self, tokens: Mapping[str, list[list[int]]]) -> np.ndarray:
        """A model of pictures and texts pools by itself, and SigLIP must have its texts padded as in training."""
        if not self._network.has_tower:
            return self._pooling(self._network(tokens)[STATES])
        return self._network(self._tokenizer.pad(tokens, "max_length", self._max_tokens))[POOLED]

    @functools.cached_property
    def _network(self) -> Network:
        return Network(self._model, TEXTS)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return self._network.preprocessor("AutoTokenizer")

    @functools.cached_property
    def _max_tokens(self) -> int:
        """A tokenizer that states no limit has a huge one."""
        limit, config = self._pooling.max_tokens or self._tokenizer.model_max_length, self._network.text_config
        positions = getattr(config, "max_position_embeddings", None) or limit
        return min(limit if limit < 10**9 else USUAL_MAX_TOKENS, positions)


def _stated_pooling(model: Model) -> Pooling:
    """Reads the files that Sentence Transformers saves beside a model."""
    folders = {module["type"].rpartition(".")[2]: module["path"] for module in model.read("modules.json")}
    stated = model.read(f"{folders['Pooling']}/config.json") if "Pooling" in folders else {}
    flags = [key.removeprefix("pooling_mode_") for key, on in stated.items() if key.startswith("pooling_mode_") and on]
    named = np.ravel(stated.get("pooling_mode", [])).tolist()
    modes = tuple(named or [flag.partition("_token")[0] for flag in flags] or ["mean"])
    if unknown := set(modes) - POOLINGS.keys():
        raise UserError(f"data.backbone is {model.name}, whose pooling {min(unknown)} is unknown; give another model.")
    return Pooling(modes, "Normalize" in folders, model.read("sentence_bert_config.json").get("max_seq_length"))
