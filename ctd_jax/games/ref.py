"""REF: the classical referential game, in which the receiver must find the one image that the sender saw."""

from typing import ClassVar

from ctd_jax.functional import RoundSpec
from ctd_jax.games.mref import Mref
from ctd_jax.settings.reading import is_set, reads


@reads(game="distractors", training="pooled")
@reads(stage="receiver_pool", when=is_set("training.pooled"))
class Ref(Mref):
    """The receiver picks the very image that the sender saw."""

    lookup_scoring: ClassVar[bool] = True

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        return RoundSpec(1, 0, 1, distractors, same_target=True)
