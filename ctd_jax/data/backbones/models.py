"""Finds a pretrained model's files, and tells from them what it reads. Imports no PyTorch."""

import functools
import hashlib
import importlib.util
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ctd_jax.data.media import PICTURES, SOUNDS, TEXTS, Medium
from ctd_jax.errors import UserError, extra
from ctd_jax.files import user_path
from ctd_jax.settings.schema import RESNET

ModelConfig: TypeAlias = Mapping[str, Any]  # One of the model's JSON files.

POOLED, STATES = "pooler_output", "last_hidden_state"  # The outputs of a model in Transformers.
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "spm.model")
EXAMPLES = {PICTURES: "facebook/dinov2-small", SOUNDS: "openai/whisper-tiny", TEXTS: TEXTS.backbone}


@dataclass(frozen=True, eq=False)
class Model:
    """A pretrained model: what the user calls it, and the folder with its files."""

    name: str
    folder: Path

    def read(self, name: str) -> Any:
        """Returns the content of one of its JSON files, which is empty if it has no such file."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise UserError(f"{path} cannot be read ({error}); download the model again.") from error

    @functools.cached_property
    def config(self) -> ModelConfig:
        """A folder with nothing but weights holds ResNet-50, which is what Transformers makes of this config."""
        return self.read("config.json") or {"model_type": "resnet"}

    @functools.cached_property
    def processor(self) -> ModelConfig:
        """How its pictures or sounds are prepared."""
        alone, bundled = map(self.read, PROCESSOR_FILES)
        return bundled.get("image_processor") or bundled.get("feature_extractor") or alone

    @property
    def is_timm(self) -> bool:
        return "pretrained_cfg" in self.config

    @property
    def media(self) -> list[Medium]:
        """What it reads. A speech model's tokenizer is for what it writes, and does not count."""
        if "sampling_rate" in self.processor:
            return [SOUNDS]
        sees = bool(self.processor) or self.is_timm or self.config.get("model_type") == "resnet"
        return [PICTURES] * sees + [TEXTS] * any((self.folder / name).is_file() for name in TOKENIZER_FILES)

    @property
    def weights(self) -> list[str]:
        """The names of the files with its weights."""
        shards = () if (self.folder / WEIGHTS).is_file() else self.read(INDEX).get("weight_map", {}).values()
        return sorted(set(shards)) or [WEIGHTS]

    def digest(self, preprocessing: object, *files: str) -> str:
        """Returns a digest of the weights, the preprocessing and some further files, wherever the model was found."""
        digest = hashlib.sha256()
        for name in (*self.weights, *files):
            if (self.folder / name).is_file():
                with (self.folder / name).open("rb") as file:
                    hashlib.file_digest(file, lambda: digest)
        digest.update(repr(preprocessing).encode())
        return digest.hexdigest()[:16]


def find_model(backbone: str, medium: Medium) -> Model:
    """Finds a pretrained model's files, and downloads them if needed. It takes no code and no pickled weights.

    Args:
        backbone: a name on the Hugging Face hub, or a folder. An empty text means ResNet-50.
        medium: what the model must read.

    Returns:
        The model. Its weights are not loaded yet.

    Raises:
        UserError: if a file or a library is missing, or the model reads something else.
    """
    backbone = backbone or RESNET
    _require(("torch", "transformers"), "backbones", f"Reading {medium.plural} with {backbone}")
    is_local = user_path(backbone).is_dir()
    model = Model(backbone, user_path(backbone) if is_local else _download_settings(backbone))
    if medium not in model.media:
        reads = " and ".join(other.plural for other in model.media)
        found = f"which reads {reads}" if reads else "which has neither a tokenizer nor a preprocessor_config.json"
        raise UserError(
            f"data.backbone is {backbone}, {found}, but the data are {medium.plural}. "
            f"Give a model for {medium.plural}, such as {EXAMPLES[medium]}."
        )
    if model.is_timm:
        _require(("timm",), "timm", f"The backbone {backbone}")
    for name in model.weights:
        if name.endswith(".safetensors") and not is_local:
            _download_weights(model, name)
        if not (name.endswith(".safetensors") and (model.folder / name).is_file()):
            raise UserError(
                f"data.backbone is {backbone}, which holds no {name if name.endswith('.safetensors') else WEIGHTS}. "
                "Weights in other formats can run code, and are never read; save them as safetensors."
            )
    return model


def _require(modules: tuple[str, ...], name: str, purpose: str) -> None:
    """Refuses a missing extra. One that is installed is not imported, since cached features do without it."""
    for module in modules:
        if not importlib.util.find_spec(module):
            extra(module, name, purpose)


def _download_settings(backbone: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with _fetching(backbone), disable_progress_bars():
        return Path(snapshot_download(backbone, allow_patterns=["*.json", "*.txt", "*.model"]))


def _download_weights(model: Model, name: str) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    with _fetching(model.name), suppress(RemoteEntryNotFoundError):
        hf_hub_download(model.name, name, revision=model.folder.name)


@contextmanager
def _fetching(backbone: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(
            f"data.backbone is {backbone!r}, which is no folder and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check the name, or give a folder that holds the model's {WEIGHTS}."
        ) from error
