"""REF: the classical referential game, in which the receiver must find the one image that the sender saw."""

from ctd_jax.games.mref import Mref
from ctd_jax.games.rounds import Cast


class Ref(Mref):
    @staticmethod
    def cast(targets: int, distractors: int) -> Cast:
        return Cast(1, 0, 1, distractors, same_target=True)
