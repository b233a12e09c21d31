"""rule-RAVEN's two stages."""

import functools

import numpy as np

from ctd_jax.settings import Settings, listed
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Restart, Stage
from ctd_jax.zoo.rule_raven.build import first_players, joint_players
from ctd_jax.zoo.rule_raven.order import senders_orders
from ctd_jax.zoo.rule_raven.settings import RavenSettings, raven_of
from ctd_jax.zoo.rule_raven.system import ORDERED, REGIMES

FIRST, JOINT = "first", "joint"
PASS_MARK = 0.7  # A pre-training that names fewer of the validation rules has failed, as has one below `ORDERED`.
# What each value of `compose.load` leaves behind. `encoder` keeps the sender's f and g.
RESETS = {"all": (), "encoder": ("sender/channel", "receiver", "codebook"), "codebook": ("sender", "receiver")}


def curriculum(settings: Settings) -> list[Stage]:
    """The continuous start belongs to the stage in which both agents are new."""
    first, second, share = settings.decompose, settings.compose, settings.training.continuous_share
    raven, has_first = raven_of(settings), first_players(settings) is not None
    decomposes = joint_players(settings)[1]["channel"].has_codebook
    scored = ("ID",) if settings.evaluation.split == "validation" else REGIMES
    pretraining = Stage(
        "decompose",
        FIRST,
        round(first.steps * raven.pretraining_factor),
        first.learning_rate,
        first.validations,
        freeze=listed(first.freeze),
        continuous_share=share if decomposes else 0.0,
        streams=(0, 1),
        restart=Restart(raven.restarts, functools.partial(_failed, raven)) if raven.restarts else None,
    )
    joint = Stage(
        "compose",
        JOINT,
        second.steps,
        second.learning_rate,
        second.validations,
        start="decompose" if has_first else None,
        reset=RESETS[second.load] if has_first else (),
        freeze=listed(second.freeze),
        regimes={regime: regime for regime in scored if regime in settings.regime_names},
        continuous_share=0.0 if decomposes else share,
        streams=(0, 2),
    )
    return [pretraining, joint] if has_first else [joint]


def _failed(settings: RavenSettings, selected: Selected, accuracy: np.ndarray) -> np.ndarray:
    orders = np.array(senders_orders(settings, selected), float)
    return (accuracy < PASS_MARK) | (orders < ORDERED)
