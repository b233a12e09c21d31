"""Loads and runs a pretrained model with Transformers. PyTorch is imported only then, which takes seconds."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctd_jax.data.backbones.models import POOLED, STATES, Model
from ctd_jax.data.media import Medium
from ctd_jax.errors import UserError


class Network:
    """The part of a model that encodes one medium, on a CUDA GPU if PyTorch has one.

    Transformers fills the weights that a file lacks with random numbers. Here they are NaN instead, so that an output
    which depends on them shows it, and is never used.
    """

    def __init__(self, model: Model, medium: Medium) -> None:
        import torch
        import transformers

        self._model, self._medium = model, medium
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        with self.refusing():
            has_config = (model.folder / "config.json").is_file()
            module, report = transformers.AutoModel.from_pretrained(
                model.folder,
                config=None if has_config else transformers.AutoConfig.for_model(**model.config),
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
            )
        self._missing, weights = sorted(report["missing_keys"]), module.state_dict()
        for name in self._missing:
            if weights[name].is_floating_point():
                weights[name].fill_(torch.nan)
        module = module.to(self._device).eval()
        if hasattr(module.config, "mask_ratio"):  # A masked autoencoder would hide patches at random.
            module.config.mask_ratio = 0.0
        encoder = module.get_encoder() if hasattr(module, "encoder") and hasattr(module, "decoder") else module
        # A model of two media, such as CLIP, has a method for each.
        self.has_tower = hasattr(module, tower := f"get_{medium.column}_features")
        self.text_config = module.config.get_text_config()
        self._forward = getattr(module, tower, encoder)

    @property
    def lacks_pooler(self) -> bool:
        """Whether the model has a pooling layer whose weights are not in its files."""
        return any(name.startswith("pooler.") for name in self._missing)

    def preprocessor(self, loader: str) -> Any:
        """Loads the model's tokenizer or processor, given the name of the class in Transformers that finds it."""
        import transformers

        with self.refusing():
            return getattr(transformers, loader).from_pretrained(self._model.folder, trust_remote_code=False)

    def __call__(self, inputs: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        """Returns a batch's last hidden states and, if the model's own weights compute one, its pooled output."""
        import torch

        with self.refusing(), torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found = self._forward(**{name: torch.as_tensor(rows).to(self._device) for name, rows in inputs.items()})
            outputs = {name: found[name].cpu().numpy() for name in (POOLED, STATES) if name in found}
            outputs = {name: array for name, array in outputs.items() if np.isfinite(array).all()}
            if (POOLED if self.has_tower else STATES) not in outputs:
                raise ValueError(f"its files lack {self._missing[0]}" if self._missing else "it gives no features")
        return outputs

    @contextlib.contextmanager
    def refusing(self) -> Iterator[None]:
        """Keeps Transformers quiet, and turns whatever it raises into a `UserError`."""
        from transformers.utils import logging as log

        verbosity, has_bars = log.get_verbosity(), log.is_progress_bar_enabled()
        log.set_verbosity_error()
        log.disable_progress_bar()
        try:
            yield
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
            raise UserError(
                f"data.backbone is {self._model.name}, which Transformers cannot run on {self._medium.plural} "
                f"({cause}). Give another model, or compute its features and give those as an .npz file."
            ) from error
        finally:
            log.set_verbosity(verbosity)
            if has_bars:
                log.enable_progress_bar()
