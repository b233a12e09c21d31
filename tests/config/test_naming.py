"""The config `custom` has the game `naming`, until a key asks for something that only the paper's game has."""

import pytest

import ctd_jax
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.unread import warn_of_unread
from ctd_jax.data.readers.limits import MAX_CONCEPTS
from helpers import settings


@pytest.mark.parametrize(
    "keys",
    [
        {"channel.kind": "codebook"},
        {"channel.kind": "continuous"},
        {"game.kind": "diff"},
        {"game.kind": "diff", "channel.kind": "codebook"},
        {"regimes": "D, C/D"},
        {"channel.adaptive_vocabulary": "true"},
        {"decompose.oracle": False, "channel.message_length": 2},
        {"compose.load": "codebook", "decompose.steps": 50},
    ],
)
def test_a_key_of_the_papers_game_brings_its_recipe(keys, caplog):
    assert settings("custom", keys) == settings("custom:codebook", keys)
    warn_of_unread([settings("custom", keys)])
    assert not caplog.messages


def test_a_smoke_run_stays_short_and_a_channel_keeps_its_own_recipe():
    smoke, whole = (settings(name, {"channel.kind": "gumbel"}) for name in ("custom:smoke", "custom"))
    assert (smoke.game.kind, smoke.decompose.steps, smoke.compose.steps) == ("mref", 40, 10)
    assert (whole.game.kind, whole.decompose.steps, whole.compose.steps, whole.compose.freeze) == (
        "mref",
        700,
        1000,
        "",
    )


def test_by_default_every_concept_has_a_round_in_every_step():
    assert settings("custom").decompose.rounds >= MAX_CONCEPTS


def test_other_keys_leave_the_game_alone():
    run = settings("custom", {"channel.num_words": 99, "channel.repeats": "false", "agents.encoder": "conv4"})
    assert (run.game.kind, run.channel.kind, run.decompose.patience) == ("naming", "predicates", 300)


def test_a_key_that_the_game_would_ignore_is_refused_where_no_recipe_can_follow_it():
    config = ctd_jax.load_config("custom")
    config.channel.kind = "gumbel"
    with pytest.raises(ctd_jax.UserError, match=r"channel\.kind=gumbel does not go with .*custom:codebook"):
        to_settings(config)
    with pytest.raises(ctd_jax.UserError, match=r"game\.kind=mref does not go"):
        settings("thing", {"channel.kind": "predicates"})
