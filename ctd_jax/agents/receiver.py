"""The receivers, after the channel: from a meaning to a score for each candidate."""

from typing import ClassVar

import flax.linen as nn
from jax import Array

from ctd_jax.agents.encoders import ends_per_round
from ctd_jax.agents.layers import Dense
from ctd_jax.channels import CHANNELS
from ctd_jax.functional import unit
from ctd_jax.functional.distances import squared_distances
from ctd_jax.functional.types import Encodings, Inputs, Meanings, Scores
from ctd_jax.kernels import matmul
from ctd_jax.settings.options import tunable
from ctd_jax.settings.reading import When, reads

IN_ORDER = When("a network reads the words", lambda run: CHANNELS[run.settings.channel.kind].reads_in_order)
AS_A_BAG = When("the channel does not take agents.lstm_logit_scale", lambda run: not IN_ORDER.holds(run))


@reads(agents="similarity")
@reads(agents="logit_scale", when=AS_A_BAG)
@reads(agents="lstm_logit_scale", when=IN_ORDER)
class Receiver(nn.Module):
    """Scores each candidate by how alike its encoding and the meaning are.

    Attributes:
        encoder: any module that takes `(inputs, training)` and returns `[inputs, latent]`.
        similarity: `cosine` or `dot`.
        logit_scale: multiplies the similarity.
        learns_threshold: subtracts a learned level, above which a candidate is taken for a target.
        lookup_scoring: declares that only the encoder sees the inputs. A subclass does not inherit it.
    """

    encoder: nn.Module
    similarity: str = "cosine"
    logit_scale: float = tunable(10.0, 0)
    learns_threshold: bool = False

    lookup_scoring: ClassVar[bool] = True

    @nn.compact
    def __call__(self, meanings: Meanings, inputs: Inputs, training: bool) -> Scores:
        """Scores `[..., latent]` meanings against `[candidates, ...]` inputs, giving `[..., candidates]`."""
        if self.similarity == "dot" and ends_per_round(self.encoder, meanings[..., 0].size, len(inputs), training):
            hidden, weights, bias = self.encoder.before_last_layer(inputs, training)
            scaled = self.logit_scale * meanings
            queries = matmul(scaled, weights, flipped=True).reshape(-1, len(weights))
            scores = (
                matmul(hidden, queries, flipped=True).T.reshape(*meanings.shape[:-1], -1) + (scaled @ bias)[..., None]
            )
        else:
            scores = similarities(meanings, self.encoder(inputs, training), self.similarity, self.logit_scale)
        if self.learns_threshold:
            scores -= self.logit_scale * self.param("threshold", nn.initializers.zeros, ())
        return scores


@reads(agents="hidden latent")
class Reconstructor(nn.Module):
    """Decodes the meaning into an input, and scores each candidate by minus its squared distance from that."""

    hidden: int

    @nn.compact
    def __call__(self, meanings: Meanings, inputs: Inputs, training: bool) -> Scores:
        candidates = inputs.reshape(len(inputs), -1)
        hidden = nn.relu(Dense(self.hidden, name="decoder_hidden")(meanings))
        rebuilt = Dense(candidates.shape[-1], name="decoder_output")(hidden)
        distances = squared_distances(rebuilt.reshape(-1, candidates.shape[-1]), candidates)
        return -distances.reshape(*rebuilt.shape[:-1], len(candidates))


@reads(Receiver)
class Classifier(nn.Module):
    """Gives a logit for each of so many `concepts`, from the meaning alone."""

    concepts: int
    similarity: str = "cosine"
    logit_scale: float = tunable(10.0, 0)

    @nn.compact
    def __call__(self, meanings: Meanings, training: bool) -> Array:
        scaled = self.logit_scale * (unit(meanings) if self.similarity == "cosine" else meanings)
        return Dense(self.concepts, name="decoder")(scaled)


def similarities(meanings: Meanings, encodings: Encodings, similarity: str, logit_scale: float) -> Scores:
    """Returns `[..., encodings]`: the cosine or the dot product with each meaning, times the logit scale."""
    if similarity == "cosine":
        meanings, encodings = unit(meanings), unit(encodings)
    return matmul(logit_scale * meanings, encodings, flipped=True)
